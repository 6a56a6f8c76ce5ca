"""Drives the zygote from outside its confinement. Inputs and outputs pass through this process alone."""

import fcntl
import os
import platform
import resource
import select
import signal
import socket
import subprocess
import sys
import time
from typing import Self

from . import kernel, landlock, limits, versions, zygote
from .interpreter import BROKEN
from .watch import OUT_OF_MEMORY, POLL_SECONDS, Watch, out_of_time
from .wire import Execution
from .zygote import Report

ENVIRONMENT = {
    "LC_ALL": "C.UTF-8",
    "PYTHONUTF8": "1",
    "PYTHONHASHSEED": "0",  # so that the order of a set, and with it the verdict, is repeatable
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "MALLOC_ARENA_MAX": "1",  # else each thread reserves 64 MiB of the address space
    "LD_BIND_NOW": "1",  # else each test looks up the same symbols again
}
LOAD_SECONDS = 10
"""The CPU time for compiling a program and importing its modules."""


def _channel() -> tuple[int, int]:
    """A socket, because a pipe could be opened again through /proc."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    return ours.detach(), theirs.detach()


def _tie(lifeline: int, group: int) -> None:
    """Have the kernel kill the process group when the lifeline's other end closes, as it does if we die."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -group)
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _allow_stack() -> None:
    """For the processes that this one starts."""
    hard = resource.getrlimit(resource.RLIMIT_STACK)[1]
    if hard != resource.RLIM_INFINITY and hard < limits.STACK_BYTES:
        raise OSError(
            f"`ulimit -Hs` is {hard >> 10}, where programs need {limits.STACK_BYTES >> 10} "
            "(open a new shell, and write `ulimit -Ss` in place of any `ulimit -s`)"
        )
    resource.setrlimit(resource.RLIMIT_STACK, (limits.STACK_BYTES, hard))


