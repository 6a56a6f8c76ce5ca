"""The warm interpreter. It confines itself, then forks a holder for each program, which forks each test.

Every page that this process holds or touches is paid for at each fork, so it imports as little as it can.
Its descriptors 0, 1 and 2 are already those of the tests; the supervisor empties and refills them.
"""

import ctypes
import gc
import os
import resource
import sys

from . import kernel, limits
from .interpreter import Program, imitate_plain_python, rehearse

FORK, LEAVE = b"f", b"l"
"""The supervisor's two commands."""


class Report(ctypes.Structure):
    """How a child ended, as wait4(2) gives it. A pid of 0 says instead that a new process awaits commands."""

    _fields_ = (("pid", ctypes.c_int), ("status", ctypes.c_int), ("usage", ctypes.c_long * 18))

    @property
    def cpu_seconds(self) -> float:
        user, user_microseconds, system, system_microseconds = self.usage[:4]
        return user + system + (user_microseconds + system_microseconds) / 1e6

    @property
    def peak_bytes(self) -> int:
        return self.usage[4] * 1024


# These outlive `fork_on_command`, so that no child spends page faults on freeing them.
REPORT = Report()
STATUS, USAGE = ctypes.byref(REPORT, Report.status.offset), ctypes.byref(REPORT, Report.usage.offset)


def confine(ruleset: int, zygote_filter: kernel.Filter) -> None:
    for limit, value in (
        (resource.RLIMIT_AS, limits.ADDRESS_SPACE_BYTES),
        (resource.RLIMIT_FSIZE, limits.OUTPUT_BYTES + 1),
        (resource.RLIMIT_NOFILE, limits.OPEN_FILES),
        (resource.RLIMIT_CORE, 0),
    ):
        resource.setrlimit(limit, (value, value))
    kernel.default_thread_stack(limits.THREAD_STACK_FACTOR * limits.THREAD_STACK_BYTES)
    kernel.drop_privileges()
    kernel.hide_memory()
    if ruleset >= 0:
        kernel.syscall("Landlock", kernel.LANDLOCK_RESTRICT_SELF, ruleset, 0)
        os.close(ruleset)
    zygote_filter.install()


def fork_on_command(control: int, births: int) -> None:
    """Fork at each command, and report the child's birth and its end. Only the children return."""
    REPORT.pid = REPORT.status = 0
    gc.freeze()  # so that a child's collector leaves these pages shared
    os.write(control, REPORT)
    while os.read(control, 1) == FORK:
        if not (child := kernel.fork()):
            return
        REPORT.pid = kernel.checked(child, "fork")
        os.write(births, REPORT)
        kernel.checked(kernel.wait4(child, STATUS, 0, USAGE), "wait4")
        os.write(control, REPORT)
    os._exit(0)


def main() -> None:
    control, births, lifeline, ruleset = map(int, sys.argv[1:5])
    zygote_filter, test_filter = (kernel.Filter(bytes.fromhex(bpf)) for bpf in sys.argv[5:7])
    imitate_plain_python(numpy=sys.argv[7])
    # Some builds of libffi keep their own file open, and the tests would share its position.
    for stray in set(range(3, limits.OPEN_FILES)) - {control, births, lifeline, ruleset}:
        os.closerange(stray, stray + 1)
    confine(ruleset, zygote_filter)
    rehearse()

    fork_on_command(control, births)
    os.close(lifeline)
    program = Program(os.pread(0, os.fstat(0).st_size, 0))

    fork_on_command(control, births)
    os.close(control)
    os.close(births)
    test_filter.install()
    program.run()
