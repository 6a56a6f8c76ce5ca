"""Numbers such as 12.000, which mean twelve in one country and twelve thousand in another."""

import re
from collections.abc import Iterable, Iterator, Sequence

from repro.core.tables.faults import Refuse, RowError, refuse_at_once
from repro.core.tables.reading import Row

_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_COMMA = re.compile(r"[-+]?(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+),\d+")
_POINT = re.compile(r"[-+]?\d*\.\d+")


def with_clear_decimals(
    rows: Iterable[Row], columns: Sequence[str], refuse: Refuse = refuse_at_once
) -> Iterator[Row]:
    """Hands the rows on, and after the last refuses such numbers if the file may write thousands with a point.

    It may if another number has a decimal comma, or if its separator is the semicolon, which spreadsheets take
    where the comma is decimal, and no other number has a decimal point.
    """
    doubts: list[RowError] = []
    comma = point = semicolon = False
    for row in rows:
        semicolon = row.separator == ";"
        for column in columns if row.separator else ():
            written = str(row.cells.get(column)).strip()
            if _EITHER.fullmatch(written):
                whole, _, rest = written.partition(".")
                decimal = f"{whole},{rest}0" if int(rest) else whole
                remedy = f"beside decimal commas a point marks thousands, so write {whole}{rest} or {decimal}"
                doubts.append(row.refusal(f"{row.headers.get(column, column)} is '{written}'; {remedy}"))
            elif _COMMA.fullmatch(written):
                comma, row.cells[column] = True, written.replace(".", "")
            elif _POINT.fullmatch(written):
                point = True
        yield row
    if comma or (semicolon and not point):
        for doubt in doubts:
            refuse(doubt)
