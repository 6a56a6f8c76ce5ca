"""A run's SQLite file: opening it, locking it, and writing to it safely."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from repro.core.errors import ReproError
from repro.core.redaction import redact_all

FILE_NAME = "run.sqlite"
FORMAT_VERSION = 2
APPLICATION_ID = 0x44505252  # tells a run from any other SQLite file


class Store:
    """One connection, which threads may share. It is also the engines' `Journal`."""

    def __init__(self, folder: Path, db: sqlite3.Connection) -> None:
        self.folder = folder
        self.db = db
        """For streaming reads from one thread. Use `query` and `transaction` while other threads write."""
        self._turn = threading.RLock()

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        with self._turn:
            return self.db.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All of the writes inside reach the disk, or none does."""
        with self._turn, _explained(self.folder):
            if self.db.in_transaction:
                yield self.db
                return
            self.db.execute("BEGIN IMMEDIATE")
            with self.db:
                yield self.db

    def put(self, topic: str, key: str, value: Any) -> None:
        with self.transaction() as db:
            db.execute(
                "INSERT OR REPLACE INTO journal VALUES (?, ?, ?)", (topic, key, json.dumps(redact_all(value)))
            )

    def get(self, topic: str, key: str) -> Any:
        rows = self.query("SELECT value FROM journal WHERE topic = ? AND key = ?", (topic, key))
        return json.loads(rows[0][0]) if rows else None

    def items(self, topic: str) -> dict[str, Any]:
        rows = self.query("SELECT key, value FROM journal WHERE topic = ? ORDER BY rowid", (topic,))
        return {key: json.loads(value) for key, value in rows}


def holds_run(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()


@contextmanager
def read_run(folder: Path) -> Iterator[Store]:
    """A consistent snapshot of a run, which another process may be writing."""
    _require_run(folder)
    with _explained(folder), closing(_connect(folder)) as db:
        db.executescript("".join(_upgrades(db, folder, "temp")))
        db.execute("PRAGMA query_only = ON")
        db.execute("BEGIN")
        yield Store(folder, db)


@contextmanager
def write_run(folder: Path, *, create: bool = True) -> Iterator[Store]:
    """The run, for this process alone to write. The lock goes with the process, even on a kill."""
    if not create:
        _require_run(folder)
    with _explained(folder), ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / ".lock", timeout=0))
        except Timeout:
            raise ReproError(
                f"Another process is working on the run in {folder}. Wait for it, or name another folder "
                "with --run. `repro status` and `repro report` work meanwhile."
            ) from None
        except OSError as error:
            raise ReproError(
                f"Can't write a run in {folder}: {error.strerror}. Name another folder."
            ) from error
        db = stack.enter_context(closing(_connect(folder)))
        if not db.execute("SELECT 1 FROM sqlite_schema").fetchall():
            marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = 1;"
            db.executescript(f"BEGIN; {_script('schema.sql')} {marks} COMMIT;")
        if upgrades := _upgrades(db, folder, "main"):
            db.executescript(f"BEGIN; {''.join(upgrades)} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")
        try:
            yield Store(folder, db)
        finally:
            # At rest a run is one file, which opens on read-only media. With a reader attached or the disk
            # full this fails, and the log simply stays beside it.
            with suppress(sqlite3.OperationalError):
                db.execute("PRAGMA busy_timeout = 0")
                db.execute("PRAGMA journal_mode = DELETE")


def _connect(folder: Path) -> sqlite3.Connection:
    return sqlite3.connect(folder / FILE_NAME, timeout=120, isolation_level=None, check_same_thread=False)


def _require_run(folder: Path) -> None:
    if not holds_run(folder):
        raise ReproError(
            f"{folder} holds no run ({FILE_NAME}). `repro reproduce` or `repro import` makes one."
        )


def _script(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _upgrades(db: sqlite3.Connection, folder: Path, schema: str) -> list[str]:
    """The statements that bring the run to today's format: in its file for `main`, and beside it for `temp`."""
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise ReproError(f"{folder / FILE_NAME} is not a run of this kit. Name another folder.")
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise ReproError(
            f"The run in {folder} has store format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade the kit."
        )
    later = range(max(version, 1) + 1, FORMAT_VERSION + 1)
    return [_script(f"format{number}.sql").format(schema=schema) for number in later]


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    """Turn the failures that a user can mend into messages."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            remedy = "Everything stored so far is safe. Free some disk space and run the same command again."
        elif code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            remedy = "The file is damaged or is not a run. Restore a copy, or name another folder."
        elif code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_BUSY):
            remedy = "Check that you may write to the folder and that no other program holds the file."
        else:
            raise
        raise ReproError(f"{folder / FILE_NAME}: {error}. {remedy}") from error
