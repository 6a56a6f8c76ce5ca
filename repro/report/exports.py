"""The report's text files: `values.csv`, `claims.csv`, each table in three formats, each figure's data."""

from collections.abc import Iterator
from typing import Any

from repro.analysis.results import VALUE_COLUMNS, TargetResult, Value
from repro.report.formats import as_csv, as_latex, as_markdown
from repro.report.record import Report
from repro.report.sheets import Sheet, table_sheet

_VALUE_HEADER = (*VALUE_COLUMNS, "problems", "note", "marks")
_CLAIM_HEADER = ("name", "verdict", "value", "low", "high", "problems", "place", "statement", "test", "note")
QUOTES = "sentences"
"""The frame in which a target gives text to be quoted, and not data to be drawn."""


def result_files(report: Report) -> dict[str, str]:
    """Every value and every claim, each once."""
    values = {(value.target, value.key): value for result in report.results for value in result.values}
    claims = ([getattr(claim, name) for name in _CLAIM_HEADER] for claim in report.whole.claims)
    return {
        "values.csv": as_csv(_VALUE_HEADER, map(_fields, values.values()), report.marks),
        "claims.csv": as_csv(_CLAIM_HEADER, claims, report.marks),
    }


def text_files(report: Report) -> Iterator[tuple[str, str]]:
    """Each file's place in the report's folder, and its text."""
    yield from result_files(report).items()
    for result in report.results:
        for table in result.tables:
            rows = (
                [row.group, row.label, column, *_fields(cell)]
                for row in table.rows
                for column, cell in zip(table.columns, row.cells, strict=True)
                if cell
            )
            header = ("group", "row", "column", *_VALUE_HEADER)
            yield f"tables/{table.name}.csv", as_csv(header, rows, report.marks)
            yield from _typeset(table.name, table_sheet(table), report)
        for key, frame in result.frames.items():
            name = f"{result.target.name}_{key}"
            data = as_csv(list(frame.columns), frame.itertuples(index=False), report.marks)
            yield f"{'tables' if key == QUOTES else 'data'}/{name}.csv", data
        if quotes := quote_sheet(result):
            yield from _typeset(f"{result.target.name}_{QUOTES}", quotes, report)


def quote_sheet(result: TargetResult) -> Sheet | None:
    frame = result.frames.get(QUOTES)
    if frame is None or frame.empty:
        return None
    shown = frame.drop(columns="sample_id")
    header = [column.replace("_", " ").capitalize() for column in shown.columns]
    rows = [list(map(str, row)) for row in shown.itertuples(index=False)]
    return Sheet(f"{result.target.title}: example sentences", header, rows, len(header), prose=True)


def _typeset(name: str, sheet: Sheet, report: Report) -> Iterator[tuple[str, str]]:
    yield f"tables/{name}.md", as_markdown(sheet, report.marks)
    yield f"tables/{name}.tex", as_latex(sheet, report.marks)


def _fields(value: Value) -> list[Any]:
    return [*(getattr(value, name) for name in _VALUE_HEADER[:-1]), "; ".join(value.marks)]
