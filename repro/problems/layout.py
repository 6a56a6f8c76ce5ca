"""Layouts: how published data sets arrange their problems. Each is a record in `layouts/`."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict

from repro.core.errors import ReproError
from repro.core.settings import read_settings
from repro.core.tables.reading import Row
from repro.problems.columns import locate, named_in
from repro.problems.source import AnswerFormat, ProblemSource
from repro.problems.testcases import CallFormat

OWN, COMMON = "own", "common"

Field = Literal[
    "id", "kind", "context", "question", "answer", "several", "choices", "tests", "entry_point", "setup",
    "checks", "starter", "example", "reference", "rating",
]  # fmt: skip


class Omission(BaseModel):
    """Rows that are sound as published, and that the kit can't ask or judge."""

    column: str
    matches: re.Pattern[str]
    because: str


class Layout(BaseModel):
    """Columns are written as `columns.py` describes."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    key: str
    name: str
    """It goes before the word 'layout'."""
    needs: tuple[str, ...] = ()
    """The columns by which it is known."""
    lacks: tuple[str, ...] = ()
    """Columns that rule it out."""
    holds: dict[str, re.Pattern[str]] = {}
    """For a column, what one of its first cells must match."""
    header: tuple[str, ...] = ()
    """The columns of a CSV file that doesn't name them."""
    fields: dict[Field, str]
    answer_format: AnswerFormat | None = None
    """None infers it from the answers."""
    statement: str = "{question}"
    ratings: dict[str, float] = {}
    """The numbers for its words of difficulty."""
    unrated: float | None = None
    """The rating that stands for none."""
    call_format: CallFormat = "values"
    usual_imports: bool = False
    """A function may use the usual modules without importing them."""
    scraped: bool = False
    """Some problems lack usable tests, or accept several outputs. They are left out."""
    leave_out: tuple[Omission, ...] = ()

    def fits(self, rows: Sequence[Row], headers: Sequence[str]) -> bool:
        def held(column: str, pattern: re.Pattern[str]) -> bool:
            places = locate(column, rows, headers)
            return any(pattern.search(str(row.cells.get(place[0]))) for place in places for row in rows)

        return (
            all(locate(column, rows, headers) for column in self.needs)
            and set(self.lacks).isdisjoint(headers)
            and all(held(*each) for each in self.holds.items())
        )


@cache
def all_layouts() -> dict[str, Layout]:
    files = sorted(Path(__file__).with_name("layouts").glob("*.toml"), key=lambda file: file.stem)
    return {file.stem: read_settings(file, Layout, key=file.stem) for file in files}


def known_columns(source: ProblemSource) -> set[str]:
    """All that may be read from it, whichever layout it turns out to have."""
    return _usual_columns().union(*map(named_in, source.columns.values()))


@cache
def _usual_columns() -> set[str]:
    expressions: list[str] = []
    for layout in all_layouts().values():
        expressions += [*layout.needs, *layout.fields.values(), *(each.column for each in layout.leave_out)]
    return set().union(*map(named_in, expressions))


def header_for(first: list[str]) -> Sequence[str]:
    """The names of a CSV file's columns, if its first row is already a problem."""
    if first[-4:] == ["A", "B", "C", "D"]:
        return ()
    for layout in all_layouts().values():
        if layout.header and len(layout.header) == len(first):
            row = Row(Path(), 1, dict(zip(layout.header, first, strict=True)))
            if layout.fits([row], layout.header):
                return layout.header
    return ()


def choose_layout(source: ProblemSource, rows: Sequence[Row], headers: Sequence[str]) -> Layout:
    layouts = all_layouts()
    if unknown := set(source.columns) - set(get_args(Field)):
        raise ReproError(
            f"--columns has no field '{min(unknown)}'. Choose from: {', '.join(get_args(Field))}."
        )
    if source.layout:
        if source.layout not in layouts:
            raise ReproError(f"There is no layout '{source.layout}'. Choose from: {', '.join(layouts)}.")
        return layouts[source.layout]
    fitting = [layout for layout in layouts.values() if layout.fits(rows, headers)]
    if layouts[OWN] in fitting or (source.columns and "kind" in {*headers, *source.columns}):
        return layouts[OWN]
    closest = [layout for layout in fitting if len(layout.needs) == max(len(each.needs) for each in fitting)]
    if len(closest) > 1:
        options = " or ".join(f"--layout {layout.key}" for layout in closest)
        raise ReproError(f"{rows[0].path} has the columns of more than one layout. Choose {options}.")
    return closest[0]
