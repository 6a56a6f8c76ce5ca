"""Runs a command for as long as the kit holds a lock: `python exit_with_parent.py FOLDER COMMAND...`.

The kernel releases the lock however the kit ends, SIGKILL included, and a container sees that through a
mount. The output goes to FOLDER/log and the exit status to FOLDER/status. This file runs inside the image,
so it uses the standard library alone. It must be started as the leader of a process group.
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

GRACE_SECONDS = 5


def _guard(lock: Path) -> None:
    """A process of its own, because Ray and others kill a dying process's children but not theirs."""
    import fcntl  # the kit imports this file on Windows too

    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with lock.open("rb") as file:
        fcntl.lockf(file, fcntl.LOCK_SH)
    os.kill(0, signal.SIGTERM)
    time.sleep(GRACE_SECONDS)


def _run(command: list[str], log_path: Path) -> int:
    with log_path.open("ab") as log:
        try:
            child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        except OSError as error:
            log.write(f"{type(error).__name__}: {error}\n".encode())
            return 127
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    return child.wait()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    try:
        if os.fork():
            (folder / "status").write_text(str(_run(sys.argv[2:], folder / "log")))
        else:
            _guard(folder / "lock")
    finally:
        # The whole group, since vLLM's workers outlive a crashed server and would keep the GPUs' memory.
        os.kill(0, signal.SIGKILL)
