"""Tables as CSV, Markdown and LaTeX. In each, a model's or a user's text stays text."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from repro.files.spreadsheet import guarded
from repro.report.sheets import Sheet
from repro.report.words import one_line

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


def as_markdown(sheet: Sheet, marks: Sequence[str]) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    width = len(sheet.header)
    rows = [
        line([f"**{markdown(row[0])}**", *[""] * (width - 1)] if len(row) == 1 else map(markdown, row))
        for row in sheet.rows
    ]
    sides = line("---:" if right else ":---" for right in flush_right(sheet))
    table = "\n".join([line(map(markdown, sheet.header)), sides, *rows])
    notes = map(markdown, [*mark_line(marks), *sheet.notes])
    return "\n\n".join([f"**{markdown(sheet.title)}**", table, *notes]) + "\n"


def markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text).strip())


def as_latex(sheet: Sheet, marks: Sequence[str]) -> str:
    columns = ["r" if right else "l" for right in flush_right(sheet)]
    if sheet.prose:
        columns[-1] = r"p{0.35\linewidth}"
    rows = [
        rf"\multicolumn{{{len(columns)}}}{{l}}{{\textit{{{latex(row[0])}}}}} \\"
        if len(row) == 1
        else " & ".join(map(latex, row)) + r" \\"
        for row in sheet.rows
    ]
    caption = " ".join([sheet.title.rstrip(".") + ".", *mark_line(marks)])
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table*}",
        r"\centering\scriptsize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{latex(caption)}}}",
        rf"\begin{{tabular}}{{{''.join(columns)}}}",
        r"\toprule",
        " & ".join(map(latex, sheet.header)) + r" \\",
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
        rf"\par\smallskip\raggedright{{}}{latex(' '.join(sheet.notes))}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def latex(text: str) -> str:
    """A character that pdfLaTeX would stop at is written as its code point."""
    plain = one_line(text)
    if _NUMBER.fullmatch(plain):
        plain = plain.replace("-", "−")
    return "".join(_LATEX.get(c, c if c.isascii() else f"(U+{ord(c):04X})") for c in plain)


def flush_right(sheet: Sheet) -> list[bool]:
    return [sheet.labels <= at < len(sheet.header) - sheet.prose for at in range(len(sheet.header))]
