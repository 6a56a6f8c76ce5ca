"""The study's values with their gaps filled in, as unfavourably to a statistic as they could have been."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from repro.analysis.arrays import Floats, Mask, ratio
from repro.analysis.grid import Grid, remembered
from repro.protocol.targets import Ask

type Lean = Literal[-1, 0, 1]
"""Whether missing samples are taken to lower a statistic, are left out of it, or are taken to raise it."""
type Column = Literal["rating", "correct", "log_tokens", "tokens"]


class Values(NamedTuple):
    """[variant, problem] arrays. `seen` is NaN where no sample is known, and all are where the run never got."""

    low: Floats
    seen: Floats
    high: Floats

    def leaning(self, lean: Lean) -> Floats:
        return self[lean + 1]

    def take(self, rows: np.ndarray) -> Values:
        return Values(self.low[rows], self.seen[rows], self.high[rows])


@remembered
def values(grid: Grid, ask: Ask, column: Column) -> Values:
    seen, (low, high) = grid.reduced(ask, column), grid.range_of(ask, column)
    return Values(low, np.where(seen > 0, seen, np.nan) if column == "rating" else seen, high)


@remembered
def has_gaps(grid: Grid, ask: Ask, column: Column) -> bool:
    low, high = grid.range_of(ask, column)
    return bool((low < high).any())


def opposite(lean: Lean) -> Lean:
    return 0 if not lean else -1 if lean > 0 else 1


def magnitude(statistic: Callable[[Lean], Floats], lean: Lean) -> Floats:
    """The absolute value of a statistic that can itself lean either way."""
    if not lean:
        return abs(statistic(0))
    low, high = statistic(-1), statistic(1)
    return np.maximum(high, -low) if lean > 0 else np.maximum(np.maximum(low, -high), 0)


def paired(x: Values, y: Values, lean: Lean, groups: np.ndarray) -> tuple[Floats, Floats]:
    """Both, at whichever ends of their ranges move their covariance within each group of problems furthest."""
    if not lean:
        return x.seen, y.seen
    centre_x, centre_y = (_centres((each.low + each.high) / 2, groups) for each in (x, y))
    corners = [(one, other) for one in (x.low, x.high) for other in (y.low, y.high)]
    best = np.argmax([lean * (one - centre_x) * (other - centre_y) for one, other in corners], axis=0)
    return np.where(best < 2, x.low, x.high), np.where(best % 2 == 0, y.low, y.high)


def members(level: Values, lowest: int, highest: int, lean: Lean, pulls: Floats) -> Mask:
    """Where the level is within these limits. One that only may be is counted if its value `pulls` that way."""
    if not lean:
        return (lowest <= level.seen) & (level.seen <= highest)
    surely = (lowest <= level.low) & (level.high <= highest)
    return surely | (lowest <= level.high) & (level.low <= highest) & (lean * pulls > 0)


def row_means(values: Floats) -> Floats:
    """[variant, 1], over the problems that have a value."""
    return ratio(np.nansum(values, axis=-1), (~np.isnan(values)).sum(axis=-1))[..., None]


def _centres(values: Floats, groups: np.ndarray) -> Floats:
    centres = np.empty(values.shape)
    for group in np.unique(groups):
        centres[:, groups == group] = row_means(values[:, groups == group])
    return centres
