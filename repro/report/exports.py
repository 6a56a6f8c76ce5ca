"""The report's text files: `values.csv`, `claims.csv`, each table in three formats, and each figure's data.

In every format, a model's or a user's text stays text.
"""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from repro.analysis.results import VALUE_COLUMNS, TargetResult, Value
from repro.core.tables.cells import guarded
from repro.report.model_summary import opening, summary_title
from repro.report.record import Report
from repro.report.text_tables import TextTable, one_line, text_table

_VALUE_HEADER = (*VALUE_COLUMNS, "problems", "note", "marks")
_CLAIM_HEADER = ("name", "verdict", "value", "low", "high", "problems", "place", "statement", "test", "note")
QUOTES = "sentences"
"""The frame in which a target gives text to be quoted, and not data to be drawn."""

DECIMALS = 6
"""Enough for any table, and few enough that another machine's last bits don't show."""

_MARKDOWN = re.compile(r"[\\`*_<>|&~$#@:]|\](?=[(\[])|(?<=www)\.")
_NUMBER = re.compile(r"[-+\d\[\]., =!?*]+")
_LATEX = {
    **{char: "\\" + char for char in "&%$#_{}"},
    # After a row's closing backslashes, a bracket or a star would be read as their argument.
    **{char: "{" + char + "}" for char in "[]*`"},
    **{char: f"${char}$" for char in "<>|"},
    **{char: char for char in "àáâäçèéêëíñóôöúüßÄÉÖÜ‘’“”–—…±×"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    '"': "''",
    "−": "$-$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "ρ": r"$\rho$",
}


def result_files(report: Report) -> dict[str, str]:
    """Every value and every claim, each once."""
    values = {(value.target, value.key): value for result in report.sections for value in result.values}
    claims = ([getattr(claim, name) for name in _CLAIM_HEADER] for claim in report.whole.claims)
    return {
        "values.csv": as_csv(_VALUE_HEADER, map(_fields, values.values()), report.marks),
        "claims.csv": as_csv(_CLAIM_HEADER, claims, report.marks),
    }


def text_files(report: Report) -> Iterator[tuple[str, str]]:
    """Each file's place in the report's folder, and its text."""
    yield from result_files(report).items()
    if report.lead:
        yield "summary.md", _summary(report, report.lead)
    for result in report.sections:
        for table in result.tables:
            rows = (
                [row.group, row.label, column, *_fields(cell)]
                for row in table.rows
                for column, cell in zip(table.columns, row.cells, strict=True)
                if cell
            )
            header = ("group", "row", "column", *_VALUE_HEADER)
            yield f"tables/{table.name}.csv", as_csv(header, rows, report.marks)
            yield from _typeset(table.name, text_table(report.legible(table)), report)
        for key, frame in result.frames.items():
            name = f"{result.target.name}_{key}"
            data = as_csv(list(frame.columns), frame.itertuples(index=False), report.marks)
            yield f"{'tables' if key == QUOTES else 'data'}/{name}.csv", data
        if quotes := quotes_table(result):
            yield from _typeset(f"{result.target.name}_{QUOTES}", quotes, report)


def _summary(report: Report, lead: TargetResult) -> str:
    """The model report as one Markdown file."""
    lines = [f"# {markdown(summary_title(lead.models))}", *map(markdown, mark_line(report.marks))]
    for heading, sentences in opening(lead):
        lines += [f"## {markdown(heading)}", "\n".join(f"- {markdown(sentence)}" for sentence in sentences)]
    lines += ["## Tables", *(as_markdown(text_table(table), ()).strip() for table in lead.tables)]
    return "\n\n".join(lines) + "\n"


def quotes_table(result: TargetResult) -> TextTable | None:
    frame = result.frames.get(QUOTES)
    if frame is None or frame.empty:
        return None
    shown = frame.drop(columns="sample_id")
    header = [column.replace("_", " ").capitalize() for column in shown.columns]
    rows = [list(map(str, row)) for row in shown.itertuples(index=False)]
    return TextTable(f"{result.target.title}: example sentences", header, rows, len(header), prose=True)


def _typeset(name: str, layout: TextTable, report: Report) -> Iterator[tuple[str, str]]:
    yield f"tables/{name}.md", as_markdown(layout, report.marks)
    yield f"tables/{name}.tex", as_latex(layout, report.marks)


def _fields(value: Value) -> list[Any]:
    return [*(getattr(value, name) for name in _VALUE_HEADER[:-1]), "; ".join(value.marks)]


def as_csv(header: Sequence[str], rows: Iterable[Sequence[Any]], marks: Sequence[str]) -> str:
    """Each row ends in the run's marks, so that they survive sorting, filtering and pasting."""
    text, marked = io.StringIO(), "; ".join(marks)
    writer = csv.writer(text)
    writer.writerow(map(_csv_cell, [*header, "run_marks"]))
    writer.writerows(map(_csv_cell, [*row, marked]) for row in rows)
    return text.getvalue()


def _csv_cell(cell: Any) -> Any:
    if isinstance(cell, float):
        return "" if math.isnan(cell) else f"{cell:z.{DECIMALS}f}".rstrip("0").rstrip(".")
    return guarded(cell) if isinstance(cell, str) else cell


def mark_line(marks: Sequence[str]) -> list[str]:
    return [f"This run: {'; '.join(marks)}."] if marks else []


def as_markdown(layout: TextTable, marks: Sequence[str]) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    width = len(layout.header)
    rows = [
        line([f"**{markdown(row[0])}**", *[""] * (width - 1)] if len(row) == 1 else map(markdown, row))
        for row in layout.rows
    ]
    sides = line("---:" if right else ":---" for right in flush_right(layout))
    table = "\n".join([line(map(markdown, layout.header)), sides, *rows])
    notes = map(markdown, [*mark_line(marks), *layout.notes])
    return "\n\n".join([f"**{markdown(layout.title)}**", table, *notes]) + "\n"


def markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text).strip())


def as_latex(layout: TextTable, marks: Sequence[str]) -> str:
    columns = ["r" if right else "l" for right in flush_right(layout)]
    if layout.prose:
        columns[-1] = r"p{0.35\linewidth}"
    rows = [
        rf"\multicolumn{{{len(columns)}}}{{l}}{{\textit{{{latex(row[0])}}}}} \\"
        if len(row) == 1
        else " & ".join(map(latex, row)) + r" \\"
        for row in layout.rows
    ]
    caption = " ".join([layout.title.rstrip(".") + ".", *mark_line(marks)])
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table*}",
        r"\centering\scriptsize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{latex(caption)}}}",
        rf"\begin{{tabular}}{{{''.join(columns)}}}",
        r"\toprule",
        " & ".join(map(latex, layout.header)) + r" \\",
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
        rf"\par\smallskip\raggedright{{}}{latex(' '.join(layout.notes))}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def latex(text: str) -> str:
    """A character that pdfLaTeX would stop at is written as its code point."""
    plain = one_line(text)
    if _NUMBER.fullmatch(plain):
        plain = plain.replace("-", "−")
    return "".join(_LATEX.get(c, c if c.isascii() else f"(U+{ord(c):04X})") for c in plain)


def flush_right(layout: TextTable) -> list[bool]:
    return [layout.labels <= at < len(layout.header) - layout.prose for at in range(len(layout.header))]
