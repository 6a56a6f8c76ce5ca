"""Figures 2 and A3, and Table A3: how perceived difficulty is distributed."""

import numpy as np
import pandas as pd

from repro.analysis.arrays import in_order
from repro.analysis.compare import Scope, compared, shown
from repro.analysis.grid import Grid
from repro.analysis.labels import label
from repro.analysis.layout import at_paper_efforts, scale_of
from repro.analysis.means import entropy
from repro.analysis.measure import Measure, absent
from repro.analysis.registry import analysis
from repro.analysis.results import Row, Table, TargetResult
from repro.protocol.targets import LEVELS, Ask, Scale, Target

_PRINTED = ("aime", "e2h-arc", "e2h-codeforces", "coordination")
_SCALES: tuple[Scale, ...] = ("word", "numeric")


@analysis("figure2", "figure_a3")
def distributions(grid: Grid, target: Target) -> TargetResult:
    rows = []
    for variant, levels in zip(grid.variants, grid.level("difficulty", scale_of(target)), strict=True):
        for place, dataset in enumerate(grid.datasets):
            counts = np.bincount(levels[grid.dataset_of == place], minlength=1 + len(LEVELS))[1:]
            if counts.any():
                rows += [
                    (*variant, dataset, *row)
                    for row in zip(LEVELS, counts, counts / counts.sum(), strict=True)
                ]
    frame = pd.DataFrame(rows, columns=["model", "effort", "dataset", "level", "count", "share"])
    return TargetResult(target, frames={"levels": frame})


@analysis("table_a3")
def entropies(grid: Grid, target: Target) -> TargetResult:
    rated = grid.having(grid.known(Ask("difficulty", "word")) | grid.known(Ask("difficulty", "numeric")))
    panel, others = at_paper_efforts(rated.where(rated.pooled_models)), rated.split()[1]
    columns, note = ("Word", "Numerical"), "In bits, averaged over models and efforts."
    rows = tuple(
        Row(
            label(name),
            tuple(
                compared(target.name, f"{name}.{s}", _entropy(panel, s, name), Scope(datasets=[name]))
                for s in _SCALES
            ),
        )
        for name in in_order([*_PRINTED, *grid.datasets], _PRINTED)
    )
    tables = [Table(target.name, target.title, "Data set", columns, rows, note=note)]
    if others.rows and rated.paper_models:
        extra = f"{target.name}_others"
        rows = tuple(
            Row(
                label(name),
                tuple(
                    shown(extra, f"{model}.{name}.{s}", _entropy(others.where([model]), s, name))
                    for s in _SCALES
                ),
                label(model),
            )
            for model in others.models
            for name in in_order(grid.datasets, _PRINTED)
        )
        tables.append(Table(extra, f"{target.title} for other models", "Data set", columns, rows, note=note))
    return TargetResult(target, tuple(tables))


def _entropy(grid: Grid, scale: Scale, dataset: str) -> Measure:
    return entropy(grid, scale, dataset) if dataset in grid.datasets else absent(grid)
