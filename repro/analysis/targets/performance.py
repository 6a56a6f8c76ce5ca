"""Tables 1 and A4: how pass@1 follows perceived difficulty and confidence."""

from dataclasses import replace

import numpy as np

from repro.analysis.arrays import Grading
from repro.analysis.compare import Scope, compared, shown, unjudged
from repro.analysis.correlations import EASE, over_cells
from repro.analysis.grid import Grid
from repro.analysis.labels import PROBE_LABELS, label
from repro.analysis.layout import AUTHORS_NOTE, all_efforts, at_paper_efforts, nothing, scale_of
from repro.analysis.measure import Measure, absent
from repro.analysis.registry import analysis
from repro.analysis.results import Row, Table, TargetResult, Value
from repro.protocol.targets import Ask, Probe, Scale, Target
from repro.protocol.variant import OPEN_MODELS, PAPER_MODELS


def rated_and_graded(grid: Grid, *scales: Scale) -> Grid:
    rated = np.logical_or.reduce([grid.known(Ask(probe, scale)) for probe in EASE for scale in scales])
    return grid.having(rated & ~np.isnan(grid.accuracy()))


@analysis("table1", "table_a4")
def correlations_with_accuracy(grid: Grid, target: Target) -> TargetResult:
    grid = rated_and_graded(grid, scale_of(target))
    if not grid.rows:
        return nothing(target)
    panel, others = grid.panel(), grid.split()[1]
    tables = [_table(panel, target, "correct")]
    if not np.isnan(panel.accuracy(0, "correct_authors")).all():
        beside = _table(panel, target, "correct_authors")
        tables.append(
            unjudged(beside, f"{target.name}_authors", f"{target.title}, authors' grading", AUTHORS_NOTE)
        )
    if others.rows and len(grid.models) > 1:
        tables.append(_other_models(others, target))
    return TargetResult(target, tuple(tables))


def _table(grid: Grid, target: Target, grading: Grading) -> Table:
    efforts = all_efforts(grid)

    def cell(probe: Probe, effort: str) -> Value:
        rho, _ = over_cells(grid.where(efforts=[effort]), probe, scale_of(target), grading)
        return compared(target.name, f"{probe}.{effort}", rho, Scope(efforts=[effort]))

    rows = tuple(Row(PROBE_LABELS[probe], tuple(cell(probe, e) for e in efforts)) for probe in EASE)
    note = (
        f"Spearman's rho over (data set, model, level) cells, from {', '.join(map(label, grid.models))}. "
        "The tolerances are wider than the gap between the rows, so that gap is tested as a claim."
    )
    return Table(target.name, target.title, "Effort", tuple(efforts), rows, note=note)


def _other_models(grid: Grid, target: Target) -> Table:
    name = f"{target.name}_others"

    def cell(model: str, probe: Probe, effort: str) -> Value | None:
        rho, _ = over_cells(grid.where([model], [effort]), probe, scale_of(target), "correct")
        return shown(name, f"{model}.{probe}.{effort}", rho) if rho.problems else None

    def heading(model: str) -> str:
        stands_for = grid.evidence.substitutes.get(model)
        return f"{model}, a substitute for {label(stands_for)}" if stands_for else label(model)

    rows = tuple(
        Row(PROBE_LABELS[probe], tuple(cell(model, probe, e) for e in grid.efforts), heading(model))
        for model in grid.models
        for probe in EASE
    )
    note = "Each model alone. Its cells do not differ in ability, so rho runs higher than when models are pooled."
    return Table(name, f"{target.title} for other models", "Effort", tuple(grid.efforts), rows, note=note)


@analysis("cells")
def cell_counts(grid: Grid, target: Target) -> TargetResult:
    """The captions' "78 to 93" and "75 to 100" data points."""
    rows = []
    scales: dict[str, Scale] = {"Table 1": "word", "Table A4": "numeric"}
    for title, scale in scales.items():
        panel = at_paper_efforts(rated_and_graded(grid, scale).panel())
        cells = [
            compared(target.name, f"{scale}.{end}", count, Scope())
            for end, count in _ends(panel, scale).items()
        ]
        rows.append(Row(title, tuple(cells)))
    note = "With the four open models but not all six, counts are scaled up to six models."
    table = Table(target.name, target.title, "Cells", ("Fewest", "Most"), tuple(rows), digits=0, note=note)
    return (
        TargetResult(target, (table,)) if any(value.problems for value in table.values) else nothing(target)
    )


def _ends(grid: Grid, scale: Scale) -> dict[str, Measure]:
    efforts = grid.efforts
    counts = [
        over_cells(grid.where(efforts=[e]), probe, scale, "correct")[1] for probe in EASE for e in efforts
    ]
    draws = np.array([count.draws for count in counts if count.problems])
    both = np.logical_and.reduce([grid.known(Ask(probe, scale)) for probe in EASE]) & ~np.isnan(
        grid.accuracy()
    )
    whole = replace(absent(grid), counted={Ask(probe, scale): both for probe in EASE}, shrinks=True)
    if not both.any() or not len(draws):
        return {"fewest": whole, "most": whole}
    if set(OPEN_MODELS) <= set(grid.paper_models):
        draws = draws * len(PAPER_MODELS) / len(grid.models)
    return {
        "fewest": replace(whole, draws=draws.min(axis=0)),
        "most": replace(whole, draws=draws.max(axis=0)),
    }
