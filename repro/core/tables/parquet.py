"""Parquet, a few rows at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from repro.core.errors import ReproError
from repro.core.tables.shape import BLOCK_ROWS, MIB, Block, Shape, column_name, gather


def read_parquet(path: Path, shape: Shape) -> Iterator[Block]:
    try:
        with pq.ParquetFile(path, buffer_size=MIB, pre_buffer=False) as file:
            if file.metadata.num_rows > shape.max_rows:
                raise shape.too_large(path, f"{shape.max_rows:,} rows")
            headers = [header for header in file.schema_arrow.names if column_name(header) in shape.columns]
            shape.require([column_name(header) for header in headers], path)
            first = 1
            for batch in file.iter_batches(BLOCK_ROWS, columns=headers, use_threads=False):
                named = list(zip(batch.schema.names, map(_cells, batch.columns), strict=True))
                yield gather(path, range(first, first + len(batch)), named, file.schema_arrow.names)
                first += len(batch)
    except pa.ArrowException as error:
        raise ReproError(f"{path} is cut off or is not Parquet ({error}). Copy or save it again.") from error


def _cells(column: pa.Array) -> list[Any]:
    plain = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    cells: list[Any] = (plain.cast(pa.string()) if pa.types.is_boolean(plain.type) else plain).to_pylist()
    if pa.types.is_floating(plain.type):
        return [cell if cell == cell else None for cell in cells]  # NaN is how pandas leaves a cell empty
    return cells
