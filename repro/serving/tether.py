"""Runs a command for as long as the kit holds a lock: `python tether.py FOLDER COMMAND...`.

The kernel releases the lock however the kit ends, SIGKILL included, and a container sees that through a
mount. The output goes to FOLDER/log and the exit status to FOLDER/status. This file runs inside the image,
so it uses the standard library alone. It must be started as the leader of a process group.
"""

import fcntl
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

GRACE_SECONDS = 5


def _await_release(lock: Path, over: threading.Event) -> None:
    try:
        with lock.open("rb") as file:
            fcntl.lockf(file, fcntl.LOCK_SH)
    finally:
        over.set()


def _await_exit(child: "subprocess.Popen[bytes]", over: threading.Event) -> None:
    child.wait()
    over.set()


def _run(folder: Path, command: list[str]) -> int:
    over = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: over.set())
    with (folder / "log").open("ab") as log:
        try:
            child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        except OSError as error:
            log.write(f"{type(error).__name__}: {error}\n".encode())
            return 127
    threading.Thread(target=_await_release, args=(folder / "lock", over), daemon=True).start()
    threading.Thread(target=_await_exit, args=(child, over), daemon=True).start()
    over.wait()
    child.terminate()
    with suppress(subprocess.TimeoutExpired):
        return child.wait(GRACE_SECONDS)
    return -signal.SIGKILL


if __name__ == "__main__":
    try:
        Path(sys.argv[1], "status").write_text(str(_run(Path(sys.argv[1]), sys.argv[2:])))
    finally:
        # vLLM's workers outlive a crashed server, and would keep the GPUs' memory.
        os.kill(0, signal.SIGKILL)
