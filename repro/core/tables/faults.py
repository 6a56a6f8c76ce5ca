"""Refusing one row of a table, or all of its bad rows in one message."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn, Self

from repro.core.errors import ReproError

MOST_SHOWN = 20
MOST_FAULTS = 1000
"""A file with this many is of another kind altogether, and is not read to its end."""


class RowError(ReproError):
    def __init__(self, path: Path, row: int, cause: str) -> None:
        super().__init__(path, row, cause)
        self.path, self.row, self.cause = path, row, cause

    def __str__(self) -> str:
        return f"{self.path}, row {self.row}: {self.cause}."


type Refuse = Callable[[RowError], None]
"""Takes the fault of a row that reading can go on after."""


def refuse_at_once(fault: RowError) -> NoReturn:
    raise fault


class BadRows:
    """Gathers faults, and raises them together as its block ends."""

    def __init__(self) -> None:
        self._faults: dict[int, RowError] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, RowError):
            self._faults.setdefault(error.row, error)
        elif error and not isinstance(error, ReproError):
            return
        if self._faults:
            raise ReproError(self._message(whole=error is None)) from error

    def add(self, fault: RowError) -> None:
        self._faults.setdefault(fault.row, fault)
        if len(self._faults) >= MOST_FAULTS:
            raise fault

    def _message(self, whole: bool) -> str:
        faults = [self._faults[row] for row in sorted(self._faults)]
        if len(faults) == 1:
            return str(faults[0])
        by_cause = defaultdict(list)
        for fault in faults:
            by_cause[fault.cause].append(fault.row)
        groups = list(by_cause.items())
        lines = [f"{rows_named(rows)}: {cause}." for cause, rows in groups[:MOST_SHOWN]]
        if others := sorted(row for _, rows in groups[MOST_SHOWN:] for row in rows):
            lines.append(f"and also {rows_named(others)}.")
        count = f"{'' if whole else 'at least '}{len(faults):,}"
        return "\n  ".join([f"{faults[0].path} has {count} bad rows.", *lines])


def rows_named(rows: Sequence[int]) -> str:
    more = f" and {len(rows) - MOST_SHOWN:,} more" if len(rows) > MOST_SHOWN else ""
    return f"row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:MOST_SHOWN]))}{more}"
