"""The part of the sandbox that is the same in the container and on the host.

It is copied into the image alone, so it imports nothing from the rest of the kit. Four processes take part:

    supervisor        talks to the host, fills standard input, collects output, enforces the limits
      zygote          a confined, warm interpreter that never sees a program, an input or an output
        holder        one for each program: compiles it and imports what it needs
          test        one for each input: runs the program
"""
