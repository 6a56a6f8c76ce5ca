"""Looks in on a running test and says when it has passed a limit."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from . import limits
from .wire import Execution

POLL_SECONDS = 0.02
PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


def out_of_time(cpu_seconds: float) -> Execution:
    return Execution("time_limit", detail=f"used over {cpu_seconds:g} s of CPU time")


OUT_OF_MEMORY = Execution("memory_limit", detail=f"used over {limits.MEMORY_BYTES >> 20} MiB of memory")


class Watch:
    """Time spent waiting for a busy machine's CPU counts as neither CPU time nor sleep."""

    def __init__(self, pid: int, cpu_seconds: float) -> None:
        self.pid, self._cpu_seconds = pid, cpu_seconds
        self._started = self._looked = time.monotonic()
        self._asleep = 0.0

    def breach(self) -> Execution | None:
        now = time.monotonic()
        waited, self._looked = now - self._looked, now
        threads = self._threads()
        if not any(thread[0] in b"RD" for thread in threads):
            self._asleep += min(waited, 5 * POLL_SECONDS)

        if any(int(thread[21]) * PAGE_BYTES > limits.MEMORY_BYTES for thread in threads):
            return OUT_OF_MEMORY
        if len(threads) > limits.THREADS:
            return Execution("runtime_error", detail=f"ran over {limits.THREADS} threads at once")
        if self._cpu_used() > self._cpu_seconds:
            return out_of_time(self._cpu_seconds)
        if self._asleep > (allowed := limits.SLEEP_FACTOR * self._cpu_seconds):
            return Execution("time_limit", detail=f"slept or waited for over {allowed:g} s")
        if now - self._started > limits.patience(self._cpu_seconds):
            raise TimeoutError("the machine is too busy to give the program its CPU time")
        return None

    def kill(self, group: int) -> None:
        """The test's parent reaps it, and its id may then be another's. Only the sandbox's own are in `group`."""
        with suppress(ProcessLookupError):
            if os.getpgid(self.pid) == group:
                os.kill(self.pid, signal.SIGKILL)

    def _threads(self) -> list[list[bytes]]:
        """Each thread's line of proc_pid_stat(5), from the state on."""
        threads = []
        with suppress(OSError):
            for task in list(Path(f"/proc/{self.pid}/task").iterdir())[: 2 * limits.THREADS]:
                with suppress(OSError):  # it has just ended
                    threads.append((task / "stat").read_bytes().rpartition(b")")[2].split())
        return threads

    def _cpu_used(self) -> float:
        clock = (~self.pid << 3) | 2  # as clock_getcpuclockid(3) makes it
        try:
            return time.clock_gettime(clock)
        except OSError:  # it has just ended
            return 0.0
