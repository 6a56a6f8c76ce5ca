"""The files that a program may open: Python's own library, numpy and shared libraries, all read-only."""

import os
import struct
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from . import kernel

WRITE_FILE, READ_FILE, READ_DIR, TRUNCATE = 1 << 1, 1 << 2, 1 << 3, 1 << 14
RULE_PATH_BENEATH, QUERY_VERSION = 1, 1

RIGHTS_BY_VERSION = {1: 13, 2: 14, 3: 15}
"""How many file rights each version of Landlock has. Later ones concern calls that seccomp refuses."""


def version() -> int:
    """0 where the kernel has no Landlock."""
    try:
        return kernel.syscall("Landlock", kernel.LANDLOCK_CREATE_RULESET, None, 0, QUERY_VERSION)
    except OSError:
        return 0


def ruleset(numpy: Path) -> int:
    """A descriptor for `landlock_restrict_self`, which denies whatever is not named here."""
    handled = (1 << RIGHTS_BY_VERSION[min(version(), 3)]) - 1
    rules = kernel.syscall("Landlock", kernel.LANDLOCK_CREATE_RULESET, struct.pack("Q", handled), 8, 0)
    for path, rights in _allowed(numpy):
        with suppress(FileNotFoundError, PermissionError):
            target = os.open(path, os.O_PATH)
            rule = struct.pack("=Qi", rights & handled, target)
            kernel.syscall("Landlock", kernel.LANDLOCK_ADD_RULE, rules, RULE_PATH_BENEATH, rule, 0)
            os.close(target)
    return rules


def _allowed(numpy: Path) -> Iterator[tuple[Path, int]]:
    yield Path(os.devnull), READ_FILE | WRITE_FILE | TRUNCATE
    yield Path("/dev/urandom"), READ_FILE
    yield Path("/etc/ld.so.cache"), READ_FILE
    # Entry by entry, because installed packages, this kit among them, can live inside the library's folder.
    library = Path(sysconfig.get_path("stdlib"))
    yield library, READ_DIR
    yield from ((entry, READ_FILE) for entry in library.iterdir() if not entry.name.endswith("-packages"))
    yield numpy, READ_FILE | READ_DIR
    yield numpy.with_name("numpy.libs"), READ_FILE
    for folder in _library_folders():
        yield from ((file, READ_FILE) for file in folder.glob("lib*.so*") if file.is_file())


def _library_folders() -> set[Path]:
    mapped = {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    searched = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    return {
        Path(sys.base_prefix, "lib"),
        *(Path(file).parent for file in mapped if ".so" in file),
        *(Path(folder) for folder in searched if folder),
    }
