"""Tables 2 and A1, and accuracy and tokens by cue where there are no ratings."""

import numpy as np

from repro.analysis.arrays import Grading, in_order
from repro.analysis.compare import Scope, compared, shown, unjudged
from repro.analysis.grid import Grid
from repro.analysis.labels import DIFFICULTY_LABELS, label
from repro.analysis.layout import AUTHORS_NOTE, nothing, scale_of
from repro.analysis.means import GAPS, Outcome, by_each_gap, under_cue
from repro.analysis.measure import Measure, absent, tidy
from repro.analysis.registry import analysis
from repro.analysis.results import Row, Table, TargetResult
from repro.protocol.targets import LEVELS, Target
from repro.protocol.variant import EFFORTS, PAPER_MODELS

_CUES = (0, *LEVELS)


@analysis("table2", "table_a1")
def accuracy_by_gap(grid: Grid, target: Target) -> TargetResult:
    own, beside = (_gap_table(grid, target, grading) for grading in ("correct", "correct_authors"))
    if own is None:
        return nothing(target)
    name, title = f"{target.name}_authors", f"{target.title}, authors' grading"
    return TargetResult(target, (own, unjudged(beside, name, title, AUTHORS_NOTE)) if beside else (own,))


def _gap_table(grid: Grid, target: Target, grading: Grading) -> Table | None:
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
    kinds: dict[str, tuple[Outcome, str, int]] = {
        "accuracy": ("correct", "Pass@1 by cue, in percent", 1),
        "accuracy_authors": ("correct_authors", "Pass@1 by cue, authors' grading", 1),
        "tokens": ("tokens", "Thinking and answer tokens by cue", 0),
    }
    tables, frames = [], {}
    for kind, (outcome, title, digits) in kinds.items():
        rows = zip(
            grid.variants, zip(*(under_cue(grid, cue, outcome) for cue in _CUES), strict=True), strict=True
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
        note = AUTHORS_NOTE if outcome == "correct_authors" else ""
        tables.append(
            Table(f"{target.name}_{kind}", title, "Cue", ("none", *DIFFICULTY_LABELS), laid_out, digits, note)
        )
    return TargetResult(target, tuple(tables), frames=frames)
