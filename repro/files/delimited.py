"""CSV with any usual separator, under any title."""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from repro.files.lines import MAX_LINE, read_lines
from repro.files.shape import BLOCK_ROWS, Block, Shape, column_name, gather, refusal
from repro.files.spreadsheet import unguarded

SEPARATORS = ",;\t|"
TITLE_LINES = 50


def read_delimited(path: Path, shape: Shape) -> Iterator[Block]:
    csv.field_size_limit(MAX_LINE)
    lines = read_lines(path, shape)
    top = list(islice(lines, TITLE_LINES))
    if not top:
        return
    at, separator = _find_header(top, shape)
    # Spaces that open a cell are kept, as they may indent a program, unless the header is padded too.
    padded = f"{separator} " in top[at]
    rows = csv.reader(chain(top[at:], lines), delimiter=separator, skipinitialspace=padded, strict=True)
    headers = _take(rows, 1, path, at + 1)[0]
    shape.require([column_name(header) for header in headers], path)
    first = at + 2
    while batch := _take(rows, BLOCK_ROWS, path, first):
        numbers: Sequence[int] = range(first, first + len(batch))
        first += len(batch)
        if _untidy(batch, headers):
            numbers, batch = _tidied(numbers, batch, headers, path)
        if batch:
            named = zip(headers, zip(*batch, strict=True), strict=True)
            wanted = [(h, _cells(column)) for h, column in named if column_name(h) in shape.columns]
            yield gather(path, numbers, wanted, shape)


def _find_header(top: list[str], shape: Shape) -> tuple[int, str]:
    """The first line, and its separator, to name the most of the required columns."""

    def named(place: tuple[int, str]) -> int:
        cells = top[place[0]][:100_000].split(place[1])
        return len({column_name(cell) for cell in cells if len(cell) < 100} & set(shape.required))

    return max(((at, separator) for at in range(len(top)) for separator in SEPARATORS), key=named)


def _take(rows: Iterator[list[str]], count: int, path: Path, first: int) -> list[list[str]]:
    batch: list[list[str]] = []
    try:
        batch.extend(islice(rows, count))
    except csv.Error as error:
        cause = f"a quoted cell is cut off, too long or holds a stray quote ({error}). Mend or remove the row"
        raise refusal(path, first + len(batch), cause) from error
    return batch


def _untidy(batch: list[list[str]], headers: list[str]) -> bool:
    """A quick look at the widths and the first cells, which spares a clean block the row-by-row pass."""
    if set(map(len, batch)) != {len(headers)}:
        return True
    return any(_bare(cell) in ("", _bare(headers[0])) for cell in {row[0] for row in batch})


def _tidied(
    numbers: Sequence[int], batch: list[list[str]], headers: list[str], path: Path
) -> tuple[list[int], list[list[str]]]:
    """Without empty rows and repeats of the header, which files joined end to end have."""
    width = len(headers)
    needed = max(at for at, header in enumerate(headers, 1) if header.strip())
    kept_numbers, kept = [], []
    for number, row in zip(numbers, batch, strict=True):
        if not any(map(str.strip, row)) or [_bare(row[0]), *row[1:]] == [_bare(headers[0]), *headers[1:]]:
            continue
        counts = f"it has {len(row)} cells where the header has {needed}"
        if len(row) < needed:
            raise refusal(path, number, f"{counts}, so it may be cut off. Complete or remove the row")
        if any(map(str.strip, row[width:])):
            raise refusal(path, number, f"{counts}. Put quotes around any cell that holds the separator")
        kept_numbers.append(number)
        kept.append((row + [""] * width)[:width])
    return kept_numbers, kept


def _bare(cell: str) -> str:
    return cell.strip().strip('\ufeff"')


def _cells(column: Sequence[str]) -> Sequence[str]:
    return list(map(unguarded, column)) if "'" in "".join(column) else column
