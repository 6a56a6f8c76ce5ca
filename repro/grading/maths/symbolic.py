"""Compares expressions with math-verify, in a process of its own.

math-verify keeps time with signals, which only a main thread gets, and a signal handler can't stop one huge
multiplication. A process can always be ended.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

CPU_SECONDS = 5.0
_INHERITED = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "HOME", "LD_LIBRARY_PATH", "SYSTEMROOT")


class AlgebraError(Exception):
    """The comparison failed for a reason that is not the answer's doing."""


class Algebra:
    """Thread-safe. The process starts with the first comparison, and ends with `close` or with its parent."""

    def __init__(self, cpu_seconds: float = CPU_SECONDS) -> None:
        self._cpu_seconds = cpu_seconds
        self._turn = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._known: dict[tuple[str | bool, ...], bool] = {}

    def equal(self, answer: str, gold: str, slack: Fraction = Fraction(0)) -> bool:
        """Values that are not integers may differ by `slack`. One that takes too long to evaluate is not equal."""
        return self._recall("equal", answer, gold, str(slack))

    def proportional(self, answer: str, gold: str, positive: bool) -> bool:
        """Whether one is the other times a constant, which is not zero and may have to be positive."""
        return self._recall("proportional", answer, gold, positive)

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()

    def _recall(self, *request: str | bool) -> bool:
        with self._turn:
            if request not in self._known:
                self._known[request] = self._ask(request)
            return self._known[request]

    def _ask(self, request: tuple[str | bool, ...]) -> bool:
        process = self._process = self._process or self._start()
        assert process.stdin and process.stdout
        reply = b""
        with suppress(OSError, ValueError):  # the process has died, or another thread has closed it
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()
            return bool(json.loads(reply := process.stdout.readline()))
        status = None if reply else process.wait()
        self.close()
        if reply.startswith(b"Timeout") if sys.platform == "win32" else status == -signal.SIGPROF:
            return False
        raise AlgebraError(f"The process that runs math-verify ended with status {status}.")

    def _start(self) -> subprocess.Popen[bytes]:
        worker = Path(__file__).with_name("symbolic_worker.py")
        return subprocess.Popen(
            [sys.executable, "-P", str(worker), str(self._cpu_seconds)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={name: os.environ[name] for name in _INHERITED if name in os.environ},
            start_new_session=True,
        )
