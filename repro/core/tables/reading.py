"""The one way in for every table: by blocks of columns where speed matters, else row by row."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from repro.core.errors import ReproError
from repro.core.tables.cells import CellError, is_empty
from repro.core.tables.faults import Refuse, RowError, refuse_at_once
from repro.core.tables.shape import GIB, Block, Shape
from repro.core.tables.text import read_delimited, read_jsonl

type Format = Literal["csv", "jsonl", "parquet"]

_TEXT_FORMATS: dict[str, Format] = {
    ".csv": "csv", ".tsv": "csv", ".txt": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl",
}  # fmt: skip


@dataclass(frozen=True)
class Row:
    path: Path
    number: int
    cells: dict[str, Any]
    separator: str = ""
    """That of a CSV file."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """What messages call a cell, where that is not its key."""

    def get[Value](self, column: str, read: Callable[[Any], Value]) -> Value | None:
        """The cell as `read` understands it, or None where it is empty."""
        cell = self.cells.get(column)
        try:
            return None if is_empty(cell) else read(cell)
        except CellError as error:
            raise self.refusal(f"{self.headers.get(column, column)} {error}") from error

    def need[Value](self, column: str, read: Callable[[Any], Value]) -> Value:
        value = self.get(column, read)
        if value is None:
            raise self.refusal(
                f"{self.headers.get(column, column)} is missing. Fill it in, or remove the row"
            )
        return value

    def refusal(self, cause: str) -> RowError:
        return RowError(self.path, self.number, cause)


def format_of(path: Path) -> Format:
    name = path.name.lower()
    if name.endswith(".parquet"):
        return "parquet"
    if found := _TEXT_FORMATS.get(Path(name.removesuffix(".gz")).suffix):
        return found
    raise ReproError(
        f"The name {path} doesn't tell its format. Use .csv, .tsv or .jsonl, any of them with .gz, or "
        ".parquet. Save a spreadsheet as 'CSV UTF-8'."
    )


def read_blocks(path: Path, shape: Shape, refuse: Refuse = refuse_at_once) -> Iterator[Block]:
    """Memory stays flat however long the file is. A file without rows is refused."""
    rows = 0
    try:
        if path.stat().st_size > shape.max_bytes:
            raise shape.too_large(path, f"{shape.max_bytes // GIB} GiB")
        for block in _blocks(path, shape, refuse):
            rows += len(block.numbers)
            if rows > shape.max_rows:
                raise shape.too_large(path, f"{shape.max_rows:,} rows")
            yield block
    except OSError as error:
        raise ReproError(f"Can't read {path}: {error.strerror or error}. Name {shape.name}.") from error
    if not rows:
        raise ReproError(f"{path} has no rows. Name {shape.name} that has some.")


def read_rows(path: Path, shape: Shape, refuse: Refuse = refuse_at_once) -> Iterator[Row]:
    for block in read_blocks(path, shape, refuse):
        yield from rows_of(block)


def rows_of(block: Block) -> Iterator[Row]:
    for at, number in enumerate(block.numbers):
        yield Row(
            block.path, number, {name: cells[at] for name, cells in block.columns.items()}, block.separator
        )


def _blocks(path: Path, shape: Shape, refuse: Refuse) -> Iterator[Block]:
    # A pipe such as /dev/stdin has no suffix to go by.
    found = format_of(path) if path.suffix else "jsonl"
    if found == "parquet":
        from repro.core.tables.parquet import read_parquet  # pyarrow is slow to import

        return read_parquet(path, shape)
    return (read_delimited if found == "csv" else read_jsonl)(path, shape, refuse)
