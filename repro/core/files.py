"""Writing a file whole or not at all, and its checksum."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from repro.core.errors import ReproError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write to, which takes the place of `path` only if the block ends without an error."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(path)
    except OSError as error:
        cause = error.strerror or error
        raise ReproError(f"Can't write {path}: {cause}. Free some space, or name another place.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
