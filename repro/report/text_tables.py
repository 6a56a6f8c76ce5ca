"""Numbers, verdicts and tables as plain text, which the terminal, Markdown and LaTeX then only have to frame."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from repro.analysis.compare import WIDE
from repro.analysis.results import Claim, Row, Table, Value

MOST_LISTED = 8

MOST_IN_A_LISTING = 24
"""A table of up to this many values gets a line for each; a larger one keeps the paper's grid."""
MOST_NOTES = 5
_SENTENCE = re.compile(r"\S.*?(?:\.(?= [A-Z])|$)")
SIGNS = {"match": " =", "mismatch": " !", "inconclusive": " ?"}
CLAIM_DIGITS = 3
TOO_FEW_SAMPLES = "this run has too few samples, or too few rated levels, for any of its values."


def number(value: float, digits: int) -> str:
    return "n/a" if math.isnan(value) else f"{value:z.{digits}f}"


def interval(value: Value | Claim, digits: int) -> str:
    if math.isnan(value.low) or math.isnan(value.high):
        return ""
    return f"[{number(value.low, digits)}, {number(value.high, digits)}]"


def printed(value: float, digits: int) -> str:
    """One of the paper's numbers as it stands there, the sign of a zero included."""
    return "" if math.isnan(value) else f"{value:.{digits}f}"


def verdict(value: Value) -> str:
    """Nothing for a number that the paper doesn't give."""
    return "" if math.isnan(value.expected) else value.verdict.replace("_", " ") + star(value)


def star(value: Value) -> str:
    """Flags a match that says little, since a run with no effect at all would match too."""
    return "*" * (value.verdict == "match" and WIDE in value.marks)


def qualifiers(values: Sequence[Value]) -> list[str]:
    """The marks on some values, each once."""
    counts = Counter(mark for value in values for mark in value.marks)
    return [f"{mark} for {count}" if mark == WIDE else mark for mark, count in counts.items()]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: Sequence[str]) -> str:
    if len(items) > MOST_LISTED:
        items = [*items[: MOST_LISTED - 1], f"{len(items) - MOST_LISTED + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def one_line(text: str) -> str:
    """Without the line breaks and control characters that would let text act on a terminal or a table."""
    return "".join(c if c.isprintable() else " " for c in text)


@dataclass(frozen=True)
class TextTable:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    """A row of one cell is a heading across the table."""
    labels: int = 1
    """How many leading columns hold words, to be set flush left."""
    notes: Sequence[str] = ()
    prose: bool = False
    """The last column holds sentences, which may wrap."""


def text_table(table: Table) -> TextTable:
    judged = [value for value in table.values if not math.isnan(value.expected)]
    if judged and len(table.values) <= MOST_IN_A_LISTING:
        return TextTable(table.title, *_listing(table), labels=2, notes=table_notes(table))
    key = ["Each value has its 95% interval under it."] if any(interval(v, 0) for v in table.values) else []
    if any(value.verdict in SIGNS for value in judged):
        key.append("= match, ! mismatch, ? inconclusive; a value with no sign is not comparable.")
    return TextTable(table.title, *_grid(table), notes=[*filter(None, [" ".join(key)]), *table_notes(table)])


def table_notes(table: Table) -> list[str]:
    """The table's own note, then the commonest reasons for its verdicts. `values.csv` has every one."""
    reasons = Counter(sentence for value in table.values for sentence in _SENTENCE.findall(value.note))
    own = qualifiers([value for value in table.values if value.verdict != "not_comparable"])
    notes = [table.note, f"Verdicts are marked: {'; '.join(own)}." if own else ""]
    if any(map(star, table.values)):
        notes.append(
            "* The tolerance is wider than the effect that the paper reports, so this match says little."
        )
    for note, count in reasons.most_common(MOST_NOTES):
        notes.append(note if count == len(table.values) else f"{_which(table, note, count)}: {note}")
    return list(filter(None, notes))


def _which(table: Table, note: str, count: int) -> str:
    if count > 1:
        return f"{count} of {len(table.values)} values"
    return next(value.key for value in table.values if note in value.note)


def claims_table(claims: Sequence[Claim]) -> TextTable:
    rows = [
        (
            claim.verdict,
            claim.place or "past the paper",
            number(claim.value, CLAIM_DIGITS),
            interval(claim, CLAIM_DIGITS),
            claim.statement,
        )
        for claim in claims
    ]
    return TextTable("Claims", ("Verdict", "Place", "Value", "95% interval", "Claim"), rows, 2, prose=True)


def _headed(table: Table, lines: list[list[list[str]]]) -> list[list[str]]:
    """The lines of each of the table's rows, with a heading wherever a group starts."""
    rows, group = [], ""
    for row, own in zip(table.rows, lines, strict=True):
        rows += [[row.group]] * (row.group not in ("", group)) + own
        group = row.group
    return rows


def _listing(table: Table) -> tuple[list[str], list[list[str]]]:
    def lines(row: Row) -> list[list[str]]:
        cells = [(column, cell) for column, cell in zip(table.columns, row.cells, strict=True) if cell]
        return [
            ["" if at else row.label, column if len(table.columns) > 1 else "", *_beside(cell, table.digits)]
            for at, (column, cell) in enumerate(cells)
        ]

    header = [
        "",
        table.corner if len(table.columns) > 1 else "",
        "This run",
        "95% interval",
        "Paper",
        "Tolerance",
        "Verdict",
    ]
    return header, _headed(table, [lines(row) for row in table.rows])


def _beside(cell: Value, digits: int) -> list[str]:
    paper = (printed(cell.expected, digits), printed(cell.tolerance, digits))
    return [number(cell.value, digits), interval(cell, digits), *paper, verdict(cell)]


def _grid(table: Table) -> tuple[list[str], list[list[str]]]:
    def lines(row: Row) -> list[list[str]]:
        cells = list(zip(row.cells, map(table.digits_in, table.columns), strict=True))
        ours = [
            number(c.value, digits) + SIGNS.get(c.verdict, "") + star(c) if c else "" for c, digits in cells
        ]
        spans = [interval(c, digits) if c else "" for c, digits in cells]
        theirs = [printed(c.expected, digits) if c else "" for c, digits in cells]
        if any(theirs) and not measured(row):
            return [[f"{row.label} (paper)", *theirs]]
        below = [["", *spans], ["  paper", *theirs]]
        return [[row.label, *ours], *(line for line in below if any(line[1:]))]

    return [table.corner, *table.columns], _headed(table, [lines(row) for row in table.rows])


def prominent(table: Table) -> bool:
    """False for the same table under the authors' grading, which is a check on the side."""
    return not table.name.endswith("_authors")


def measured_part(table: Table) -> Table:
    """Without the values that the run lacks. A grid keeps the rows that show only the paper's numbers."""
    grid = len(table.values) > MOST_IN_A_LISTING and any(map(measured, table.rows))

    def kept(row: Row) -> Row:
        theirs = grid and not measured(row)
        cells = (c if c and not math.isnan(c.expected if theirs else c.value) else None for c in row.cells)
        return replace(row, cells=tuple(cells))

    return replace(table, rows=tuple(map(kept, table.rows))).without_blanks()


def measured(row: Row) -> bool:
    """False where the run lacks the row's model, so that only the paper's numbers can be shown."""
    return any(cell and not math.isnan(cell.value) for cell in row.cells)
