"""The rank correlations that tables, figures and claims share.

Spearman's rho is computed for every draw at once, with average ranks for ties. A constant column gives NaN.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from math import sqrt
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from repro.analysis.arrays import Floats, GradeColumn, Ints, ratio
from repro.analysis.grid import Grid, remembered
from repro.analysis.measure import CORRELATION, Measure, absent, averaged, mean_of
from repro.analysis.resampling import COLUMNS, Resampling, stretched
from repro.protocol.targets import LEVELS, SOLVE, Ask, Probe, Scale

EASE: Mapping[Probe, int] = {"difficulty": -1, "confidence": 1}
"""The sign that makes each probe's correlation with accuracy positive when the model is right about itself."""
SMALL_CELLS = 1.3
"""Resampling can't vary a cell of one problem, or fill an empty one. `benchmarks.calibration` checks this allowance."""

_CELLS_AT_ONCE = 1000


@remembered
def over_cells(grid: Grid, probe: Probe, scale: Scale, grading: GradeColumn) -> tuple[Measure, Measure]:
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


def rho_of_columns(levels: NDArray[Any], y: Floats) -> Floats:
    """Between `levels` [item] and each column of `y` [item, draw], over the items where that is not NaN."""
    present = ~np.isnan(y)
    # Means that are equal on paper can differ in the last bit, and would then not tie.
    ranks = pd.DataFrame(y.round(10)).rank().to_numpy()
    b = np.where(present, ranks - (present.sum(axis=0) + 1) / 2, 0)
    at_level = (np.array(LEVELS)[:, None] == levels).astype(float)
    a, a_squares = _midranks(at_level @ present)
    return ratio((a * (at_level @ b)).sum(axis=0), np.sqrt(a_squares * (b * b).sum(axis=0)))


def rho_over_problems(resampling: Resampling, levels: NDArray[Any], other: Floats) -> Floats:
    """Draws for each row of `levels` (0 for none) against the same row of `other` (NaN for none).

    Levels take five values, so a table of counts holds all that ranks need, and no resample is ever sorted.
    """
    present = (levels > 0) & ~np.isnan(other)
    distinct = np.unique(other[present])
    size = len(LEVELS) * len(distinct)
    rho = np.full((len(levels), COLUMNS), np.nan)
    if not size:
        return rho
    slots = (levels.astype(int) - 1) * len(distinct) + np.searchsorted(distinct, other)
    step = max(1, _CELLS_AT_ONCE // size)
    for start in range(0, len(levels), step):
        rows = slice(start, start + step)
        count = len(slots[rows])
        groups = np.where(present[rows], slots[rows] + size * np.arange(count)[:, None], -1)
        tables = resampling.sums(groups, count * size).reshape(count, len(LEVELS), len(distinct), COLUMNS)
        rho[rows] = _rho_of_tables(tables)
    return rho


def _rho_of_tables(tables: Floats) -> Floats:
    (a, a_squares), (b, b_squares) = _midranks(tables.sum(axis=2)), _midranks(tables.sum(axis=1))
    return ratio(np.einsum("vijr,vir,vjr->vr", tables, a, b), np.sqrt(a_squares * b_squares))


def _midranks(counts: Floats) -> tuple[Floats, Floats]:
    """Each value's centred rank, and the sum of their squares over all problems."""
    ranks = counts.cumsum(axis=-2) - (counts + counts.sum(axis=-2, keepdims=True)) / 2
    return ranks, (counts * ranks**2).sum(axis=-2)
