"""The limits of one test. The limit on CPU time comes with each request."""

MEMORY_BYTES = 1 << 30
"""Resident memory."""

ADDRESS_SPACE_BYTES = 3 << 30
"""A backstop. It is wider because contest code reserves huge thread stacks that it hardly touches."""

STACK_BYTES = MEMORY_BYTES
"""The main thread's. Python reads it once, at its start, so a program can't raise it. With less, how deep a program
can recurse through C, as under `lru_cache`, would depend on how its Python was compiled."""

THREAD_STACK_BYTES = 8 << 20
"""For a thread whose program names no size."""

OUTPUT_BYTES = 16 << 20
OPEN_FILES = 64
THREADS = 64

SLEEP_FACTOR = 2
"""A program may spend this multiple of its CPU limit asleep."""


def patience(cpu_seconds: float) -> float:
    """The wall time after which a test that was neither running nor asleep is given up, with no verdict."""
    return 60 + 30 * cpu_seconds
