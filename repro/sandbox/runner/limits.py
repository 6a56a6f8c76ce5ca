"""The limits of one test. The limit on CPU time comes with each request."""

MEMORY_BYTES = 1 << 30
"""Resident memory."""

ADDRESS_SPACE_BYTES = 3 << 30
"""A backstop. It is wider because contest code reserves huge thread stacks that it hardly touches."""

STACK_BYTES = MEMORY_BYTES * 3 // 4
"""The main thread's. Recursion through C, as under `lru_cache`, uses it, and Python reads its size only at start-up, so
a program can't raise it. The rest of the memory lets an endless recursion end as a RecursionError."""

THREAD_STACK_BYTES = 8 << 20
THREAD_STACK_FACTOR = 3
"""A thread gets this multiple of the size that its program names, or else of the usual one. Programs name sizes that
suited Python 3.11, where a call took half as much."""

OUTPUT_BYTES = 16 << 20
OPEN_FILES = 64
THREADS = 64

SLEEP_FACTOR = 2
"""A program may spend this multiple of its CPU limit asleep."""


def patience(cpu_seconds: float) -> float:
    """The wall time after which a test that was neither running nor asleep is given up, with no verdict."""
    return 60 + 30 * cpu_seconds
