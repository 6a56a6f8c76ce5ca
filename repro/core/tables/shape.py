"""What a kind of table must hold, and the blocks in which its rows are handed on."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from repro.core.errors import ReproError
from repro.core.tables.faults import RowError

MIB, GIB = 1 << 20, 1 << 30
BLOCK_ROWS = 500
"""Few enough that a block of the longest replies fits in memory, and enough to hide the cost of a block."""
_EMPTY = (None, "")


@dataclass(frozen=True)
class Shape:
    name: str
    """What messages call such a file, such as 'a sample table'."""
    required: tuple[str, ...]
    optional: tuple[str, ...]
    """Any other column is ignored."""
    max_rows: int
    max_bytes: int
    """Applies to the file, and again to its text once unpacked."""
    long_integers: bool = False
    """Keep every digit of an integer past 64 bits in JSON, at some cost in speed."""
    header_for: Callable[[list[str]], Sequence[str]] = lambda _: ()
    """Given a CSV file's first row, the names of its columns if that row is not a header."""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.required + self.optional

    def require(self, found: Sequence[str], path: Path) -> None:
        if missing := [name for name in self.required if name not in found]:
            raise ReproError(
                f"{path} has no column {', '.join(map(repr, missing))}. "
                f"As {self.name} it needs: {', '.join(self.required)}."
            )

    def too_large(self, path: Path, limit: str) -> ReproError:
        return ReproError(
            f"{path} is past the limit of {limit} for {self.name}. Split it, or leave rows out."
        )


@dataclass(frozen=True)
class Block:
    """Some consecutive rows, by column."""

    path: Path
    numbers: Sequence[int]
    """Each row's number as an editor or a spreadsheet shows it."""
    columns: dict[str, Sequence[Any]]
    """Those of the shape's columns that these rows have.

    An empty cell is None or "". A cell that is true or false is that word, so that it never passes for 1 or 0.
    """
    headers: Sequence[str] = ()
    """The names of all the columns that these rows have."""
    separator: str = ""
    """That of a CSV file."""


@lru_cache(maxsize=1024)
def column_name(header: str) -> str:
    """'Problem ID', 'problem-id' and 'problemId' all name the column problem_id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header)
    return "_".join(re.findall(r"[^\W_]+", spaced.lower()))


def gather(
    path: Path,
    numbers: Sequence[int],
    named: Sequence[tuple[str, Sequence[Any]]],
    headers: Iterable[str],
    separator: str = "",
) -> Block:
    """A block from (header, cells) pairs. Columns with one name must not contradict each other."""
    columns: dict[str, Sequence[Any]] = {}
    for header, cells in named:
        name = column_name(header)
        if name in columns:
            for number, first, second in zip(numbers, columns[name], cells, strict=True):
                if first not in _EMPTY and second not in _EMPTY and first != second:
                    raise RowError(path, number, f"two columns named '{name}' differ. Remove or rename one")
            cells = [
                b if a in _EMPTY and b is not None else a for a, b in zip(columns[name], cells, strict=True)
            ]
        columns[name] = cells
    return Block(path, numbers, columns, [*map(column_name, headers)], separator)
