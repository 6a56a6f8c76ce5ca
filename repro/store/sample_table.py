"""A sample table's columns, and how each is read.

The `standing` column says why a sample doesn't count as the paper's, so that this survives an export and an import.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any, get_args

from repro.core.records import Origin
from repro.core.tables import cells
from repro.core.tables.faults import RowError
from repro.core.tables.shape import GIB, Block, Shape
from repro.protocol.recordings import all_recordings
from repro.protocol.targets import Probe
from repro.protocol.variant import EFFORTS
from repro.store.provenance import Setup

COLUMNS = (
    "model", "effort", "dataset", "problem_id", "probe", "scale", "cue", "trial", "rating", "correct",
    "thinking_tokens", "answer_tokens", "thinking", "response",
    "correct_authors", "served_model", "cut", "finish", "standing", "correct_published",
    "redrawn", "label_mass", "verdict",
)  # fmt: skip
DETAILS = ("prompt", "gold", "extracted", "reason")
"""An export adds these, and an import passes over them."""
SHAPE = Shape("a sample table", COLUMNS[:4], COLUMNS[4:], max_rows=100_000_000, max_bytes=500 * GIB)
MAX_TRIAL = 9_999
MAX_TOKENS = 10_000_000

_REMEMBERED = 1 << 18

UNKNOWN = -1
"""An empty cell on its way to SQLite, whose driver is many times slower to bind None or a bool."""

_SUBSTITUTE = "substitute for "
_ORIGINS: dict[str, Origin] = {"mini problems": "mini", "own problems": "user"}
_RECORDINGS = {f"recording {key}": key for key in all_recordings()}
_PLAIN = ("rehearsal", "demonstration", "changed protocol", *_ORIGINS, *_RECORDINGS)


def _truth(cell: Any) -> int:
    return int(cells.flag(cell))


def _cue(cell: Any) -> int:
    try:
        return cells.whole(0, 5)(cell)
    except cells.CellError:
        raise cells.bad(cell, "use 1 to 5, or leave it empty for no cue") from None


def _probability(cell: Any) -> float:
    with suppress(ValueError):
        if 0 <= (value := float(str(cell).replace(",", "."))) <= 1:
            return value
    raise cells.bad(cell, "use a number from 0 to 1")


def _unanswered(cell: Any) -> str:
    """Another tool's column of this name may hold anything, so the rest is passed over."""
    return written if (written := str(cell).strip().lower()) in ("no_answer", "no_program") else ""


def _effort(cell: Any) -> str:
    written = str(cell).strip().lower()
    return written if re.fullmatch(r"budget-\d{1,9}", written) else cells.one_of((*EFFORTS, "high"))(cell)


_READERS: dict[str, tuple[Callable[[Any], Any], Any]] = {  # with what an empty cell means; None if required
    "model": (cells.name, None),
    "effort": (_effort, None),
    "dataset": (cells.name, None),
    "problem_id": (cells.name, None),
    "probe": (cells.one_of(get_args(Probe)), "solve"),
    "scale": (cells.one_of(("word", "numeric")), ""),
    "cue": (_cue, 0),
    "trial": (cells.whole(0, MAX_TRIAL), 0),
    "rating": (cells.whole(1, 5), UNKNOWN),
    "correct": (_truth, UNKNOWN),
    "thinking_tokens": (cells.whole(0, MAX_TOKENS), UNKNOWN),
    "answer_tokens": (cells.whole(0, MAX_TOKENS), UNKNOWN),
    "correct_authors": (_truth, UNKNOWN),
    "correct_published": (_truth, UNKNOWN),
    "served_model": (cells.name, UNKNOWN),
    "cut": (_truth, UNKNOWN),
    "finish": (cells.one_of(("stop", "length", "refused")), UNKNOWN),
    "redrawn": (cells.whole(0, MAX_TRIAL), 0),
    "verdict": (_unanswered, ""),
    "label_mass": (_probability, UNKNOWN),
}


def read_cell(column: str, cell: Any) -> Any:
    read, empty = _READERS[column]
    if empty is None and cells.is_empty(cell):
        raise cells.CellError(f"{column} is missing. Fill it in, or remove the row")
    try:
        return empty if empty is not None and cells.means_nothing(cell) else read(cell)
    except cells.CellError as error:
        raise cells.CellError(f"{column} {error}") from error


class CachedReader(dict[Any, Any]):
    """Reads some columns of a block. A table repeats few distinct cells millions of times, so each is read once."""

    def __init__(self, columns: Sequence[str], read: Callable[..., Any]) -> None:
        self._columns, self._read = columns, read

    def of(self, block: Block) -> list[Any]:
        """`read` of each row's cells. A CellError from it is refused with the row's number."""
        given = [block.columns.get(column) or repeat(None, len(block.numbers)) for column in self._columns]
        values: list[Any] = []
        try:
            values.extend(map(self.__getitem__, zip(*given, strict=True) if len(given) > 1 else given[0]))
        except cells.CellError as error:
            raise RowError(block.path, block.numbers[len(values)], str(error)) from error
        except TypeError:  # a list can't be a key
            for column in block.columns.keys() & self._columns:
                if isinstance(block.columns[column][len(values)], list | dict):
                    cause = f"{column} holds several values. Give each sample its own row"
                    raise RowError(block.path, block.numbers[len(values)], cause) from None
            raise
        return values

    def __missing__(self, key: Any) -> Any:
        if len(self) >= _REMEMBERED:
            self.clear()
        value = self[key] = self._read(*key) if len(self._columns) > 1 else self._read(key)
        return value


def standing_of(setup: Setup, model: str, settings: dict[str, Any], dataset: str) -> str | None:
    """`settings` are the variant's, and empty for one that was imported."""
    stands_for = settings.get("stands_for") or setup.substitutes.get(model)
    applies = {
        f"{_SUBSTITUTE}{stands_for}": stands_for,
        "rehearsal": settings.get("rehearsal") or setup.rehearsal,
        "demonstration": setup.demonstration,
        "changed protocol": not setup.paper_protocol,
        f"recording {setup.recording}": setup.recording,
    } | {mark: setup.origins.get(dataset) == origin for mark, origin in _ORIGINS.items()}
    return "; ".join(mark for mark, true in applies.items() if true) or None


def read_marks(cell: Any) -> tuple[str, ...]:
    marks = tuple(filter(None, (mark.strip() for mark in cells.text(cell).lower().split(";"))))
    if not all(mark in _PLAIN or mark.startswith(_SUBSTITUTE) for mark in marks):
        known = ", ".join((f"{_SUBSTITUTE}MODEL", *_PLAIN))
        raise cells.CellError(f"standing {cells.bad(cell, f'leave it empty, or use: {known}')}")
    return marks


def apply_marks(setup: Setup, model: str, dataset: str, marks: tuple[str, ...]) -> None:
    setup.rehearsal |= "rehearsal" in marks
    setup.demonstration |= "demonstration" in marks
    setup.paper_protocol &= "changed protocol" not in marks
    for mark in marks:
        if mark in _ORIGINS:
            setup.origins[dataset] = _ORIGINS[mark]
        elif mark in _RECORDINGS:
            setup.recording = _RECORDINGS[mark]
        elif mark.startswith(_SUBSTITUTE):
            setup.substitutes[model] = mark.removeprefix(_SUBSTITUTE)
