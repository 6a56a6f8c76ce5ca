"""The few Linux calls that the standard library lacks, or wraps at a cost that each test would pay."""

import ctypes
import os

libc = ctypes.PyDLL(None, use_errno=True)  # keeps the GIL, so that a forked child holds it

PR_SET_DUMPABLE, PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS = 4, 22, 38
LANDLOCK_CREATE_RULESET, LANDLOCK_ADD_RULE, LANDLOCK_RESTRICT_SELF = 444, 445, 446
SECCOMP_MODE_FILTER = 2
MFD_CLOEXEC = 1
CAPABILITY_VERSION, CAP_DAC_READ_SEARCH = 0x20080522, 1 << 2

fork, wait4, prctl = libc.fork, libc.wait4, libc.prctl
"""`os.fork` also repairs other threads' state and runs hooks, which a process with one thread doesn't need."""


def checked(result: int, what: str) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{what}: {os.strerror(ctypes.get_errno())}")
    return result


def syscall(what: str, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    return checked(libc.syscall(*words), what)


def memory_file(name: bytes) -> int:
    """Builds of Python for an old C library, such as conda's, have no `os.memfd_create`."""
    return checked(libc.memfd_create(name, MFD_CLOEXEC), "memfd_create")


class Filter(ctypes.Structure):
    """A compiled seccomp filter, laid out as the kernel's `sock_fprog`."""

    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))

    def __init__(self, bpf: bytes) -> None:
        super().__init__(len(bpf) // 8, bpf)
        self._address = ctypes.byref(self)

    def install(self) -> None:
        checked(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, self._address), "seccomp")


def _set(option: int, value: int) -> None:
    checked(prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))), "prctl")


def default_thread_stack(size: int) -> None:
    """Without this a new thread reserves as much as the main one. `threading.stack_size(0)` returns to it."""
    attributes = (ctypes.c_long * 16)()  # larger than any pthread_attr_t
    if error := (
        libc.pthread_attr_init(attributes)
        or libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(size))
        or libc.pthread_setattr_default_np(attributes)
    ):
        raise OSError(error, f"the threads' stack size: {os.strerror(error)}")


def hide_memory() -> None:
    """Close this process's memory and descriptors to others of its user, and rule out core dumps."""
    _set(PR_SET_DUMPABLE, 0)


def drop_privileges() -> None:
    _set(PR_SET_NO_NEW_PRIVS, 1)
    header, held = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    checked(libc.capget(header, held), "capget")
    # Root keeps the means to reach a Python inside another user's home. Landlock still decides what it reads.
    kept = held[0] & CAP_DAC_READ_SEARCH
    checked(libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept)), "capset")
