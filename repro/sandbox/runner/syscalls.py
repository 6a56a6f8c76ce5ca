"""The system calls that a program may make. Any other fails with ENOSYS, from which libc can fall back."""

import errno
import fcntl
import os
import resource
from collections.abc import Iterator
from typing import Any

import pyseccomp as seccomp

from . import kernel

HARMLESS = {
    "descriptors": "read readv pread64 write writev pwrite64 lseek close dup dup2 dup3 pipe pipe2 sendfile "
    "fsync fdatasync poll ppoll select pselect6",
    "names": "stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat getdents64 "
    "getcwd chdir",
    "memory": "brk mmap munmap mremap mprotect madvise",
    "threads": "futex set_robust_list set_tid_address rseq sched_yield sched_getaffinity exit exit_group",
    "own signals": "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait "
    "sigaltstack restart_syscall pause alarm setitimer getitimer",
    "time": "clock_gettime clock_getres gettimeofday time times nanosleep clock_nanosleep getrusage",
    "facts": "getpid getppid gettid getuid geteuid getgid getegid uname sysinfo getrandom getrlimit wait4",
}

CLONE_THREAD = 0x10000
FORK_FLAGS = 0x1200011
"""What libc's `fork` passes to `clone`."""
NAMESPACE_FLAGS = 0x7E020000


def _conditional() -> Iterator[tuple[Any, ...]]:
    def equal(argument: int, value: int) -> Any:
        return seccomp.Arg(argument, seccomp.EQ, value)

    def masked(argument: int, mask: int, value: int) -> Any:
        return seccomp.Arg(argument, seccomp.MASKED_EQ, mask, value)

    # Before its third version Landlock lets O_TRUNC empty a file that is opened only for reading.
    for name, flags in (("open", 1), ("openat", 2)):
        yield name, masked(flags, os.O_TRUNC, 0)
        yield name, masked(flags, os.O_ACCMODE, os.O_WRONLY)
        yield name, masked(flags, os.O_ACCMODE, os.O_RDWR)
    # No locks and no status flags: both would outlast the test on the descriptors that tests share.
    for command in (fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC):
        yield "fcntl", equal(1, command)
    yield "prlimit64", equal(0, 0), equal(2, 0)
    for limit in (resource.RLIMIT_AS, resource.RLIMIT_DATA, resource.RLIMIT_CORE):
        yield "prlimit64", equal(0, 0), equal(1, limit)
    yield "clone", masked(0, CLONE_THREAD | NAMESPACE_FLAGS, CLONE_THREAD)
    # The zygote and the holder need these two. `test_filter` takes them away again.
    yield "clone", equal(0, FORK_FLAGS)
    yield ("prctl",)


def zygote_filter() -> bytes:
    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.ENOSYS))
    for name in " ".join(HARMLESS.values()).split():
        rules.add_rule(seccomp.ALLOW, name)
    for name, *conditions in _conditional():
        rules.add_rule(seccomp.ALLOW, name, *conditions)
    rules.add_rule(seccomp.ERRNO(errno.ENOTTY), "ioctl")
    # Programs set their stack to raise it, and would lower it. The call succeeds and does nothing.
    sets_stack = seccomp.Arg(1, seccomp.EQ, resource.RLIMIT_STACK), seccomp.Arg(2, seccomp.NE, 0)
    rules.add_rule(seccomp.ERRNO(0), "prlimit64", seccomp.Arg(0, seccomp.EQ, 0), *sets_stack)
    return _compiled(rules)


def test_filter() -> bytes:
    """Kept tiny, because the kernel compiles it anew for every test."""
    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    rules.add_rule(seccomp.ERRNO(errno.EPERM), "clone", seccomp.Arg(0, seccomp.MASKED_EQ, CLONE_THREAD, 0))
    rules.add_rule(seccomp.ERRNO(errno.EPERM), "prctl")
    return _compiled(rules)


def _compiled(rules: Any) -> bytes:
    with os.fdopen(kernel.memory_file(b"filter"), "w+b") as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()
