"""Takes from this interpreter what macOS or Windows lacks. `sitecustomize` calls it, so children lose it too.

The kit is told that it is on that system. Libraries are not, since they would look for its binaries.
"""

import asyncio  # noqa: F401  The standard library and filelock have other code for those systems.
import errno
import multiprocessing.resource_tracker  # noqa: F401
import os
import select
import signal
import socket
import subprocess
import sys
import warnings
from pathlib import Path
from types import ModuleType, SimpleNamespace

import filelock  # noqa: F401

KIT = str(Path(__file__).parents[1] / "repro")
LINUX_ONLY = {
    os: "sched_getaffinity sched_setaffinity memfd_create pidfd_open O_PATH O_TMPFILE posix_fadvise",
    select: "POLLRDHUP",
    signal: "pidfd_send_signal",
}
POSIX_ONLY = {
    os: "fork killpg getpgid setsid getuid getgid geteuid chown waitid wait4 sysconf pread nice WNOHANG",
    signal: "SIGKILL SIGPROF SIGALRM SIGHUP SIGPIPE SIGUSR1 alarm setitimer pthread_kill",
    socket: "AF_UNIX",
}
MODULES = {"darwin": ["pyseccomp"], "win32": ["pyseccomp", "fcntl", "resource", "pwd", "grp", "termios"]}


def called_by_the_kit(depth):
    return sys._getframe(depth + 1).f_code.co_filename.startswith(KIT)


def open_files():
    return {Path(f"/proc/self/fd/{number}").resolve() for number in range(3, 200)}


def imitate(system):
    class System(ModuleType):
        platform = property(lambda _: system if called_by_the_kit(1) else "linux")

    def refuse(event, arguments):
        if event == "open" and str(arguments[0]).startswith("/proc/"):
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", arguments[0])
        if system == "win32" and event in ("os.rename", "os.remove", "shutil.rmtree"):
            for path in map(os.path.abspath, arguments[: 2 if event == "os.rename" else 1]):
                if "lock" not in Path(path).name and any(file.is_relative_to(path) for file in open_files()):
                    raise PermissionError(errno.EACCES, "The file is in use", path)

    subprocess.signal = SimpleNamespace(**vars(signal))
    for gone in (LINUX_ONLY, POSIX_ONLY) if system == "win32" else (LINUX_ONLY,):
        for module, names in gone.items():
            for name in names.split():
                vars(module).pop(name, None)
    sys.modules.update(dict.fromkeys(MODULES[system]))
    os.process_cpu_count = os.cpu_count
    del sys.platform  # else the interpreter would soon read it directly
    sys.__class__ = System
    sys.addaudithook(refuse)
    warnings.filterwarnings(
        "error", ".* not specified$", EncodingWarning, "repro"
    )  # for files, and not for pipes
    warnings.filterwarnings("ignore", category=EncodingWarning, append=True)