class Supervisor:
    def __init__(self, in_container: bool) -> None:
        # A container holds nothing of the host and can't be written to, so there Landlock is a second fence.
        version = landlock.version()
        if not (version or in_container):
            raise OSError("this kernel has no Landlock (it needs Linux 5.13 or later, with Landlock enabled)")
        fences = f"seccomp, Landlock {version}" if version else "seccomp"
        self._numpy = versions.find_numpy()
        self.description = f"Python {platform.python_version()}, numpy {versions.NUMPY}, {fences}"
        kernel.hide_memory()

        self._stdin, self._stdout = kernel.memory_file(b"stdin"), kernel.memory_file(b"stdout")
        self._stderr, stderr = os.pipe()
        (self._control, control), (self._births, births) = _channel(), _channel()
        self._lifeline, lifeline = _channel()
        self._zygote = self._spawn(stderr, (control, births, lifeline), with_landlock=bool(version))
        _tie(lifeline, self._zygote.pid)
        for descriptor in (control, births, lifeline):
            os.close(descriptor)
        self._events = select.poll()
        self._events.register(self._control, select.POLLIN)
        self._events.register(self._stderr, select.POLLIN)
        self._events.register(sys.stdin, select.POLLRDHUP)
        self._program: bytes | None = None
        self._complaints = b""

    def __enter__(self) -> Self:
        self._expect_report()
        return self

    def __exit__(self, *_: object) -> None:
        os.killpg(self._zygote.pid, signal.SIGKILL)
        self._zygote.wait()

    def _spawn(self, stderr: int, channels: tuple[int, ...], with_landlock: bool) -> subprocess.Popen[bytes]:
        from . import syscalls  # here, so that a missing libseccomp is reported to the host

        ruleset = landlock.ruleset(self._numpy) if with_landlock else -1
        filters = syscalls.zygote_filter().hex(), syscalls.test_filter().hex()
        arguments = *channels, ruleset, *filters, self._numpy
        _allow_stack()
        return subprocess.Popen(
            [sys.executable, "-BSc", "from runner.zygote import main; main()", *map(str, arguments)],
            stdin=self._stdin,
            stdout=self._stdout,
            stderr=stderr,
            pass_fds=[descriptor for descriptor in (*channels, ruleset) if descriptor >= 0],
            env=ENVIRONMENT | {name: os.environ[name] for name in {"LD_LIBRARY_PATH"} & set(os.environ)},
            process_group=0,
        )

    def run(self, program: bytes, stdin: bytes, cpu_seconds: float) -> Execution:
        if program != self._program and (failure := self._load(program)):
            return failure
        report, breach = self._fork(stdin, cpu_seconds)
        return (breach or self._execution(report, cpu_seconds))._replace(cpu_seconds=report.cpu_seconds)

    def _load(self, program: bytes) -> Execution | None:
        """Replace the holder. If the new one ends, as on a syntax error, every test would have ended so."""
        if self._program is not None:
            os.write(self._control, zygote.LEAVE)
            self._expect_report()
            self._program = None
        report, breach = self._fork(program, LOAD_SECONDS)
        if os.waitstatus_to_exitcode(report.status) == BROKEN:
            raise OSError(self._last_complaint())
        if report.pid:
            return breach or self._execution(report, LOAD_SECONDS)
        self._program = program
        return None

    def _fork(self, stdin: bytes, cpu_seconds: float) -> tuple[Report, Execution | None]:
        """Have the zygote or the holder fork, and wait for the child, which is killed if it passes a limit."""
        for descriptor in (self._stdin, self._stdout):
            os.ftruncate(descriptor, 0)
            os.lseek(descriptor, 0, os.SEEK_SET)
        if os.pwrite(self._stdin, stdin, 0) < len(stdin):
            raise OSError("no memory is left for the input")
        self._complaints = b""
        os.write(self._control, zygote.FORK)
        watch, breach = None, None
        while not self._await_report(POLL_SECONDS):  # most tests end before the first look
            if not watch and (pid := self._birth(0)):
                watch = Watch(pid, cpu_seconds)
            if watch and not breach and (breach := watch.breach()):
                watch.kill(self._zygote.pid)
        report = self._read(self._control)
        # An end is always reported after the birth, but a holder can be ready before it.
        pid = watch.pid if watch else self._birth(0 if report.pid else LOAD_SECONDS)
        if not pid or report.pid not in (0, pid):
            raise OSError(f"the process that held the program stopped: {self._last_complaint() or 'killed'}")
        return report, breach

    def _birth(self, seconds: float) -> int | None:
        return self._read(self._births).pid if select.select([self._births], [], [], seconds)[0] else None

    def _expect_report(self) -> None:
        if not self._await_report(limits.patience(0)):
            raise TimeoutError("the interpreter does not answer")
        self._read(self._control)

    def _await_report(self, seconds: float) -> bool:
        """Keeps the end of standard error meanwhile."""
        deadline = time.monotonic() + seconds
        while ready := dict(self._events.poll(seconds * 1000)):
            if sys.stdin.fileno() in ready:
                raise EOFError("the host hung up")
            if self._stderr not in ready:
                return True
            self._complaints = (self._complaints + os.read(self._stderr, 1 << 20))[-4096:]
            if (seconds := deadline - time.monotonic()) < 0:
                break
        return False

    def _read(self, channel: int) -> Report:
        if not (packet := os.read(channel, 4096)):
            raise OSError(f"the interpreter stopped: {self._last_complaint() or 'it was killed'}")
        return Report.from_buffer_copy(packet)

    def _last_complaint(self) -> str:
        return self._complaints.decode(errors="replace").strip().rpartition("\n")[2][:200]

    def _execution(self, report: Report, cpu_seconds: float) -> Execution:
        size, code = os.fstat(self._stdout).st_size, os.waitstatus_to_exitcode(report.status)
        if report.peak_bytes > limits.MEMORY_BYTES:
            return OUT_OF_MEMORY
        if size > limits.OUTPUT_BYTES or code == -signal.SIGXFSZ:
            return Execution("output_limit", detail=f"printed over {limits.OUTPUT_BYTES >> 20} MiB")
        if report.cpu_seconds > cpu_seconds:
            return out_of_time(cpu_seconds)
        if code == 0:
            return Execution("finished", os.pread(self._stdout, size, 0))
        if code == -signal.SIGKILL:  # a program can't send signals, so this says nothing about it
            raise OSError(
                "the program was killed from outside, perhaps because the machine ran out of memory"
            )
        complaint = self._last_complaint()
        if complaint.partition(":")[0].endswith("MemoryError"):
            return OUT_OF_MEMORY
        ending = f"exit status {code}" if code > 0 else signal.strsignal(-code) or f"signal {-code}"
        return Execution("runtime_error", detail=f"{ending}: {complaint}" if complaint else ending)
