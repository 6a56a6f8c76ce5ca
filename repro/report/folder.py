"""Writes a report's files into its folder, and takes away those of an earlier report."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock

from repro.errors import ReproError
from repro.files.replace import replacing

LISTING = ".written"


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Reports take turns, so that one of an older state never overwrites a newer. The run is not locked."""
    with ExitStack() as stack:
        try:
            folder.mkdir(exist_ok=True)
            stack.enter_context(FileLock(folder / ".lock"))
        except OSError as error:
            raise ReproError(
                f"Can't write a report in {folder}: {error.strerror}. Copy the run to a folder of your own, "
                "or use `repro check`, which writes nothing."
            ) from error
        yield


def publish(folder: Path, files: Mapping[str, bytes]) -> None:
    """Each file is replaced whole. Only files that a report wrote are ever removed, so a user's own stay."""
    listing = folder / LISTING
    earlier = set(listing.read_text(encoding="utf-8").splitlines()) if listing.is_file() else set()
    # Listed before they are written, so that a report killed halfway is still cleared up by the next.
    _write(listing, "\n".join(sorted(earlier | set(files))).encode())
    for path in list(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if name in earlier and name not in files:
            path.unlink()
    for name, content in files.items():
        _write(folder / name, content)
    _write(listing, "\n".join(sorted(files)).encode())


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)
