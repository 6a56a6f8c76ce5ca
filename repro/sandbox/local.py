"""Starts the runner as a process on this machine."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from repro.sandbox.session import Link, SandboxFailure

PASSED_ON = ("PATH", "LD_LIBRARY_PATH", "HOME", "PYTHONPATH", "PYTHONUSERBASE")
"""What the supervisor needs to find its libraries, and so no key. Programs get still less."""


class LocalLauncher:
    def __init__(self) -> None:
        if sys.platform != "linux":
            raise SandboxFailure("confining a program without a container needs Linux")

    def launch(self) -> Link:
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-m", "runner"],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                cwd=Path(__file__).parent,
                env={name: os.environ[name] for name in PASSED_ON if name in os.environ},
                # Ctrl-C reaches the host alone. A new session would also do that, but would escape `nice`.
                process_group=0,
            )
        output = ours.makefile("rb")

        def reap() -> None:
            try:
                process.wait(timeout=5)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
            output.close()

        return Link(ours, output.read, reap)
