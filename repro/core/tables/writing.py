"""Writes a table in the format that its name gives, a batch at a time."""

import gzip
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import orjson
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from repro.core.files import replacing
from repro.core.tables.reading import format_of


class _Writer(Protocol):
    def write_batch(self, batch: pa.RecordBatch) -> None: ...


def write_table(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> int:
    """Returns the number of rows. Text for a CSV file must already be `guarded`."""
    rows = 0
    with replacing(path) as draft, draft.open("wb") as file, _writer(path, file, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
            rows += len(batch)
    return rows


@contextmanager
def _writer(path: Path, file: BinaryIO, schema: pa.Schema) -> Iterator[_Writer]:
    name, kind = path.name.lower(), format_of(path)
    if kind == "parquet":
        with pyarrow.parquet.ParquetWriter(file, schema, compression="zstd") as writer:
            yield writer
        return
    packed = name.endswith(".gz")
    with gzip.GzipFile(path.name, "wb", compresslevel=3, fileobj=file, mtime=0) if packed else file as sink:
        if kind == "jsonl":
            yield _JsonLines(sink)
            return
        separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
        sink.write(f"{separator.join(schema.names)}\n".encode())  # Arrow would put each name in quotes
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator)
        with pyarrow.csv.CSVWriter(sink, schema, write_options=options) as writer:
            yield writer


class _JsonLines:
    def __init__(self, sink: Any) -> None:
        self._sink = sink

    def write_batch(self, batch: pa.RecordBatch) -> None:
        self._sink.write(
            b"".join([orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in batch.to_pylist()])
        )
