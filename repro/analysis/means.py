"""The means, ratios and distributions that tables, figures and claims share."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf, log, sqrt
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from repro.analysis import extremes
from repro.analysis.arrays import Floats, GradeColumn, Range, ratio
from repro.analysis.grid import Grid, remembered
from repro.analysis.measure import Measure, averaged
from repro.analysis.resampling import COLUMNS
from repro.protocol.targets import LEVELS, SOLVE, Ask, Probe, Scale

type Metric = GradeColumn | Literal["tokens"]
GAPS = (-3, -2, -1, 0, 1, 2, 3)
"""The cue minus the perceived level."""
_ONE = Range(np.ones(1), np.ones(1))


def _metric(grid: Grid, metric: Metric, cue: int = 0) -> Floats:
    """Tokens, or pass@1 in points."""
    return grid.tokens(cue) if metric == "tokens" else 100 * grid.accuracy(cue, metric)


def _range(grid: Grid, metric: Metric, cue: int = 0) -> Range:
    """What `_metric` could be, whatever the missing samples are."""
    if metric == "tokens":
        return grid.tokens_range(cue)
    return Range(*(100 * end for end in grid.accuracy_range(cue, metric)))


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
            return Measure(grid.single(place), means[place, group], counted, own >= 0, bounds=(0, inf))
        # When all of a few problems are right, resampling shows no noise. One more could have been wrong.
        least = 100 / (1 + (own == group).sum())
        return Measure(grid.single(place), means[place, group], counted, own >= 0, least, bounds=(0, 100))

    return [[measure(place, group) for group in range(count)] for place in range(len(means))]


@remembered
def by_level(grid: Grid, probe: Probe, scale: Scale, metric: Metric) -> list[list[Measure]]:
    """For each variant and level, the mean uncued outcome."""
    means = _means(grid, metric, 0, grid.level(probe, scale) - 1, len(LEVELS), Ask(probe, scale))
    values, level = _range(grid, metric), grid.level_range(probe, scale)

    def worst(place: int, wanted: int) -> extremes.Extremes:
        return extremes.of_ratio(extremes.row(values, place), _ONE, extremes.row(level, place), wanted)

    return [
        [replace(mean, worst=worst(place, wanted)) for wanted, mean in zip(LEVELS, row, strict=True)]
        for place, row in enumerate(means)
    ]


def under_cue(grid: Grid, cue: int, metric: Metric) -> list[Measure]:
    """For each variant, the mean outcome. Cue 0 is no cue."""
    means, values = (
        _means(grid, metric, cue, np.zeros(len(grid.dataset_of), int), 1),
        _range(grid, metric, cue),
    )
    return [
        replace(row[0], worst=extremes.of_ratio(extremes.row(values, place), _ONE, _ONE, 1))
        for place, row in enumerate(means)
    ]


@remembered
def by_each_gap(grid: Grid, scale: Scale, metric: Metric) -> list[list[Measure]]:
    """For each variant and gap, what a cue changes: pass@1 in points, or total tokens in percent."""
    level, plain = grid.level("difficulty", scale), _metric(grid, metric)
    change = np.stack([_metric(grid, metric, cue) for cue in LEVELS]) - plain
    paired = (level > 0) & ~np.isnan(change)
    gaps = np.array(LEVELS)[:, None, None] - level
    groups = np.where(paired & np.isin(gaps, GAPS), gaps - GAPS[0], -1)
    base = plain / 100 if metric == "tokens" else 1.0
    draws = ratio(_totals(grid, groups, len(GAPS), change), _totals(grid, groups, len(GAPS), base))
    bounds = (-100, inf if metric == "tokens" else 100)

    def measures(place: int) -> list[Measure]:
        own, pool = groups[:, place : place + 1], np.logical_or.reduce(paired[:, place : place + 1])
        changes = change[:, place][paired[:, place]]
        spread = float(changes.std()) if len(changes) and metric != "tokens" else 0.0
        # As when every reply is wrong: no cue could have shown an effect.
        if metric != "tokens" and not spread:
            draws[place, :, 1:] = np.nan
        variant, found = grid.single(place), []
        for group, worst in enumerate(_extremes_by_gap(variant, scale, metric)):
            pairs = own == group
            counted = dict.fromkeys((Ask("difficulty", scale), SOLVE), pairs.any(axis=0))
            counted |= {Ask("solve", cue=cue): pairs[cue - 1] for cue in LEVELS}
            # A few pairs often all come out at 0. They are then taken to vary as the variant's other pairs do.
            least = spread / sqrt(max(1, pairs.sum()))
            found.append(
                Measure(variant, draws[place, group], counted, pool, least, bounds=bounds, worst=worst)
            )
        return found

    return [measures(place) for place in range(len(level))]


def _extremes_by_gap(variant: Grid, scale: Scale, metric: Metric) -> Iterator[extremes.Extremes]:
    level, plain = variant.level_range("difficulty", scale), _range(variant, metric)
    cued = Range(*np.hstack([_range(variant, metric, cue) for cue in LEVELS]))
    change = Range(cued.low - plain.high, cued.high - plain.low)
    for gap in GAPS:
        wanted = np.array(LEVELS, float)[:, None] - gap
        if metric == "tokens":
            ends = extremes.of_ratio(cued, plain, level, wanted)
            yield ends and (100 * (ends[0] - 1), 100 * (ends[1] - 1))
        else:
            yield extremes.of_ratio(change, _ONE, level, wanted)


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
    level = grid.where(datasets=[dataset]).level_range("difficulty", scale)
    parts = [
        Measure(
            grid.single(row),
            draws,
            {Ask("difficulty", scale): rated[row : row + 1]},
            bounds=(0, log(len(LEVELS), 2)),
            worst=extremes.of_entropy(extremes.row(level, row)),
        )
        for row, draws in enumerate(bits)
    ]
    return replace(averaged(grid, parts), shrinks=True)
