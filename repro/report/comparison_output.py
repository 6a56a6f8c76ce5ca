"""A comparison of runs as terminal tables, as JSON and as a file."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from repro.analysis.own.pairing import IN_PERCENT, MEASURES
from repro.analysis.targets.model_report import ALL
from repro.core.tables.cells import guarded
from repro.core.tables.reading import format_of
from repro.core.tables.writing import write_table
from repro.protocol.models import label
from repro.report.comparing import Comparison
from repro.report.text_tables import TextTable, interval, number

_DIGITS = {"rating": 2, "auroc": 2, "typical_tokens": 0, "mean_tokens": 0}
_HEADER = ("Measure", "Problems", "Baseline", "Other", "Difference", "95% interval", "The other's is")
_NOTE = (
    "Differences are paired by problem, and those in tokens are in percent. Of intervals on differences that are "
    "really zero, about one in twenty still says higher or lower."
)


def comparison_tables(comparison: Comparison) -> Iterator[TextTable]:
    """One for each pair of models."""
    for (baseline, other), pair in comparison.table.groupby(["baseline", "other"], sort=False):
        rows = []
        for (dataset, effort), part in pair.groupby(["dataset", "effort"], sort=False):
            rows.append([f"{'All data sets' if dataset == ALL else label(str(dataset))}, effort {effort}"])
            rows += map(_cells, part.itertuples())
        yield TextTable(f"{other}, against the baseline {baseline}", _HEADER, rows, notes=[_NOTE])


def _cells(row: Any) -> list[str]:
    digits = _DIGITS.get(row.measure, 1)
    return [
        MEASURES[row.measure],
        f"{row.problems:,}",
        number(row.baseline_value, digits),
        number(row.other_value, digits),
        f"{row.difference:+z.{digits or 1}f}{'%' * (row.measure in IN_PERCENT)}",
        interval(row, digits or 1),
        "higher" if row.low > 0 else "lower" if row.high < 0 else "not told apart",
    ]


def comparison_json(comparison: Comparison) -> str:
    differences = json.loads(comparison.table.to_json(orient="records"))
    return json.dumps({"warnings": comparison.warnings, "differences": differences}, indent=2)


def write_comparison(comparison: Comparison, path: Path) -> None:
    """Each row carries the warnings, so that they survive sorting and pasting."""
    table = comparison.table.assign(warnings=" ".join(comparison.warnings))
    if format_of(path) == "csv":
        table = table.map(lambda cell: guarded(cell) if isinstance(cell, str) else cell)
    batch = pa.RecordBatch.from_pandas(table, preserve_index=False)
    write_table(path, batch.schema, [batch])
