"""One JSON object a line."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import orjson

from repro.files.lines import read_lines
from repro.files.shape import BLOCK_ROWS, Block, Shape, column_name, gather, refusal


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
    for number, line in enumerate(read_lines(path, shape), 1):
        try:
            row = orjson.loads(line)
        except orjson.JSONDecodeError:
            if not line.strip():
                continue
            row = _as_python_writes(line, path, number)
        if type(row) is not dict:
            raise refusal(path, number, "it is not a JSON object. Write one {...} on each line")
        if row:
            yield number, row


def _as_python_writes(line: str, path: Path, number: int) -> Any:
    """Python's json writes NaN for an empty cell, and half of an emoji where a reply was cut inside one."""
    try:
        row = json.loads(line.removeprefix("\ufeff"), parse_constant=lambda _: None)
        return json.loads(json.dumps(row, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError) as error:
        detail = f"{error.msg}: column {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
        cause = f"it is cut off or is not JSON ({detail}). Write one whole {{...}} on each line"
        raise refusal(path, number, cause) from error
