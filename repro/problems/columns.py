"""Which columns of a file hold a field of a problem.

`a|b` is the first of them that the file fills, or else has. `a+b` is all of them that it has, and `a.b` is the key b in
the column a.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from repro.core.tables import cells
from repro.core.tables.reading import Row
from repro.core.tables.shape import column_name

type Place = tuple[str, ...]
"""A column's name, then the keys that lead into its cell."""


def named_in(expression: str) -> set[str]:
    """Every column that it may read."""
    return {place[0] for part in re.split(r"[|+]", expression) for place in _readings(part)}


def locate(expression: str, rows: Sequence[Row], headers: Sequence[str]) -> tuple[Place, ...]:
    """Nothing, if a file with these first rows and headers lacks it."""

    def present(place: Place) -> bool:
        return place[0] in headers and (len(place) == 1 or _holds_objects(rows, place[0]))

    had = []
    for alternative in expression.split("|"):
        found = [next(filter(present, _readings(part)), ()) for part in alternative.split("+")]
        if any(found):
            had.append(tuple(filter(None, found)))
    return max(had, key=lambda places: is_filled(places, rows), default=())


def is_filled(places: Sequence[Place], rows: Sequence[Row]) -> bool:
    return not all(cells.is_empty(row.cells.get(place[0])) for place in places for row in rows)


def cell_at(row: Row, place: Place) -> Any:
    if len(place) == 1:
        return row.cells.get(place[0])
    cell = row.cells[place[0]] = row.get(place[0], cells.fields)  # another field may need it too
    for key in place[1:]:
        cell = cells.fields(cell).get(key) if isinstance(cell, Mapping) else None
    return cell


def shown(places: Sequence[Place]) -> str:
    return "+".join(".".join(place) for place in places)


def _readings(part: str) -> list[Place]:
    """A header can have a full stop in it too."""
    return [(column_name(part),), tuple(map(column_name, part.split(".")))]


def _holds_objects(rows: Sequence[Row], column: str) -> bool:
    """Empty cells don't speak against it."""
    filled = [cell for row in rows if not cells.is_empty(cell := row.cells.get(column))]
    for cell in filled:
        with suppress(cells.CellError):
            if isinstance(cells.nested(cell), Mapping):
                return True
    return not filled
