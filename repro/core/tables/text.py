"""The text formats: CSV with any usual separator and under any title, and JSON objects by the line or in a list."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import orjson

from repro.core.errors import ReproError
from repro.core.tables.cells import unguarded
from repro.core.tables.faults import Refuse, RowError
from repro.core.tables.shape import BLOCK_ROWS, GIB, MIB, Block, Shape, column_name, gather

MAX_LINE = 256 * MIB

SEPARATORS = ",;\t|"
TITLE_LINES = 50
LONG_INTEGER = re.compile(r"[0-9]{19}")
"""orjson would round it to a float."""


def read_lines(path: Path, shape: Shape) -> Iterator[str]:
    """Line ends are kept, because inside a quoted cell they are data."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    total = 0
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            while line := file.readline(MAX_LINE + len("\r\n")):
                size = len(line)
                total += size
                if size > MAX_LINE and len(line.rstrip("\r\n")) > MAX_LINE:
                    raise shape.too_large(path, f"{MAX_LINE // MIB} MiB a line")
                if total > shape.max_bytes:
                    raise shape.too_large(path, f"{shape.max_bytes // GIB} GiB")
                yield line
    except UnicodeDecodeError as error:
        raise ReproError(
            f"{path} is not UTF-8 text. Save it again as UTF-8 ('CSV UTF-8' in a spreadsheet)."
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ReproError(f"{path} is cut off or is not gzip ({error}). Copy or pack it again.") from error


def read_delimited(path: Path, shape: Shape, refuse: Refuse) -> Iterator[Block]:
    csv.field_size_limit(MAX_LINE)
    lines = read_lines(path, shape)
    top = list(islice(lines, TITLE_LINES))
    if not top:
        return
    at, separator, headers = _unnamed(top, shape) or (*_find_header(top, shape), [])
    # Spaces that open a cell are kept, as they may indent a program, unless the header is padded too.
    padded = bool(headers) or f"{separator} " in top[at]
    rows = csv.reader(chain(top[at:], lines), delimiter=separator, skipinitialspace=padded, strict=True)
    first = at + (1 if headers else 2)
    headers = headers or _take(rows, 1, path, at + 1)[0]
    shape.require([column_name(header) for header in headers], path)
    while batch := _take(rows, BLOCK_ROWS, path, first):
        numbers: Sequence[int] = range(first, first + len(batch))
        first += len(batch)
        if _untidy(batch, headers):
            numbers, batch = _tidied(numbers, batch, headers, path, refuse)
        if batch:
            named = zip(headers, zip(*batch, strict=True), strict=True)
            wanted = [(h, _cells(column)) for h, column in named if column_name(h) in shape.columns]
            yield gather(path, numbers, wanted, headers, separator)


def _unnamed(top: list[str], shape: Shape) -> tuple[int, str, list[str]] | None:
    """Where the rows start, their separator and the columns' names, for a file that has no header.

    A line with fewer than three cells is a title.
    """
    for separator in SEPARATORS:
        titles = [line.rstrip(f"{separator}\r\n").count(separator) < 2 and '"' not in line for line in top]
        at = titles.index(False) if False in titles else 0
        first = list(map(str.strip, next(csv.reader(top[at:], delimiter=separator, skipinitialspace=True))))
        while first and not first[-1]:
            first.pop()
        if names := shape.header_for(first):
            return at, separator, list(names)
    return None


def _find_header(top: list[str], shape: Shape) -> tuple[int, str]:
    """The first line, and its separator, to name the most of the required columns, or else of the others."""
    sought = set(shape.required or shape.optional)

    def named(place: tuple[int, str]) -> int:
        cells = top[place[0]][:100_000].split(place[1])
        return len({column_name(cell) for cell in cells if len(cell) < 100} & sought)

    return max(((at, separator) for at in range(len(top)) for separator in SEPARATORS), key=named)


def _take(rows: Iterator[list[str]], count: int, path: Path, first: int) -> list[list[str]]:
    batch: list[list[str]] = []
    try:
        batch.extend(islice(rows, count))
    except csv.Error as error:
        cause = f"a quoted cell is cut off, too long or holds a stray quote ({error}). Mend or remove the row"
        raise RowError(path, first + len(batch), cause) from error
    return batch


def _untidy(batch: list[list[str]], headers: list[str]) -> bool:
    """A quick look at the widths and the first cells, which spares a clean block the row-by-row pass."""
    if set(map(len, batch)) != {len(headers)}:
        return True
    return any(_bare(cell) in ("", _bare(headers[0])) for cell in {row[0] for row in batch})


def _tidied(
    numbers: Sequence[int], batch: list[list[str]], headers: list[str], path: Path, refuse: Refuse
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
            refuse(RowError(path, number, f"{counts}, so it may be cut off. Complete or remove the row"))
        elif any(map(str.strip, row[width:])):
            refuse(RowError(path, number, f"{counts}. Put quotes around any cell that holds the separator"))
        else:
            kept_numbers.append(number)
            kept.append((row + [""] * width)[:width])
    return kept_numbers, kept


def _bare(cell: str) -> str:
    return cell.strip().strip('\ufeff"')


def _cells(column: Sequence[str]) -> Sequence[str]:
    return list(map(unguarded, column)) if "'" in "".join(column) else column


def read_jsonl(path: Path, shape: Shape, refuse: Refuse) -> Iterator[Block]:
    rows = _objects(path, shape, refuse)
    # A row from a pipe is handed on at once, since the writer may be waiting for its result.
    size = BLOCK_ROWS if path.is_file() else 1
    while batch := list(islice(rows, size)):
        numbers, objects = zip(*batch, strict=True)
        keys = sorted(set().union(*objects))
        named = [(key, _json_cells(objects, key)) for key in keys if column_name(key) in shape.columns]
        yield gather(path, numbers, named, keys)


def _json_cells(objects: Sequence[dict[str, Any]], key: str) -> list[Any]:
    cells = list(map(dict.get, objects, repeat(key)))
    if bool in set(map(type, cells)):
        return ["true" if cell is True else "false" if cell is False else cell for cell in cells]
    return cells


def _objects(path: Path, shape: Shape, refuse: Refuse) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, row in _values(path, shape, refuse):
        if type(row) is not dict:
            refuse(RowError(path, number, "it is not a JSON object. Write one {...} on each line"))
        elif row:
            yield number, row


def _values(path: Path, shape: Shape, refuse: Refuse) -> Iterator[tuple[int, Any]]:
    lines = read_lines(path, shape)
    for number, line in enumerate(lines, 1):
        if number == 1 and _opens_one_value(line.strip(), path):
            yield from enumerate(_rows_in(_whole(line, lines, path, shape)), 1)
            return
        try:
            if line.isspace():
                continue
            value = _value(line, path, number, shape)
            if number == 1 and type(value) is dict:
                yield from enumerate(_rows_in(value), 1)
            else:
                yield number, value
        except RowError as fault:
            refuse(fault)


def _value(line: str, path: Path, number: int, shape: Shape) -> Any:
    try:
        if not (shape.long_integers and LONG_INTEGER.search(line)):
            return orjson.loads(line)
    except orjson.JSONDecodeError:
        pass
    return _as_python_writes(line, path, number)


def _opens_one_value(line: str, path: Path) -> bool:
    return line.startswith("[") or (".json" in path.suffixes and line.endswith(("{", ",")))


def _rows_in(value: Any) -> list[Any]:
    """BIG-Bench's files are one object, with a `canary` against training and the rows under `examples`."""
    match value:
        case list(rows) | {"canary": _, "examples": list(rows)}:
            return rows
    return [value]


def _whole(first: str, lines: Iterator[str], path: Path, shape: Shape) -> Any:
    """One JSON value can't be streamed, so it has the limit of one line."""
    text = io.StringIO()
    for line in chain([first], lines):
        text.write(line)
        if text.tell() > MAX_LINE:
            raise shape.too_large(path, f"{MAX_LINE // MIB} MiB as one JSON value (JSONL may be larger)")
    return _as_python_writes(text.getvalue(), path, 1)


def _as_python_writes(line: str, path: Path, number: int) -> Any:
    """Python's json writes NaN for an empty cell, and half of an emoji where a reply was cut inside one."""
    try:
        row = json.loads(line.removeprefix("\ufeff"), parse_constant=lambda _: None)
        return json.loads(json.dumps(row, ensure_ascii=False).encode(errors="replace"))
    except json.JSONDecodeError as error:
        cause = f"it is cut off or is not JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
        row = number + min(error.lineno - 1, line.rstrip().count("\n"))
        raise RowError(path, row, f"{cause}. Write one whole {{...}} on each line") from error
    except (ValueError, RecursionError) as error:
        raise RowError(
            path, number, "it is nested too deeply, or holds too long a number. Mend it"
        ) from error
