"""Figures 3, 4 and A1 and their numeric twins: what perceived difficulty agrees with."""

from itertools import product

import numpy as np
import pandas as pd

from repro.analysis.compare import Scope, compared
from repro.analysis.correlations import agreement, between_variants, mean_over_problems, over_problems
from repro.analysis.grid import Grid
from repro.analysis.layout import at_paper_efforts, nothing, prose, scale_of
from repro.analysis.measure import tidy
from repro.analysis.registry import analysis
from repro.analysis.results import TargetResult
from repro.protocol.targets import LEVELS, Ask, Scale, Target

_CHANGES = range(1 - len(LEVELS), len(LEVELS))


@analysis("figure3", "figure_a4")
def between_models(grid: Grid, target: Target) -> TargetResult:
    scale = scale_of(target)
    grid = grid.having(grid.known(Ask("difficulty", scale)))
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
        words: compared(target.name, key, agreement(at_paper_efforts(grid.panel()), scale, quantile), Scope())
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
