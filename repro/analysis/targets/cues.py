"""Tables 2 and A1 and Figures 6 and A8: what cues do to accuracy and tokens, by their gap or by the cue alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from repro.analysis.arrays import GradeColumn, in_order
from repro.analysis.compare import Scope, compared, expectations, shown, unjudged
from repro.analysis.grid import Grid
from repro.analysis.means import GAPS, Metric, by_each_gap, by_level, under_cue
from repro.analysis.measure import Measure, absent, averaged, tidy
from repro.analysis.registry import AUTHORS_NOTE, analysis, nothing, prose, scale_of
from repro.analysis.results import Row, Table, TargetResult, Value
from repro.protocol.models import PAPER_MODELS, label
from repro.protocol.targets import DIFFICULTY_LABELS, LEVELS, Target
from repro.protocol.variant import EFFORTS

_CUES = (0, *LEVELS)


@analysis("table2", "table_a1")
def accuracy_by_gap(grid: Grid, target: Target) -> TargetResult:
    own, beside = (_gap_table(grid, target, grading) for grading in ("correct", "correct_authors"))
    if own is None:
        return nothing(target)
    name, title = f"{target.name}_authors", f"{target.title}, authors' grading"
    return TargetResult(target, (own, unjudged(beside, name, title, AUTHORS_NOTE)) if beside else (own,))


def _gap_table(grid: Grid, target: Target, grading: GradeColumn) -> Table | None:
    found: dict[tuple[str, str], list[Measure]] = {}
    for part in grid.split():
        rows = zip(part.variants, by_each_gap(part, scale_of(target), grading), strict=True)
        found |= {variant: row for variant, row in rows if row[0].measured.any()}
    if not found:
        return None
    missing = [absent(grid.where([]))] * len(GAPS)
    variants = {*found, *((model, effort) for model in PAPER_MODELS for effort in EFFORTS)}

    def row(model: str, effort: str) -> Row:
        cells = (
            compared(target.name, f"{model}.{effort}.{gap}", measure, Scope([model], [effort]))
            for gap, measure in zip(GAPS, found.get((model, effort), missing), strict=True)
        )
        return Row(label(model), tuple(cells), f"Effort: {effort}")

    note = "The change in pass@1, in points, when the cue lies this far above the perceived difficulty."
    rows_in_order = tuple(row(model, effort) for model, effort in _by_effort(variants))
    return Table(target.name, target.title, "Cue - perceived", tuple(map(str, GAPS)), rows_in_order, 1, note)


def _by_effort(variants: set[tuple[str, str]]) -> list[tuple[str, str]]:
    models, efforts = (
        in_order((m for m, _ in variants), PAPER_MODELS),
        in_order((e for _, e in variants), EFFORTS),
    )
    return [(model, effort) for effort in efforts for model in models if (model, effort) in variants]


@analysis("cues")
def by_cue(grid: Grid, target: Target) -> TargetResult:
    kinds: dict[str, tuple[Metric, str, int]] = {
        "accuracy": ("correct", "Pass@1 by cue, in percent", 1),
        "accuracy_authors": ("correct_authors", "Pass@1 by cue, authors' grading", 1),
        "tokens": ("tokens", "Thinking and answer tokens by cue", 0),
    }
    tables, frames = [], {}
    for kind, (metric, title, digits) in kinds.items():
        rows = zip(
            grid.variants, zip(*(under_cue(grid, cue, metric) for cue in _CUES), strict=True), strict=True
        )
        found = {variant: row for variant, row in rows if not np.isnan([m.draws[0] for m in row]).all()}
        if not found:
            continue
        frames[kind] = tidy(
            (([cue], m) for row in found.values() for cue, m in zip(_CUES, row, strict=True)), "cue"
        )
        laid_out = tuple(
            Row(
                label(model),
                tuple(
                    shown(target.name, f"{kind}.{model}.{effort}.{cue or 'none'}", found[model, effort][cue])
                    for cue in _CUES
                ),
                f"Effort: {effort}",
            )
            for model, effort in _by_effort(set(found))
        )
        note = AUTHORS_NOTE if metric == "correct_authors" else ""
        tables.append(
            Table(f"{target.name}_{kind}", title, "Cue", ("none", *DIFFICULTY_LABELS), laid_out, digits, note)
        )
    return TargetResult(target, tuple(tables), frames=frames)


@analysis("figure6", "figure_a8")
def tokens(grid: Grid, target: Target) -> TargetResult:
    scale = scale_of(target)
    kinds = {
        "tokens": ("level", LEVELS, by_level(grid, "difficulty", scale, "tokens")),
        "inflation": ("gap", GAPS, by_each_gap(grid, scale, "tokens")),
    }
    frames = {}
    for name, (column, keys, rows) in kinds.items():
        if found := [
            ([key], m) for row in rows for key, m in zip(keys, row, strict=True) if m.measured.any()
        ]:
            frames[name] = tidy(found, column)
    if not frames:
        return nothing(target)
    return TargetResult(
        target, (_quoted_increases(grid.split()[0], target),) if scale == "word" else (), frames=frames
    )


def _quoted_increases(grid: Grid, target: Target) -> Table:
    def at_three(key: str, models: Sequence[str], effort: str) -> Value:
        """The text's "up to" is read at gap +3, where it says the change is largest."""
        part = grid.where(models, [effort])
        each = [row[-1] for row in by_each_gap(part, "word", "tokens")]
        measure = averaged(part, each)
        if each:
            least, most = np.fmax.reduce([one.extremes for one in each])
            measure = replace(measure, draws=np.fmax.reduce([one.draws for one in each]), worst=(least, most))
        return compared(target.name, key, measure, Scope(models, [effort]))

    values = {}
    for key, paper in expectations(target.name).values.items():
        effort, names = key.split(".")[-2], ", ".join(map(label, paper.models))
        who = f"The most among {names}" if len(paper.models) > 1 else names
        values[f"{who}, {'no thinking' if effort == 'none' else f'{effort} effort'}"] = at_three(
            key, paper.models, effort
        )
    note = (
        "Extra tokens, in percent, under a cue three levels above the perceived difficulty. "
        'The paper\'s "15% to 20%" stands as 17.5, and names no budget: it is checked at both.'
    )
    return prose(target, values, 1, note)
