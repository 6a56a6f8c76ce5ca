"""Figures 2 to 4, their numeric twins, Figure A1 and Table A3: how ratings are spread, and what they agree with."""

from itertools import product

import numpy as np
import pandas as pd

from repro.analysis.arrays import MOST_PAIRED, in_order
from repro.analysis.compare import Scope, compared, expectations, shown
from repro.analysis.correlations import agreement, between_variants, mean_over_problems, over_problems
from repro.analysis.grid import Grid
from repro.analysis.means import entropy
from repro.analysis.measure import Measure, absent, tidy
from repro.analysis.registry import analysis, at_paper_efforts, nothing, prose, scale_of
from repro.analysis.results import Row, Table, TargetResult
from repro.protocol.models import label
from repro.protocol.targets import LEVELS, Ask, Scale, Target

_SCALES: tuple[Scale, ...] = ("word", "numeric")

_CHANGES = range(1 - len(LEVELS), len(LEVELS))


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
    printed = list(dict.fromkeys(key.partition(".")[0] for key in expectations(target.name).values))
    columns, note = ("Word", "Numerical"), "In bits, averaged over models and efforts."
    rows = tuple(
        Row(
            label(name),
            tuple(
                compared(
                    target.name,
                    f"{name}.{s}",
                    _entropy(panel, s, name),
                    Scope(datasets=[name], by_model=True),
                )
                for s in _SCALES
            ),
        )
        for name in in_order([*printed, *grid.datasets], printed)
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
            for name in in_order(grid.datasets, printed)
        )
        tables.append(Table(extra, f"{target.title} for other models", "Data set", columns, rows, note=note))
    return TargetResult(target, tuple(tables))


def _entropy(grid: Grid, scale: Scale, dataset: str) -> Measure:
    return entropy(grid, scale, dataset) if dataset in grid.datasets else absent(grid)


@analysis("figure3", "figure_a4")
def between_models(grid: Grid, target: Target) -> TargetResult:
    scale = scale_of(target)
    grid = grid.having(grid.known(Ask("difficulty", scale)))
    if not grid.rows:
        return nothing(target)
    if len(grid.rows) > MOST_PAIRED:
        return TargetResult(target, reason=f"It compares at most {MOST_PAIRED} pairs of model and effort.")
    level = grid.level("difficulty", scale)
    pairs, draws = between_variants(grid, scale)
    rho = np.diag([1.0 if len(set(row[row > 0])) > 1 else np.nan for row in level])
    rho[pairs[:, 0], pairs[:, 1]] = rho[pairs[:, 1], pairs[:, 0]] = draws[:, 0]
    shared = (level > 0).astype(float) @ (level > 0).T
    names = [(*one, *other) for one, other in product(grid.variants, repeat=2)]
    frame = pd.DataFrame(names, columns=["model", "effort", "other_model", "other_effort"])
    frames = {"pairs": frame.assign(problems=shared.ravel().astype(int), value=rho.ravel())}
    if scale != "word":
        return TargetResult(target, frames=frames)
    quantiles = {"Median rho": ("median", 0.5), "Rho that 90% of the pairs exceed": ("p10", 0.1)}
    values = {
        words: compared(
            target.name, key, agreement(at_paper_efforts(grid.panel()), scale, quantile), Scope(by_model=True)
        )
        for words, (key, quantile) in quantiles.items()
    }
    note = "Over all pairs of (model, effort), without the diagonal."
    return TargetResult(target, (prose(target, values, 3, note),), frames=frames)


@analysis("figure4", "figure_a5")
def with_other_ratings(grid: Grid, target: Target) -> TargetResult:
    scale = scale_of(target)
    difficulty, confidence = Ask("difficulty", scale), Ask("confidence", scale)
    frames = {}
    for name, other in {"confidence": confidence, "after": Ask("difficulty_after", scale)}.items():
        if found := [((), rho) for rho in over_problems(grid, difficulty, other) if rho.problems]:
            frames[name] = tidy(found)
    if not frames:
        return nothing(target)
    if "after" in frames:
        frames["changes"] = _changes(grid, scale)
    if scale != "word":
        return TargetResult(target, frames=frames)
    both = at_paper_efforts(grid.having(grid.known(difficulty) & grid.known(confidence)).panel())
    mean = compared(target.name, "confidence.mean", mean_over_problems(both, difficulty, confidence), Scope())
    return TargetResult(
        target, (prose(target, {"Mean rho of difficulty with confidence": mean}, 2),), frames=frames
    )


def _changes(grid: Grid, scale: Scale) -> pd.DataFrame:
    rows = []
    levels = grid.level("difficulty", scale), grid.level("difficulty_after", scale)
    for variant, before, after in zip(grid.variants, *levels, strict=True):
        counts = np.bincount(
            (after - before)[(before > 0) & (after > 0)] - _CHANGES[0], minlength=len(_CHANGES)
        )
        if counts.any():
            rows += [(*variant, *row) for row in zip(_CHANGES, counts, counts / counts.sum(), strict=True)]
    return pd.DataFrame(rows, columns=["model", "effort", "change", "count", "share"])


@analysis("figure_a1")
def with_benchmark_ratings(grid: Grid, target: Target) -> TargetResult:
    found, points = [], []
    for dataset in target.datasets or grid.datasets:
        part = grid.where(datasets=[dataset])
        rating, levels = part.problems["rating"].to_numpy(), part.level("difficulty", "word")
        for rho, level in zip(over_problems(part, Ask("difficulty", "word"), None), levels, strict=True):
            if rho.problems:
                (model, effort), rated = rho.grid.variants[0], rho.entered[0]
                found.append(([dataset], rho))
                names = {"model": model, "effort": effort, "dataset": dataset}
                points.append(pd.DataFrame({**names, "level": level[rated], "rating": rating[rated]}))
    if not found:
        reason = "No rated problem of E2H-Codeforces or E2H-ARC comes with the benchmark's own rating."
        return TargetResult(target, reason=reason)
    frames = {"agreement": tidy(found, "dataset"), "ratings": pd.concat(points, ignore_index=True)}
    return TargetResult(target, frames=frames)
