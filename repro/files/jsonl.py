"""One JSON object a line, or one list of them."""

import io
import json
from collections.abc import Iterator, Sequence
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import orjson

from repro.files.lines import MAX_LINE, read_lines
from repro.files.shape import BLOCK_ROWS, MIB, Block, Shape, column_name, gather, refusal


def read_jsonl(path: Path, shape: Shape) -> Iterator[Block]:
    rows = _objects(path, shape)
    # A row from a pipe is handed on at once, since the writer may be waiting for its result.
    size = BLOCK_ROWS if path.is_file() else 1
    while batch := list(islice(rows, size)):
        numbers, objects = zip(*batch, strict=True)
        keys = sorted(key for key in set().union(*objects) if column_name(key) in shape.columns)
        named = [(key, _cells(objects, key)) for key in keys]
        yield gather(path, numbers, named, shape)


def _cells(objects: Sequence[dict[str, Any]], key: str) -> list[Any]:
    cells = list(map(dict.get, objects, repeat(key)))
    if bool in set(map(type, cells)):
        return ["true" if cell is True else "false" if cell is False else cell for cell in cells]
    return cells


def _objects(path: Path, shape: Shape) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, row in _values(path, shape):
        if type(row) is not dict:
            raise refusal(path, number, "it is not a JSON object. Write one {...} on each line")
        if row:
            yield number, row


def _values(path: Path, shape: Shape) -> Iterator[tuple[int, Any]]:
    lines = read_lines(path, shape)
    for number, line in enumerate(lines, 1):
        if number == 1 and line.lstrip().startswith("["):
            yield from enumerate(_one_list(line, lines, path, shape), 1)
            return
        try:
            yield number, orjson.loads(line)
        except orjson.JSONDecodeError:
            if line.strip():
                yield number, _as_python_writes(line, path, number)


def _one_list(first: str, lines: Iterator[str], path: Path, shape: Shape) -> Any:
    """A JSON list can't be streamed, so it has the limit of one line."""
    text = io.StringIO()
    for line in chain([first], lines):
        text.write(line)
        if text.tell() > MAX_LINE:
            raise shape.too_large(path, f"{MAX_LINE // MIB} MiB as one JSON list (JSONL may be larger)")
    return _as_python_writes(text.getvalue(), path, 1)


def _as_python_writes(line: str, path: Path, number: int) -> Any:
    """Python's json writes NaN for an empty cell, and half of an emoji where a reply was cut inside one."""
    try:
        row = json.loads(line.removeprefix("\ufeff"), parse_constant=lambda _: None)
        return json.loads(json.dumps(row, ensure_ascii=False).encode(errors="replace"))
    except json.JSONDecodeError as error:
        cause = f"it is cut off or is not JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
        row = number + min(error.lineno - 1, line.rstrip().count("\n"))
        raise refusal(path, row, f"{cause}. Write one whole {{...}} on each line") from error
    except (ValueError, RecursionError) as error:
        raise refusal(path, number, "it is nested too deeply, or holds too long a number. Mend it") from error
