"""What the analysis gives back. NaN stands for a number that is undefined or unknown."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from math import nan
from typing import Literal

import pandas as pd

from repro.analysis.own.findings import ModelFindings
from repro.protocol.targets import Target

type Verdict = Literal["match", "mismatch", "inconclusive", "not_comparable"]
type Decision = Literal["confirmed", "contradicted", "undecided"]
type ClaimVerdict = Decision | Literal["untested"]
type Outcome = Literal["reproduced", "mismatch", "undecided"]

VALUE_COLUMNS = ("target", "key", "value", "low", "high", "expected", "tolerance", "verdict")
"""The fields of a value that make up `values.csv`."""


@dataclass(frozen=True)
class Value:
    target: str
    """The target's name for the paper's own cells, and another, such as `table1_others`, for extras."""
    key: str
    value: float
    """As measured on the run's samples, with no correction."""
    low: float = nan
    high: float = nan
    """With `low`, a 95% interval from resampling problems."""
    expected: float = nan
    tolerance: float = nan
    verdict: Verdict = "not_comparable"
    note: str = ""
    """Sentences that give the reason for the verdict. Many cells of a table share one."""
    marks: tuple[str, ...] = ()
    """Short qualifiers to print with the verdict, such as "4 of 6 models" or "imported"."""
    problems: int = 0
    """How many problems it rests on."""
    rare: bool = False
    """Inconclusive although the run is complete, because few problems fall in this cell."""
    excused: bool = False
    """The outcome does without it: it needs the retired API models, or other numbers of its row stand in for it."""
    rests_on: Callable[[], Sequence[int]] = field(default=tuple, compare=False, repr=False)
    """Gives the `sample_id`s behind it, problem by problem, so that the first few belong together."""


@dataclass(frozen=True)
class Claim:
    name: str
    statement: str
    """What the paper says, in a sentence."""
    test: str
    """What is measured, and the bar that it has to clear."""
    verdict: ClaimVerdict
    """`untested` where the run can't bear on it: a demonstration, or the samples are not there."""
    value: float = nan
    low: float = nan
    high: float = nan
    """With `low`, an interval of 95% or more, which has to lie on one side of the bar to decide the claim."""
    place: str = ""
    """Where the paper says it; empty for a test that goes past the paper, which decides no outcome."""
    problems: int = 0
    note: str = ""


@dataclass(frozen=True)
class Row:
    label: str
    cells: tuple[Value | None, ...]
    """One for each of the table's columns; None leaves it blank."""
    group: str = ""
    """A heading that consecutive rows share, such as "Effort: low"."""


@dataclass(frozen=True)
class Table:
    """A layout of values. The paper's table is the same layout, filled with each cell's `expected`."""

    name: str
    """Unique in a report, and fit for a file name."""
    title: str
    corner: str
    """The heading above the row labels."""
    columns: tuple[str, ...]
    rows: tuple[Row, ...]
    digits: int = 3
    """Decimal places to print."""
    note: str = ""
    other_digits: Mapping[str, int] = field(default_factory=dict, hash=False)
    """Decimal places for the columns that differ from `digits`."""

    def digits_in(self, column: str) -> int:
        return self.other_digits.get(column, self.digits)

    def without_blanks(self) -> Table:
        """Without the rows and the columns that hold no value."""
        rows = [row for row in self.rows if any(row.cells)]
        kept = [any(row.cells[at] for row in rows) for at in range(len(self.columns))]
        rows = [replace(row, cells=tuple(compress(row.cells, kept))) for row in rows]
        return replace(self, columns=tuple(compress(self.columns, kept)), rows=tuple(rows))

    @property
    def values(self) -> list[Value]:
        return [cell for row in self.rows for cell in row.cells if cell is not None]

    def map(self, change: Callable[[Value], Value]) -> Table:
        rows = (replace(row, cells=tuple(cell and change(cell) for cell in row.cells)) for row in self.rows)
        return replace(self, rows=tuple(rows))


@dataclass(frozen=True)
class TargetResult:
    target: Target
    tables: tuple[Table, ...] = ()
    """The paper's own table first, then what is shown beside it."""
    claims: tuple[Claim, ...] = ()
    """A claim can belong to several targets, and is the same record in each."""
    frames: dict[str, pd.DataFrame] = field(default_factory=dict, compare=False)
    """Tidy data for the figure. One is absent when the run lacks its samples."""
    reason: str = ""
    """Why nothing could be computed; empty if anything was."""
    lacks: tuple[str, ...] = ()
    """Those of the target's `needs` for which the run has no usable sample."""
    notes: tuple[str, ...] = ()
    covers: str = ""
    """The models, and the efforts unless all, on which every one of its claims was tested."""
    models: tuple[ModelFindings, ...] = ()
    """For the model report, what it found of each model."""

    @property
    def values(self) -> list[Value]:
        return [value for table in self.tables for value in table.values]

    @property
    def numbers(self) -> list[Value]:
        """The values that stand for numbers of the paper."""
        return [
            value for value in self.values if value.target == self.target.name and pd.notna(value.expected)
        ]

    @property
    def outcome(self) -> Outcome | None:
        """None where there is nothing to judge: it was not computed, or the paper gives no number or claim."""
        numbers, claims = self.numbers, {claim.verdict for claim in self.claims if claim.place}
        if self.reason or not (numbers or claims):
            return None
        if "contradicted" in claims or any(value.verdict == "mismatch" for value in numbers):
            return "mismatch"
        # Tolerances are often wider than the paper's effects, so numbers can match where the pattern is absent.
        agreed = claims <= {"confirmed"} and _agree(numbers)
        shown = claims or any(value.verdict == "match" for value in numbers)
        return "reproduced" if agreed and shown and not self.lacks else "undecided"


def _agree(numbers: list[Value]) -> bool:
    """All that are not excused match, but for up to a quarter that are too rare to decide."""
    needed = [value for value in numbers if not value.excused]
    left = [value for value in needed if value.verdict != "match"]
    return all(value.rare for value in left) and 4 * len(left) <= len(needed)


def overall_outcome(results: Iterable[TargetResult]) -> Outcome:
    """A target for which the run drew only some kinds of sample can fail the run, but not hold it back."""
    outcomes = {r.outcome for r in results if not r.lacks or r.outcome == "mismatch"} - {None}
    if "mismatch" in outcomes:
        return "mismatch"
    return "reproduced" if outcomes == {"reproduced"} else "undecided"
