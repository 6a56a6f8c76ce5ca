"""Writes finished samples from a thread of its own, so that no engine waits for the disk."""

import sqlite3
import threading
from collections.abc import Iterable
from queue import SimpleQueue
from typing import NamedTuple, Self

from repro.core.records import Reply
from repro.core.redaction import redact
from repro.store.database import Store


class Place(NamedTuple):
    variant: int
    prompt: int
    trial: int


class Sample(NamedTuple):
    place: Place
    seed: int
    rating: int | None
    reply: Reply


class Failure(NamedTuple):
    place: Place
    reason: str


class Unfinished(NamedTuple):
    place: Place
    draws: int = 0
    """How many draws of the sample have begun."""
    draft: str | None = None
    """The tokens of the last one, if it can be continued."""


type Record = Sample | Failure | Unfinished


class Recorder:
    """Whatever has arrived while one transaction was being committed goes into the next."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._queue: SimpleQueue[Record | threading.Event | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._write_all, name="recorder", daemon=True)
        self._error: Exception | None = None
        rows = store.query("SELECT * FROM unfinished")
        self._unfinished = {row[:3]: Unfinished(Place(*row[:3]), *row[3:]) for row in rows}

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._queue.put(None)
        self._thread.join()
        self.check()

    def unfinished(self, place: Place) -> Unfinished:
        """What earlier invocations left of a sample."""
        return self._unfinished.get(place) or Unfinished(place)

    def add(self, record: Record) -> None:
        self.check()
        self._queue.put(record)

    def flush(self) -> None:
        """Wait until everything added so far is on disk."""
        written = threading.Event()
        self._queue.put(written)
        written.wait()
        self.check()

    def check(self) -> None:
        """Raise if a write has failed, as on a full disk."""
        if self._error:
            raise self._error

    def _write_all(self) -> None:
        while True:
            batch = [self._queue.get(), *(self._queue.get() for _ in range(self._queue.qsize()))]
            try:
                with self._store.transaction() as db:
                    _write(db, batch)
            except Exception as error:  # `check` hands it to the thread that can stop the run
                self._error = error
            for record in batch:
                if isinstance(record, threading.Event):
                    record.set()
            if None in batch:
                return


def _write(db: sqlite3.Connection, batch: Iterable[object]) -> None:
    last: dict[Place, Unfinished] = {}
    for record in batch:
        if isinstance(record, Sample):
            _insert(db, record)
            last[record.place] = Unfinished(record.place)
        elif isinstance(record, Unfinished):
            last[record.place] = record
        elif isinstance(record, Failure):
            values = (*record.place, _storable(record.reason))
            db.execute("INSERT OR REPLACE INTO failures VALUES (?, ?, ?, ?)", values)
    begun = ((*place, draws, draft) for place, draws, draft in last.values() if draws)
    db.executemany("INSERT OR REPLACE INTO unfinished VALUES (?, ?, ?, ?, ?)", begun)
    over = (place for place, draws, _ in last.values() if not draws)
    db.executemany("DELETE FROM unfinished WHERE variant = ? AND prompt = ? AND trial = ?", over)


def _insert(db: sqlite3.Connection, sample: Sample) -> None:
    reply = sample.reply
    counts = (reply.thinking_tokens, reply.answer_tokens, reply.prompt_tokens, reply.cached_tokens)
    facts = (reply.cut, reply.finish, _storable(reply.served_model), reply.dollars)
    row = db.execute(
        "INSERT INTO samples VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (*sample.place, sample.seed, sample.rating, *counts, *facts),
    )
    texts = (row.lastrowid, reply.thinking and _storable(reply.thinking), _storable(reply.response))
    db.execute("INSERT INTO texts VALUES (?, ?, ?)", texts)
    if reply.label_mass is not None or reply.redrawn:
        db.execute("INSERT INTO draws VALUES (?, ?, ?)", (row.lastrowid, reply.label_mass, reply.redrawn))
    db.execute("DELETE FROM failures WHERE variant = ? AND prompt = ? AND trial = ?", sample.place)


def _storable(text: str) -> str:
    """JSON can carry half of a surrogate pair, which SQLite refuses."""
    return redact(text).encode(errors="replace").decode()
