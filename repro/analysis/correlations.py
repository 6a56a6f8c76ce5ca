"""The rank correlations that tables, figures and claims share.

Spearman's rho is computed for every draw at once, with average ranks for ties. A constant column gives NaN,
and so do too few points.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from math import sqrt
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from repro.analysis import extremes
from repro.analysis.arrays import Floats, GradeColumn, Ints, Range, ratio
from repro.analysis.grid import Grid, remembered
from repro.analysis.measure import CORRELATION, Measure, absent, averaged
from repro.analysis.resampling import COLUMNS, Resampling, Sums
from repro.protocol.targets import LEVELS, SOLVE, Ask, Probe, Scale

EASE: Mapping[Probe, int] = {"difficulty": -1, "confidence": 1}
"""The sign that makes each probe's correlation with accuracy positive when the model is right about itself."""

FEWEST_POINTS = 4
"""Two points always give a rho of 1 or -1, and three do so a third of the time by chance."""
_CELLS_AT_ONCE = 1000


@remembered
def over_cells(grid: Grid, probe: Probe, scale: Scale, grading: GradeColumn) -> tuple[Measure, Measure]:
    """Table 1's rho over the non-empty (data set, model, level) cells, and how many of them there are."""
    level, accuracy = grid.level(probe, scale), grid.accuracy(0, grading)
    both = (level > 0) & ~np.isnan(accuracy)
    group = np.arange(len(level))[:, None] * len(grid.datasets) + grid.dataset_of
    cells = np.full(level.shape, -1)
    codes, cells[both] = np.unique((group * len(LEVELS) + level - 1)[both], return_inverse=True)

    def rho_and_count(sums: Sums) -> Floats:
        sizes = sums(cells, len(codes), 1.0)
        means = ratio(sums(cells, len(codes), accuracy), sizes)
        return np.array([rho_of_columns(codes % len(LEVELS) + 1, means), (sizes > 0).sum(axis=0)])

    def rho_if(levels: Floats, accuracies: Floats) -> float:
        at = ~np.isnan(levels)
        found, cell = np.unique(group[at] * len(LEVELS) + levels[at].astype(int) - 1, return_inverse=True)
        means = np.bincount(cell, accuracies[at]) / np.bincount(cell)
        return float(rho_of_columns(found % len(LEVELS) + 1, means[:, None])[0])

    ranges = grid.level_range(probe, scale), grid.accuracy_range(0, grading)
    # A problem whose level is open, or which has no grade, could fill a cell of its own or leave one empty.
    loose = extremes.unsure(ranges[0]) | extremes.unsure(*ranges) & ~both
    firm = len(np.unique(cells[both & ~loose]))
    rho, count = grid.resampling.jackknifed(rho_and_count)
    counted = {Ask(probe, scale): both, SOLVE: both}
    most = len(level) * len(grid.datasets) * len(LEVELS)
    return (
        Measure(
            grid,
            rho,
            counted,
            bounds=CORRELATION,
            shrinks=True,
            worst=extremes.of_correlation(*ranges, rho_if),
        ),
        Measure(grid, count, counted, bounds=(0, most), shrinks=True, worst=(firm, firm + int(loose.sum()))),
    )


@remembered
def over_problems(grid: Grid, rated: Ask, other: Ask | None) -> list[Measure]:
    """Each variant's rho between its levels and other levels, pass@1, or (None) the benchmark's ratings."""
    level = grid.level(rated.probe, rated.scale)
    if other is None:
        values = np.broadcast_to(grid.problems["rating"].to_numpy(), level.shape)
        partner = Range(values, values)
    elif other == SOLVE:
        values, partner = grid.accuracy(), grid.accuracy_range()
    else:
        values, partner = (
            _or_nan(grid.level(other.probe, other.scale)),
            grid.level_range(other.probe, other.scale),
        )
    own = grid.level_range(rated.probe, rated.scale)
    both = (level > 0) & ~np.isnan(values)
    return [
        Measure(
            grid.single(place),
            draws,
            {ask: both[place : place + 1] for ask in (rated, other) if ask},
            bounds=CORRELATION,
            # What chance alone gives to a rank correlation near zero.
            least_noise=(1 - draws[0] ** 2) / sqrt(max(1, both[place].sum() - 1)),
            worst=extremes.of_correlation(extremes.row(own, place), extremes.row(partner, place)),
        )
        for place, draws in enumerate(rho_over_problems(grid.resampling, level, values))
    ]


def mean_over_problems(grid: Grid, rated: Ask, other: Ask | None) -> Measure:
    return averaged(grid, over_problems(grid, rated, other))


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


def agreement(grid: Grid, scale: Scale, quantile: float) -> Measure:
    """A quantile of the pairs' rho."""
    rated = grid.level("difficulty", scale) > 0
    if len(rated) < 2:
        return absent(grid)
    pairs, draws = between_variants(grid, scale)
    kept = ~np.isnan(draws[:, 0])
    pairs, draws = pairs[kept], draws[kept]
    counted = {Ask("difficulty", scale): rated}
    if not len(draws):
        return replace(absent(grid), counted=counted)
    # A pair that is undefined in one resample keeps the value that it has in the run.
    summary = np.quantile(np.where(np.isnan(draws), draws[:, :1], draws), quantile, axis=0)
    level = grid.level_range("difficulty", scale)
    ends = [
        extremes.of_correlation(extremes.row(level, one), extremes.row(level, other)) or (rho, rho)
        for (one, other), rho in zip(pairs, draws[:, 0], strict=True)
    ]
    least, most = np.quantile(np.where(np.isnan(ends), CORRELATION, ends), quantile, axis=0)
    return Measure(grid, summary, counted, bounds=CORRELATION, shrinks=True, worst=(least, most))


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
    rho = ratio((a * (at_level @ b)).sum(axis=0), np.sqrt(a_squares * (b * b).sum(axis=0)))
    return np.where(present[:, 0].sum() < FEWEST_POINTS, np.nan, rho)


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
    rho[present.sum(axis=1) < FEWEST_POINTS] = np.nan
    return rho


def _rho_of_tables(tables: Floats) -> Floats:
    (a, a_squares), (b, b_squares) = _midranks(tables.sum(axis=2)), _midranks(tables.sum(axis=1))
    return ratio(np.einsum("vijr,vir,vjr->vr", tables, a, b), np.sqrt(a_squares * b_squares))


def _midranks(counts: Floats) -> tuple[Floats, Floats]:
    """Each value's centred rank, and the sum of their squares over all problems."""
    ranks = counts.cumsum(axis=-2) - (counts + counts.sum(axis=-2, keepdims=True)) / 2
    return ranks, (counts * ranks**2).sum(axis=-2)
