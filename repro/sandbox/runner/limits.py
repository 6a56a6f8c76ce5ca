"""The limits of one test. The limit on CPU time comes with each request."""

MEMORY_BYTES = 1 << 30
"""Resident memory."""

ADDRESS_SPACE_BYTES = 3 << 30
"""A backstop. It is wider because contest code reserves huge thread stacks that it hardly touches."""

OUTPUT_BYTES = 16 << 20
STACK_BYTES = 8 << 20
OPEN_FILES = 64
THREADS = 64

SLEEP_FACTOR = 2
"""A program may spend this multiple of its CPU limit asleep."""


def patience(cpu_seconds: float) -> float:
    """The wall time after which a test that was neither running nor asleep is given up, with no verdict."""
    return 60 + 30 * cpu_seconds
