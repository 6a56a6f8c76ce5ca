"""The warm interpreter. It confines itself, then forks a holder for each program, which forks each test.

Every page that this process holds is paid for at each fork, so it imports as little as it can.
Its descriptors 0, 1 and 2 are already those of the tests; the supervisor empties and refills them.
"""

import gc
import os
import resource
import struct
import sys

from . import kernel, limits
from .interpreter import Program, imitate_plain_python

FORK, LEAVE = b"f", b"l"
"""The supervisor's two commands."""

STARTED, LOADED, ENDED = range(3)
REPORT = struct.Struct("iiidq")
"""The kind of report, the process it is about, its wait status, CPU seconds and peak resident KiB."""


def confine(supervisor: int, ruleset: int, zygote_filter: kernel.Filter) -> None:
    for limit, value in (
        (resource.RLIMIT_AS, limits.ADDRESS_SPACE_BYTES),
        (resource.RLIMIT_FSIZE, limits.OUTPUT_BYTES + 1),
        (resource.RLIMIT_NOFILE, limits.OPEN_FILES),
        (resource.RLIMIT_CORE, 0),
    ):
        resource.setrlimit(limit, (value, value))
    kernel.drop_privileges()
    kernel.hide_memory()
    kernel.die_with(supervisor)
    if ruleset >= 0:
        kernel.syscall("Landlock", kernel.LANDLOCK_RESTRICT_SELF, ruleset, 0)
        os.close(ruleset)
    zygote_filter.install()


def fork_on_command(control: int) -> None:
    """Fork at each command and report how the child ended. Only the children return."""
    parent = os.getpid()
    gc.freeze()  # so that a child's collector leaves these pages shared
    os.write(control, REPORT.pack(LOADED, parent, 0, 0, 0))
    while os.read(control, 1) == FORK:
        if not (child := os.fork()):
            kernel.die_with(parent)
            return
        os.write(control, REPORT.pack(STARTED, child, 0, 0, 0))
        _, status, usage = os.wait4(child, 0)
        os.write(control, REPORT.pack(ENDED, child, status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss))
    os._exit(0)


def main() -> None:
    control, supervisor, ruleset = map(int, sys.argv[1:4])
    zygote_filter, test_filter = (kernel.Filter(bytes.fromhex(bpf)) for bpf in sys.argv[4:6])
    imitate_plain_python(numpy=sys.argv[6])
    confine(supervisor, ruleset, zygote_filter)

    fork_on_command(control)
    program = Program(os.pread(0, os.fstat(0).st_size, 0))

    fork_on_command(control)
    os.close(control)
    test_filter.install()
    program.run()
