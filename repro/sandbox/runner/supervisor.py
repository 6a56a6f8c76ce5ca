"""Drives the zygote from outside its confinement. Inputs and outputs pass through this process alone."""

import os
import platform
import resource
import select
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, Self

from . import kernel, landlock, limits, zygote
from .watch import OUT_OF_MEMORY, POLL_SECONDS, Watch, out_of_time
from .wire import Outcome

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


class Report(NamedTuple):
    kind: int
    pid: int
    status: int
    cpu_seconds: float
    peak_kib: int


class Supervisor:
    def __init__(self, in_container: bool) -> None:
        # A container holds nothing of the host and can't be written to, so there Landlock is a second fence.
        version = landlock.version()
        if not (version or in_container):
            raise OSError("this kernel has no Landlock (it needs Linux 5.13 or later, with Landlock enabled)")
        fences = f"seccomp, Landlock {version}" if version else "seccomp"
        self.description = f"Python {platform.python_version()}, {fences}"
        kernel.hide_memory()

        self._stdin, self._stdout = os.memfd_create("stdin"), os.memfd_create("stdout")
        self._stderr, stderr = os.pipe()
        self._control, control = (end.detach() for end in socket.socketpair(type=socket.SOCK_SEQPACKET))
        self._zygote = self._spawn(control, stderr, with_landlock=bool(version))
        os.close(control)
        self._events = select.poll()
        self._events.register(self._control, select.POLLIN)
        self._events.register(self._stderr, select.POLLIN)
        self._events.register(sys.stdin, select.POLLRDHUP)
        self._program: bytes | None = None
        self._holder = 0
        self._complaints = b""

    def __enter__(self) -> Self:
        self._await(self._zygote.pid, LOAD_SECONDS)
        return self

    def __exit__(self, *_: object) -> None:
        os.killpg(self._zygote.pid, signal.SIGKILL)
        self._zygote.wait()

    def _spawn(self, control: int, stderr: int, with_landlock: bool) -> subprocess.Popen[bytes]:
        from . import syscalls  # here, so that a missing libseccomp is reported to the host

        spec = find_spec("numpy")
        numpy = Path(spec.origin).parent if spec and spec.origin else None
        ruleset = landlock.ruleset(numpy) if with_landlock else -1
        filters = syscalls.zygote_filter().hex(), syscalls.test_filter().hex()
        arguments = control, os.getpid(), ruleset, *filters, numpy or ""
        resource.setrlimit(
            resource.RLIMIT_STACK, (limits.STACK_BYTES, resource.getrlimit(resource.RLIMIT_STACK)[1])
        )
        return subprocess.Popen(
            [sys.executable, "-BSc", "from runner.zygote import main; main()", *map(str, arguments)],
            stdin=self._stdin,
            stdout=self._stdout,
            stderr=stderr,
            pass_fds=[descriptor for descriptor in (control, ruleset) if descriptor >= 0],
            env=ENVIRONMENT | {name: os.environ[name] for name in {"LD_LIBRARY_PATH"} & set(os.environ)},
            start_new_session=True,
        )

    def run(self, program: bytes, stdin: bytes, cpu_seconds: float) -> Outcome:
        if program != self._program and (failure := self._load(program)):
            return failure
        report, breach = self._fork(stdin, cpu_seconds)
        return breach or self._outcome(report, cpu_seconds)

    def _load(self, program: bytes) -> Outcome | None:
        """Replace the holder. If the new one ends, as on a syntax error, every test would have ended so."""
        if self._program is not None:
            os.write(self._control, zygote.LEAVE)
            self._await(self._holder, LOAD_SECONDS)
            self._program = None
        report, breach = self._fork(program, LOAD_SECONDS)
        if report.kind == zygote.ENDED:
            return breach or self._outcome(report, LOAD_SECONDS)
        self._program, self._holder = program, report.pid
        return None

    def _fork(self, stdin: bytes, cpu_seconds: float) -> tuple[Report, Outcome | None]:
        for descriptor in (self._stdin, self._stdout):
            os.ftruncate(descriptor, 0)
            os.lseek(descriptor, 0, os.SEEK_SET)
        if os.pwrite(self._stdin, stdin, 0) < len(stdin):
            raise OSError("no memory is left for the input")
        self._complaints = b""
        os.write(self._control, zygote.FORK)
        first = self._report()
        if first.kind == zygote.LOADED:  # a holder can be ready before the zygote has announced it
            self._report()
            return first, None
        if first.kind != zygote.STARTED:
            raise OSError("the process that held the program was killed")
        return self._await(first.pid, cpu_seconds)

    def _await(self, pid: int, cpu_seconds: float) -> tuple[Report, Outcome | None]:
        """The next report on `pid`, which is killed if it passes a limit first."""
        watch, breach = Watch(pid, cpu_seconds), None
        while True:
            ready = dict(self._events.poll(POLL_SECONDS * 1000))
            if sys.stdin.fileno() in ready:
                raise EOFError("the host hung up")
            if self._stderr in ready:
                self._complaints = (self._complaints + os.read(self._stderr, 1 << 20))[-4096:]
            elif self._control in ready:
                if (report := self._report()).pid != pid:
                    raise OSError("the process that held the program was killed")
                return report, breach
            if not breach and (breach := watch.breach()):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    def _report(self) -> Report:
        if not (packet := os.read(self._control, zygote.REPORT.size)):
            raise OSError(f"the interpreter stopped: {self._last_complaint() or 'it was killed'}")
        return Report(*zygote.REPORT.unpack(packet))

    def _last_complaint(self) -> str:
        return self._complaints.decode(errors="replace").strip().rpartition("\n")[2][:200]

    def _outcome(self, report: Report, cpu_seconds: float) -> Outcome:
        size, code = os.fstat(self._stdout).st_size, os.waitstatus_to_exitcode(report.status)
        if report.peak_kib * 1024 > limits.MEMORY_BYTES:
            return OUT_OF_MEMORY
        if size > limits.OUTPUT_BYTES or code == -signal.SIGXFSZ:
            return Outcome("output_limit", detail=f"printed over {limits.OUTPUT_BYTES >> 20} MiB")
        if report.cpu_seconds > cpu_seconds:
            return out_of_time(cpu_seconds)
        if code == 0:
            return Outcome("finished", os.pread(self._stdout, size, 0))
        if code == -signal.SIGKILL:  # a program can't send signals, so this says nothing about it
            raise OSError(
                "the program was killed from outside, perhaps because the machine ran out of memory"
            )
        complaint = self._last_complaint()
        if complaint.partition(":")[0].endswith("MemoryError"):
            return OUT_OF_MEMORY
        ending = f"exit status {code}" if code > 0 else signal.strsignal(-code) or f"signal {-code}"
        return Outcome("runtime_error", detail=f"{ending}: {complaint}" if complaint else ending)
