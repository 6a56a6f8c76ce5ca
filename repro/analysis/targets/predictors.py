"""Past the paper: difficulty against confidence, paired, within data sets and problem by problem.

Table 1 pools data sets, so a model that only tells AIME from ARC would already score well in it.
"""

from collections.abc import Callable

from repro.analysis.claim_measures import advantage
from repro.analysis.compare import shown
from repro.analysis.correlations import EASE, mean_over_problems, over_cells
from repro.analysis.grid import Grid
from repro.analysis.labels import PROBE_LABELS, label
from repro.analysis.layout import nothing
from repro.analysis.measure import Measure
from repro.analysis.registry import analysis
from repro.analysis.results import Row, Table, TargetResult
from repro.analysis.targets.performance import rated_and_graded
from repro.protocol.targets import SOLVE, Ask, Probe, Target

_NOTE = (
    "The advantage is how much more closely difficulty follows accuracy than confidence does. Both are computed "
    "on the same resamples, so an interval above 0 is a paired test in favour of difficulty."
)


@analysis("predictors")
def predictors(grid: Grid, target: Target) -> TargetResult:
    grid = rated_and_graded(grid, "word")
    if not grid.rows:
        return nothing(target)
    grid = grid.where(grid.pooled_models)
    units: dict[str, Callable[[Grid, Probe], Measure]] = {
        "cells": lambda part, probe: over_cells(part, probe, "word", "correct")[0],
        "problems": lambda part, probe: mean_over_problems(part, Ask(probe, "word"), SOLVE),
    }
    titles = {"cells": "Rho over Table 1's cells", "problems": "Rho over problems, averaged over models"}
    return TargetResult(
        target, tuple(_table(grid, target, unit, titles[unit], rho) for unit, rho in units.items())
    )


def _table(grid: Grid, target: Target, unit: str, title: str, rho: Callable[[Grid, Probe], Measure]) -> Table:
    parts = [("pooled", "All data sets", grid.panel())]
    parts += [(f"within.{name}", label(name), grid.where(datasets=[name])) for name in grid.datasets]
    rows = []
    for effort in grid.efforts:
        for key, words, part in parts:
            pair = {probe: rho(part.where(efforts=[effort]), probe) for probe in EASE}
            measures = [*pair.items(), ("advantage", advantage(*pair.values()))]
            cells = (shown(target.name, f"{unit}.{key}.{name}.{effort}", m) for name, m in measures)
            rows.append(Row(words, tuple(cells), f"Effort: {effort}"))
    columns = (*PROBE_LABELS.values(), "Advantage")
    return Table(f"{target.name}_{unit}", title, "Data set", columns, tuple(rows), note=_NOTE)
