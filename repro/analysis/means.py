"""The means, ratios and distributions that tables, figures and claims share."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf, log, sqrt
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from repro.analysis.arrays import Floats, GradeColumn, Mask, ratio
from repro.analysis.grid import Grid, remembered
from repro.analysis.measure import Measure, averaged
from repro.analysis.resampling import COLUMNS
from repro.protocol.targets import LEVELS, SOLVE, Ask, Probe, Scale

type Metric = GradeColumn | Literal["tokens"]
GAPS = (-3, -2, -1, 0, 1, 2, 3)
"""The cue minus the perceived level."""
OVERSTATING = (1, 2, 3)


def _metric(grid: Grid, metric: Metric, cue: int = 0) -> Floats:
    """Tokens, or pass@1 in points."""
    return grid.tokens(cue) if metric == "tokens" else 100 * grid.accuracy(cue, metric)


def _totals(grid: Grid, groups: NDArray[Any], count: int, values: Floats | float = 1.0) -> Floats:
    """[variant, group, draw] from groups given as [..., variant, problem]."""
    variants = len(grid.rows)
    flat = np.where(groups >= 0, groups + count * np.arange(variants)[:, None], -1)
    return grid.resampling.sums(flat, variants * count, values).reshape(variants, count, COLUMNS)


def _means(
    grid: Grid, metric: Metric, cue: int, groups: NDArray[Any], count: int, *asks: Ask
) -> list[list[Measure]]:
    values = _metric(grid, metric, cue)
    groups = np.where(np.isnan(values), -1, groups)
    means = ratio(_totals(grid, groups, count, values), _totals(grid, groups, count))

    def measure(place: int, group: int) -> Measure:
        own = groups[place : place + 1]
        counted = dict.fromkeys((*asks, Ask("solve", cue=cue)), own == group)
        if metric == "tokens":
            return Measure(grid.single(place), means[place, group], counted, own >= 0, (0, inf))
        # When all of a few problems are right, resampling shows no noise. One more could have been wrong.
        least = 100 / (1 + (own == group).sum())
        return Measure(grid.single(place), means[place, group], counted, own >= 0, (0, 100), least)

    return [[measure(place, group) for group in range(count)] for place in range(len(means))]


@remembered
def by_level(grid: Grid, probe: Probe, scale: Scale, metric: Metric) -> list[list[Measure]]:
    """For each variant and level, the mean uncued outcome."""
    return _means(grid, metric, 0, grid.level(probe, scale) - 1, len(LEVELS), Ask(probe, scale))


def harder_over_easier(grid: Grid, scale: Scale) -> Measure:
    """How many more tokens, in percent, go to the problems that a variant rates above its own mean level."""
    level = grid.level("difficulty", scale)
    usual = ratio(level.sum(axis=1, keepdims=True), (level > 0).sum(axis=1, keepdims=True))
    halves = _means(grid, "tokens", 0, np.where(level > 0, level > usual, -1), 2, Ask("difficulty", scale))
    parts = [
        Measure(
            easier.grid,
            100 * (ratio(harder.draws, easier.draws) - 1),
            dict.fromkeys(easier.counted, easier.measured),
        )
        for easier, harder in halves
    ]
    return averaged(grid, parts)


def under_cue(grid: Grid, cue: int, metric: Metric) -> list[Measure]:
    """For each variant, the mean outcome. Cue 0 is no cue."""
    return [row[0] for row in _means(grid, metric, cue, np.zeros(len(grid.dataset_of), int), 1)]


@remembered
def by_gap(grid: Grid, scale: Scale, metric: Metric, bands: Sequence[Sequence[int]]) -> list[list[Measure]]:
    """For each variant and band of gaps, what a cue changes: pass@1 in points, or total tokens in percent."""
    level, plain = grid.level("difficulty", scale), _metric(grid, metric)
    change = np.stack([_metric(grid, metric, cue) for cue in LEVELS]) - plain
    paired = (level > 0) & ~np.isnan(change)
    gap = np.array(LEVELS, np.int8)[:, None, None] - level
    groups = np.full(gap.shape, -1)
    for place, band in enumerate(bands):
        groups[paired & np.isin(gap, band)] = place
    base = plain / 100 if metric == "tokens" else 1.0
    draws = ratio(_totals(grid, groups, len(bands), change), _totals(grid, groups, len(bands), base))

    def measures(place: int) -> list[Measure]:
        own, pool = groups[:, place : place + 1], np.logical_or.reduce(paired[:, place : place + 1])
        changes = change[:, place][paired[:, place]]
        spread = float(changes.std()) if len(changes) and metric != "tokens" else 0.0
        # As when every reply is wrong: no cue could have shown an effect.
        if metric != "tokens" and not spread:
            draws[place, :, 1:] = np.nan
        found = []
        for band in range(len(bands)):
            pairs = own == band
            counted = dict.fromkeys((Ask("difficulty", scale), SOLVE), pairs.any(axis=0))
            counted |= {Ask("solve", cue=cue): pairs[cue - 1] for cue in LEVELS}
            # A few pairs often all come out at 0. They are then taken to vary as the variant's other pairs do.
            least = spread / sqrt(max(1, pairs.sum()))
            found.append(Measure(grid.single(place), draws[place, band], counted, pool, (-100, inf), least))
        return found

    return [measures(place) for place in range(len(level))]


def by_each_gap(grid: Grid, scale: Scale, metric: Metric) -> list[list[Measure]]:
    return by_gap(grid, scale, metric, tuple((gap,) for gap in GAPS))


def mean_in_band(grid: Grid, scale: Scale, metric: Metric, band: tuple[int, ...]) -> Measure:
    return averaged(grid, [row[0] for row in by_gap(grid, scale, metric, (band,))])


@remembered
def level_shares(grid: Grid, scale: Scale) -> Floats:
    """[variant, data set, level, draw]: the share of a data set's problems that are perceived at each level."""
    level, datasets = grid.level("difficulty", scale), len(grid.datasets)
    groups = np.where(level > 0, grid.dataset_of * len(LEVELS) + level - 1, -1)
    counts = _totals(grid, groups, datasets * len(LEVELS)).reshape(len(level), datasets, len(LEVELS), COLUMNS)
    return ratio(counts, counts.sum(axis=2, keepdims=True))


def entropy(grid: Grid, scale: Scale, dataset: str) -> Measure:
    """Of the perceived levels, in bits, averaged over variants."""
    place = grid.datasets.index(dataset)
    bits = entr(level_shares(grid, scale)[:, place]).sum(axis=1) / log(2)
    rated = (grid.level("difficulty", scale) > 0) & (grid.dataset_of == place)
    parts = [
        Measure(grid.single(row), draws, {Ask("difficulty", scale): rated[row : row + 1]})
        for row, draws in enumerate(bits)
    ]
    return replace(averaged(grid, parts), bounds=(0, log(len(LEVELS), 2)), shrinks=True)


def share_where(grid: Grid, holds: Mask, *asks: Ask) -> Measure:
    """Of the (variant, problem) cells that have all of `asks`, the share for which the mask holds."""
    known: Mask = np.logical_and.reduce([grid.known(ask) for ask in asks])
    groups = np.where(known, 0, -1)
    draws = ratio(grid.resampling.sums(groups, 1, holds), grid.resampling.sums(groups, 1))[0]
    return Measure(grid, draws, dict.fromkeys(asks, known), bounds=(0, 1), least_noise=1 / (1 + known.sum()))
