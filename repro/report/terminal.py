"""The report as the terminal shows it: what was asked for, beside the paper's values."""

import math
from collections.abc import Iterable, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as Frame
from rich.text import Text

from repro.analysis.results import TargetResult
from repro.report.description import differences, table_findings
from repro.report.exports import flush_right, mark_line, quotes_table
from repro.report.model_summary import CAUTIONS, opening, summary_title
from repro.report.record import Report
from repro.report.summary import SECTIONS, absences, explanation, headline, section_of
from repro.report.text_tables import (
    TOO_FEW_SAMPLES,
    TextTable,
    claims_table,
    listed,
    one_line,
    prominent,
    text_table,
)

LOG_WIDTH = 150
_STYLES = {
    **dict.fromkeys(("match", "confirmed", "reproduced"), "blue"),
    **dict.fromkeys(("mismatch", "contradicted"), "bold red"),
    **dict.fromkeys(("inconclusive", "undecided"), "yellow"),
}


def print_report(report: Report) -> None:
    """The selected targets' tables and claims, how the run differs from the paper, and the outcome."""
    console = _console()
    if report.activity:
        _print_activity(console, report, report.activity)
    else:
        if report.lead:
            _print_opening(console, report.lead)
            for table in report.lead.tables:
                _print_table(console, text_table(table), [])
        _print_results(console, report)
    console.print(f"\nThe full report: {report.folder / 'index.html'}", soft_wrap=True)
    figures = [
        report.folder / "figures" / f"{result.target.name}.pdf"
        for result in (*filter(None, [report.lead]), *report.selected)
    ]
    if drawn := [figure for figure in figures if figure.exists()]:
        console.print(f"Figures: {drawn[0] if len(drawn) == 1 else drawn[0].parent}", soft_wrap=True)


def print_tables(warnings: Sequence[str], layouts: Iterable[TextTable]) -> None:
    console = _console()
    _lines(console, warnings, "yellow")
    for layout in layouts:
        _print_table(console, layout, [])


def _print_activity(console: Console, report: Report, activity: TextTable) -> None:
    """A smoke run's results mean nothing, so they are left to the page."""
    _print_table(console, activity, [])
    computed = [result.target.title for result in report.selected if not result.reason]
    _lines(console, [f"The report has {listed(computed)}."] if computed else [])
    _lines(
        console,
        (f"Not computed: {listed(titles)}. {why}" for why, titles in absences(report.selected).items()),
    )
    _lines(console, [""])
    _print_headline(console, report)


def _print_opening(console: Console, lead: TargetResult) -> None:
    _lines(console, [summary_title(lead.models)], "bold")
    for heading, sentences in opening(lead):
        _lines(console, ["", heading], "bold yellow" if heading == CAUTIONS else "bold")
        _lines(console, (f"- {sentence}" for sentence in sentences))


def _print_results(console: Console, report: Report) -> None:
    # An imported table was made for no target, so the paper's tables are left to the page unless they are named.
    if report.lead and (not report.selected or (report.own_only and not report.asked)):
        _lines(console, ["", *report.gaps, *report.description.notices, *mark_line(report.marks)])
        return
    for result in report.selected:
        tables = (report.legible(table) for table in result.tables if prominent(table))
        for layout in filter(
            None, [*(text_table(table) for table in tables if table.rows), quotes_table(result)]
        ):
            _print_table(console, layout, mark_line(report.marks))
        if result.tables and not report.legible(result.tables[0]).rows:
            _lines(console, ["", f"{result.tables[0].title}: {TOO_FEW_SAMPLES}"])
        _lines(console, result.notes, "dim")
    if claims := [claim for claim in report.claims if not (report.own_only and math.isnan(claim.value))]:
        _print_table(console, claims_table(claims), [])
    _lines(console, ["", "How this run differs from the paper"], "bold")
    _lines(console, (f"- {sentence}" for sentence in [*report.gaps, *differences(report.description)]))
    print_outcome(report)


def print_outcome(report: Report) -> None:
    console = _console()
    if check := report.description.table_check:
        _lines(console, ["", "Against the table that the kit ships"], "bold")
        _lines(console, table_findings(check))
    for key, title in SECTIONS.items():
        if results := [result for result in report.selected if section_of(result) == key]:
            _lines(console, ["", title], "bold")
            lines = [f"- {r.target.title}: {explanation(r)}" for r in results if not r.reason]
            lines += [f"- {', '.join(titles)}: {reason}" for reason, titles in absences(results).items()]
            _lines(console, lines)
    _lines(console, ["", *mark_line(report.marks)])
    _print_headline(console, report)


def _print_headline(console: Console, report: Report) -> None:
    top = headline(report)
    _lines(console, [f"{top.title}."], "bold" if top.commands else f"bold {_STYLES[report.outcome]}")
    _lines(console, [top.text, *(f"- {point}" for point in top.points)])
    for command, needs in top.commands:
        console.print(f"  {command:<40}  # {needs}", soft_wrap=True)


def _console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = LOG_WIDTH
    return console


def _lines(console: Console, lines: Iterable[str], style: str = "") -> None:
    for line in lines:
        console.print(one_line(line), style=style, soft_wrap=not console.is_terminal)


def _print_table(console: Console, layout: TextTable, marks: Sequence[str]) -> None:
    _lines(console, ["", layout.title], "bold")
    right = flush_right(layout)
    for columns in _column_groups(layout, console.width):
        frame = Frame(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, int(console.width > 90))
        )
        for at in columns:
            frame.add_column(
                Text(one_line(layout.header[at])), justify="right" if right[at] else "left", overflow="fold"
            )
        for row in layout.rows:
            if len(row) == 1:
                frame.add_row(Text(one_line(row[0]), "italic"))
            else:
                frame.add_row(
                    *(Text(one_line(row[at]), _STYLES.get(row[at].rstrip("*"), "")) for at in columns)
                )
        console.print(frame)
    _lines(console, [*layout.notes, *marks], "dim")


def _column_groups(layout: TextTable, room: int) -> list[list[int]]:
    """A grid too wide for the terminal goes on below, so that no number is folded or cut short."""
    rows = [layout.header, *(row for row in layout.rows if len(row) > 1)]
    widths = [max(map(cell_len, column)) + 2 for column in zip(*rows, strict=True)]
    groups = [[0]]
    for at in range(1, len(widths)):
        full = sum(widths[column] for column in groups[-1]) + widths[at] - 2 > room
        if full and layout.labels == 1 and len(groups[-1]) > 1:
            groups.append([0])
        groups[-1].append(at)
    return groups
