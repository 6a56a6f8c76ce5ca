"""Figures A2 and A7: how the distribution of perceived difficulty moves with each epoch of fine-tuning."""

from dataclasses import replace
from math import nan

import pandas as pd

from repro.analysis.compare import judged, no_verdicts, shown
from repro.analysis.epochs import Course, courses
from repro.analysis.expected import expectations
from repro.analysis.grid import Grid
from repro.analysis.labels import DIFFICULTY_LABELS, label
from repro.analysis.measure import Measure
from repro.analysis.registry import analysis
from repro.analysis.results import Row, Table, TargetResult, Value
from repro.analysis.tuning_claim import takeaway
from repro.protocol.targets import LEVELS, Target
from repro.protocol.tuning import ALTERED, PAPER_DATASETS, PAPER_PROBLEMS

OTHER_DATA = "other AIME solutions"
IMPORTED = "The table doesn't say what its models were trained on. The paper's AIME solutions are not public."


@analysis("figure_a2", "figure_a7")
def finetuning(grid: Grid, target: Target) -> TargetResult:
    (ask,) = target.asks
    found = [course for course in courses(grid, ask) if course.rated.any()]
    if not found:
        return TargetResult(target, reason="No problem has been rated at every epoch yet.")
    names = DIFFICULTY_LABELS if ask.scale == "word" else tuple(map(str, LEVELS))
    spread = f"{target.name}_levels"
    rows = tuple(row for course in found for row in _rows(spread, course))
    tables = [Table(spread, "Problems at each perceived level (%)", "Epoch", names, rows, digits=1)]
    if ask.scale == "word":  # the paper gives no number for the numeric scale
        numbers = tuple(_number(target.name, key, found) for key in expectations(target.name).values)
        tables.insert(0, Table(target.name, "The numbers in Appendix C.1", "", ("Value",), numbers, digits=1))
    notes = [note for course in found for note in course.account.get("notes", [IMPORTED])]
    notes += [_losses(course) for course in found if course.account]
    frames = {"levels": _frame(found)}
    return TargetResult(target, tuple(tables), (takeaway(found),), frames, notes=tuple(dict.fromkeys(notes)))


def _rows(table: str, course: Course) -> list[Row]:
    def row(title: str, epoch: int | None) -> Row:
        key = f"{course.base}.{'change' if epoch is None else f'epoch{epoch}'}"
        measures = (course.change(level) if epoch is None else course.share(epoch, level) for level in LEVELS)
        values = (shown(table, f"{key}.{level}", each) for level, each in zip(LEVELS, measures, strict=True))
        return Row(title, tuple(values), course.name)

    return [*(row(str(epoch or "Base"), epoch) for epoch in course.rows), row("Change", None)]


def _number(target: str, key: str, found: list[Course]) -> Row:
    """Keys are `MODEL.last.LEVEL` for a share after the last epoch, and `MODEL.change.LEVEL`."""
    base, kind, digit = key.rsplit(".", 2)
    level, paper = int(digit), expectations(target).values[key]
    value = Value(target, key, nan, note=f"The run has no ratings by {label(base)} under fine-tuning.")
    if course := next((each for each in found if each.base.removesuffix(ALTERED) == base), None):
        measure = course.change(level) if kind == "change" else course.share(course.last, level)
        obstacle = _obstacle(course)
        value = shown(target, key, measure, obstacle) if obstacle else _judged(target, key, measure, course)
    what = "change in points" if kind == "change" else "% after the last epoch"
    bound = f", at most {paper.span:g} either way" if not paper.value else ""
    cell = replace(value, expected=paper.value, tolerance=paper.tolerance)
    return Row(f"{DIFFICULTY_LABELS[level - 1].capitalize()}: {what}{bound}", (cell,), label(base))


def _judged(target: str, key: str, measure: Measure, course: Course) -> Value:
    share, tolerance = min(1.0, measure.problems / PAPER_PROBLEMS), expectations(target).values[key].tolerance
    value = judged(target, key, measure, share, tolerance, [OTHER_DATA])
    if value.verdict == "mismatch" and (unsolved := course.account.get("unsolved")):
        note = f"{value.note} But {unsolved} AIME problems had no solution to train on, and in the paper all had."
        return replace(value, verdict="inconclusive", note=note)
    return value


def _obstacle(course: Course) -> str:
    evidence = course.grid.evidence
    if reason := no_verdicts(evidence):
        return reason
    if course.base.endswith(ALTERED) or not evidence.paper_protocol:
        return "The run's training or its trial counts are not the paper's."
    datasets = set(course.grid.problems["dataset"][course.rated])
    if datasets != set(PAPER_DATASETS) or not datasets <= evidence.paper_datasets:
        return "The problems are not those of Appendix C."
    return ""


def _losses(course: Course) -> str:
    losses = ", ".join(f"{loss:.3f}" for loss in course.account["losses"])
    return f"Mean training loss of {course.name}, epoch by epoch: {losses}."


def _frame(found: list[Course]) -> pd.DataFrame:
    rows = [
        (
            course.base,
            course.name,
            epoch,
            level,
            int(course.rated.sum()),
            course.share(epoch, level).draws[0] / 100,
        )
        for course in found
        for epoch in course.rows
        for level in LEVELS
    ]
    return pd.DataFrame(rows, columns=["model", "name", "epoch", "level", "problems", "share"])
