"""The rank correlations that tables, figures and claims share."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from math import sqrt

import numpy as np

from repro.analysis.arrays import Floats, Grading, Ints, ratio
from repro.analysis.grid import Grid, remembered
from repro.analysis.measure import CORRELATION, Measure, absent, averaged, mean_of
from repro.analysis.ranks import rho_of_columns, rho_over_problems
from repro.analysis.resampling import stretched
from repro.protocol.targets import LEVELS, SOLVE, Ask, Probe, Scale

EASE: Mapping[Probe, int] = {"difficulty": -1, "confidence": 1}
"""The sign that makes each probe's correlation with accuracy positive when the model is right about itself."""
SMALL_CELLS = 1.3
"""Resampling can't vary a cell of one problem, or fill an empty one. `benchmarks.calibration` checks this allowance."""


@remembered
def over_cells(grid: Grid, probe: Probe, scale: Scale, grading: Grading) -> tuple[Measure, Measure]:
    """Table 1's rho over the non-empty (data set, model, level) cells, and how many of them there are."""
    level, accuracy = grid.level(probe, scale), grid.accuracy(0, grading)
    both = (level > 0) & ~np.isnan(accuracy)
    group = np.arange(len(level))[:, None] * len(grid.datasets) + grid.dataset_of
    cells = np.full(level.shape, -1)
    codes, cells[both] = np.unique((group * len(LEVELS) + level - 1)[both], return_inverse=True)
    sizes = grid.resampling.sums(cells, len(codes))
    means = ratio(grid.resampling.sums(cells, len(codes), accuracy), sizes)
    counted = {Ask(probe, scale): both, SOLVE: both}
    rho = stretched(rho_of_columns(codes % len(LEVELS) + 1, means), SMALL_CELLS)
    return (
        Measure(grid, rho, counted, bounds=CORRELATION, shrinks=True),
        Measure(grid, (sizes > 0).sum(axis=0).astype(float), counted, bounds=(0, np.inf), shrinks=True),
    )


@remembered
def over_problems(grid: Grid, rated: Ask, other: Ask | None) -> list[Measure]:
    """Each variant's rho between its levels and other levels, pass@1, or (None) the benchmark's ratings."""
    level = grid.level(rated.probe, rated.scale)
    if other is None:
        values = np.broadcast_to(grid.problems["rating"].to_numpy(), level.shape)
    else:
        values = grid.accuracy() if other == SOLVE else _or_nan(grid.level(other.probe, other.scale))
    both = (level > 0) & ~np.isnan(values)
    return [
        Measure(
            grid.single(place),
            draws,
            {ask: both[place : place + 1] for ask in (rated, other) if ask},
            bounds=CORRELATION,
            # What chance alone gives to a rank correlation near zero.
            least_noise=(1 - draws[0] ** 2) / sqrt(max(1, both[place].sum() - 1)),
        )
        for place, draws in enumerate(rho_over_problems(grid.resampling, level, values))
    ]


def mean_over_problems(grid: Grid, rated: Ask, other: Ask | None) -> Measure:
    return averaged(grid, over_problems(grid, rated, other))


def mean_within_datasets(grid: Grid, rated: Ask, other: Ask) -> Measure:
    """The mean of each data set's mean rho, so that differences between data sets add nothing."""
    whole = mean_over_problems(grid, rated, other)
    parts = [mean_over_problems(grid.where(datasets=[name]), rated, other) for name in grid.datasets]
    draws = [part.draws for part in parts if not np.isnan(part.draws[0])]
    return replace(whole, draws=mean_of(np.array(draws))) if draws else absent(grid)


@remembered
def between_variants(grid: Grid, scale: Scale) -> tuple[Ints, Floats]:
    """Each pair of variants, as places in the grid, and the draws of the rho between their levels."""
    level = grid.level("difficulty", scale)
    pairs = np.array(list(combinations(range(len(level)), 2)), int).reshape(-1, 2)
    draws = [
        rho_over_problems(grid.resampling, np.broadcast_to(row, later.shape), _or_nan(later))
        for row, later in ((row, level[place + 1 :]) for place, row in enumerate(level))
    ]
    return pairs, np.vstack(draws)


def agreement(grid: Grid, scale: Scale, quantile: float, same_model: bool = True) -> Measure:
    """A quantile of the pairs' rho. `same_model` keeps the pairs that differ only in effort."""
    rated = grid.level("difficulty", scale) > 0
    if len(rated) < 2:
        return absent(grid)
    pairs, draws = between_variants(grid, scale)
    models = np.array([model for model, _ in grid.variants])[pairs]
    draws = draws[~np.isnan(draws[:, 0]) & (same_model | (models[:, 0] != models[:, 1]))]
    counted = {Ask("difficulty", scale): rated}
    if not len(draws):
        return replace(absent(grid), counted=counted)
    # A pair that is undefined in one resample keeps the value that it has in the run.
    summary = np.quantile(np.where(np.isnan(draws), draws[:, :1], draws), quantile, axis=0)
    return Measure(grid, summary, counted, bounds=CORRELATION, shrinks=True)


def _or_nan(level: np.ndarray) -> Floats:
    return np.where(level > 0, level, np.nan)
