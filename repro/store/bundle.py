"""A run as one checksummed archive, and the careful way back from an archive that a stranger made."""

import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from pydantic import BaseModel, NonNegativeInt, ValidationError

from repro.core.errors import ReproError
from repro.core.files import digest
from repro.store.database import FILE_NAME, Store, read_run, write_run

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
RESULTS = ("values.csv", "claims.csv")
MEMBERS = (FILE_NAME, *RESULTS)
MAX_MANIFEST_BYTES = 2**20
MAX_RESULT_BYTES = 2**28


class Member(BaseModel):
    bytes: NonNegativeInt
    sha256: str


class Manifest(BaseModel):
    format: int
    versions: dict[str, str]
    """The kit and the libraries that computed the values, which is where to look if they come out otherwise."""
    files: dict[str, Member]


def snapshot(folder: Path, copy: Path) -> None:
    """Copy a run, which may be in use, into the folder `copy` as one self-contained file."""
    with read_run(folder) as store, closing(sqlite3.connect(copy / FILE_NAME)) as db:
        store.db.backup(db)
        db.execute("PRAGMA journal_mode = DELETE")


def pack(folder: Path, versions: dict[str, str], archive: Path) -> None:
    """Archive the `MEMBERS` that lie in `folder`."""
    files = {n: Member(bytes=(folder / n).stat().st_size, sha256=digest(folder / n)) for n in MEMBERS}
    manifest = Manifest(format=FORMAT_VERSION, versions=versions, files=files)
    # On model text, the default level takes several times as long for a file that is little smaller.
    # Zstandard would be twice as fast, but `unzip` can't open it.
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=3, strict_timestamps=False) as out:
        out.writestr(MANIFEST, manifest.model_dump_json(indent=2))
        for name in MEMBERS:
            out.write(folder / name, name)


def unpack(archive: Path, folder: Path) -> Manifest:
    """Write the verified `MEMBERS` into `folder`. No name inside the archive is ever used as a path."""
    try:
        with zipfile.ZipFile(archive) as packed:
            manifest = _manifest(packed)
            if sum(manifest.files[name].bytes for name in MEMBERS) > shutil.disk_usage(folder).free:
                raise ReproError(
                    f"{archive} unpacks to more than the free space. Name a folder on a larger disk."
                )
            for name in MEMBERS:
                with packed.open(name) as source, (folder / name).open("wb") as target:
                    shutil.copyfileobj(source, target, 2**20)
                if digest(folder / name) != manifest.files[name].sha256:
                    raise ValueError(f"{name} does not have the checksum in its manifest")
        _check_store(folder)
    except ValidationError as error:
        raise _refusal(archive, f"{MANIFEST}: {error.errors()[0]['msg']}") from error
    # zipfile raises RuntimeError for an encrypted member.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, sqlite3.Error) as error:
        raise _refusal(archive, str(error)) from error
    return manifest


@contextmanager
def workspace(parent: Path) -> Iterator[Path]:
    """Beside the result and not in the system's temporary folder, which is often too small for a run."""
    try:
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".bundle-", dir=parent) as place:
            yield parent / Path(place).name
    except OSError as error:
        raise ReproError(
            f"{error}. Check that {parent} is a folder with room in it that you may write to."
        ) from error


@contextmanager
def read_each(inputs: Sequence[Path], scratch: Path) -> Iterator[list[Store]]:
    """Opens run folders and bundles alike. A bundle is unpacked under `scratch`."""
    with ExitStack() as stack:
        stores = []
        for number, path in enumerate(inputs):
            folder = scratch / f"input-{number}" if path.is_file() else path
            if path.is_file():
                folder.mkdir()
                unpack(path, folder)
            stores.append(stack.enter_context(read_run(folder)))
        yield stores


def _refusal(archive: Path, cause: str) -> ReproError:
    return ReproError(f"{archive} is damaged or is not a bundle ({cause}). Ask its sender for a new copy.")


def _manifest(packed: zipfile.ZipFile) -> Manifest:
    if {member.compress_type for member in packed.infolist()} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ValueError("it is not compressed with deflate")
    # zipfile never reads past a member's stated size, so checking the sizes bounds what is written.
    sizes = {member.filename: member.file_size for member in packed.infolist()}
    if sizes.get(MANIFEST, MAX_MANIFEST_BYTES) >= MAX_MANIFEST_BYTES:
        raise ValueError(f"it has no usable {MANIFEST}")
    manifest = Manifest.model_validate_json(packed.read(MANIFEST))
    if manifest.format > FORMAT_VERSION:
        raise ReproError(f"{packed.filename} was made by a later release. Upgrade the kit.")
    listed = {name: member.bytes for name, member in manifest.files.items()}
    if set(listed) != set(MEMBERS) or sizes != listed | {MANIFEST: sizes[MANIFEST]}:
        raise ValueError("its files are not those that a bundle's manifest lists")
    if max(sizes[name] for name in RESULTS) > MAX_RESULT_BYTES:
        raise ValueError(f"its results are over {MAX_RESULT_BYTES >> 20} MiB")
    return manifest


def _check_store(folder: Path) -> None:
    """A view or trigger is a program that SQLite would run, so the file may hold none but a new run's own."""
    with tempfile.TemporaryDirectory() as empty, write_run(Path(empty)) as new:
        allowed = _schema(new.db)
    with read_run(folder) as store:
        if _schema(store.db) != allowed:
            raise ValueError(f"the tables, views or triggers in {FILE_NAME} are not this kit's")
        if store.query("PRAGMA quick_check(1)") != [("ok",)]:
            raise ValueError(f"{FILE_NAME} fails SQLite's check")


def _schema(db: sqlite3.Connection) -> set[tuple[str, str, str | None]]:
    # A stored table's text includes its comments, which may change between releases. Only it has a root page.
    every = (
        "SELECT * FROM sqlite_schema UNION ALL SELECT * FROM sqlite_temp_schema"  # an older format's are temp
    )
    return set(db.execute(f"SELECT type, name, iif(rootpage, NULL, sql) FROM ({every})"))
