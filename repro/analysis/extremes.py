"""How far unknown samples could move a statistic: those that are missing, ungraded or redrawn.

Each (variant, problem) has a range. The functions that take a `lean` fill those ranges in, as unfavourably as
they could have been, and claims resample the result. The `of_` functions use the same fillings for one number.
"""

from collections.abc import Callable
from math import log
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import entr

from repro.analysis.arrays import Floats, Ints, Mask, Range, ratio
from repro.analysis.grid import Grid, remembered
from repro.protocol.targets import LEVELS, Ask

type Lean = Literal[-1, 0, 1]
"""Whether unknown samples are taken to lower a statistic, are taken as they came, or are taken to raise it."""
type Column = Literal["rating", "correct", "log_tokens", "tokens"]
type Extremes = tuple[float, float] | None
"""The lowest and the highest value; None where nothing is unknown."""


class Values(NamedTuple):
    """[variant, problem] arrays. `seen` is NaN where there is no sample, and all are where the run never got."""

    low: Floats
    seen: Floats
    high: Floats

    def leaning(self, lean: Lean) -> Floats:
        return self[lean + 1]

    def take(self, rows: np.ndarray) -> Values:
        return Values(self.low[rows], self.seen[rows], self.high[rows])

    @property
    def ends(self) -> Range:
        return Range(self.low, self.high)


@remembered
def values(grid: Grid, ask: Ask, column: Column) -> Values:
    seen, (low, high) = grid.reduced(ask, column), grid.range_of(ask, column)
    return Values(low, np.where(seen > 0, seen, np.nan) if column == "rating" else seen, high)


@remembered
def has_gaps(grid: Grid, ask: Ask, column: Column) -> bool:
    return bool(unsure(grid.range_of(ask, column)).any())


def unsure(*ranges: Range) -> Mask:
    """Where the run has come to all of them, and an unknown sample leaves one of them open."""
    return _reached(*ranges) & np.logical_or.reduce([each.low < each.high for each in ranges])


def row(values: Range, place: int) -> Range:
    return Range(values.low[place], values.high[place])


def opposite(lean: Lean) -> Lean:
    return 0 if not lean else -1 if lean > 0 else 1


def magnitude(statistic: Callable[[Lean], Floats], lean: Lean) -> Floats:
    """The absolute value of a statistic that can itself lean either way."""
    if not lean:
        return abs(statistic(0))
    low, high = statistic(-1), statistic(1)
    return np.maximum(high, -low) if lean > 0 else np.maximum(np.maximum(low, -high), 0)


def paired(x: Values, y: Values, lean: Lean, groups: Ints | None) -> tuple[Floats, Floats]:
    """Both, at the ends that move their covariance furthest: within `groups` of problems, or (None) in ranks."""
    return _corners(x.ends, y.ends, lean, groups) if lean else (x.seen, y.seen)


def members(level: Range, wanted: Range, tops: Floats, bottoms: Floats, lean: Lean) -> Mask:
    """Along the last axis, the items of a `wanted` level that move total `tops` over total `bottoms` furthest.

    One whose level is open counts only as far as it pulls the ratio that way, the strongest first.
    """
    could = ~np.isnan(tops + bottoms) & (wanted.low <= level.high) & (level.low <= wanted.high)
    sure = could & (wanted.low <= level.low) & (level.high <= wanted.high)
    if not (maybe := could & ~sure).any():
        return sure
    tops = -lean * tops
    order = np.where(maybe, ratio(tops, bottoms), np.inf).argsort()

    def totals(each: Floats) -> Floats:
        added = np.take_along_axis(np.where(maybe, each, 0), order, -1)
        return np.concatenate([np.where(sure, each, 0).sum(axis=-1, keepdims=True), added], -1).cumsum(-1)

    count = np.nan_to_num(ratio(totals(tops), totals(bottoms)), nan=np.inf).argmin(axis=-1, keepdims=True)
    return sure | maybe & (order.argsort() < count)


def leaning_entropy(counts: Floats, unknown: Floats | int, lean: Lean) -> Floats:
    """In bits, from [..., level, draw]. Open votes join the commonest level, or spread over the rarer ones."""
    counts = np.sort(counts, axis=-2)
    if lean > 0:
        filled = (counts.cumsum(axis=-2) + unknown) / np.array(LEVELS)[:, None]
        counts = np.maximum(counts, filled.min(axis=-2, keepdims=True))
    else:
        counts[..., -1:, :] += unknown
    return entr(ratio(counts, counts.sum(axis=-2, keepdims=True))).sum(axis=-2) / log(2)


def of_ratio(top: Range, bottom: Range, level: Range, wanted: Floats | int) -> Extremes:
    """Of total `top` over total `bottom`, among the items whose `level` is the `wanted` one."""
    if not any((each.low < each.high).any() for each in (top, bottom, level)):
        return None
    flat = [each.ravel() for each in np.broadcast_arrays(*top, *bottom, *level, wanted, wanted)]
    top, bottom, level, only = map(Range, flat[::2], flat[1::2], strict=True)
    if not (unsure(top, bottom, level) & (level.low <= only.low) & (only.low <= level.high)).any():
        return None

    def end(tops: Floats, bottoms: Floats, lean: Lean) -> float:
        counted = members(level, only, tops, bottoms, lean)
        return float(ratio(*np.array([tops, bottoms])[:, counted].sum(axis=1)))

    return end(top.low, bottom.high, -1), end(top.high, bottom.low, 1)


def of_correlation(x: Range, y: Range, rho: Callable[[Floats, Floats], float] | None = None) -> Extremes:
    """Ranks depend on each other, so this is the result of a strong adversary and not a proven bound.

    `rho` is given NaN where the run has not come to, and is Spearman's over the items unless it is named.
    """
    if not unsure(x, y).any():
        return None
    reached = _reached(x, y)
    flat_x, flat_y = (Range(*np.where(reached, each, np.nan).reshape(2, 1, -1)) for each in (x, y))

    def end(lean: Lean) -> float:
        xs, ys = (each.reshape(reached.shape) for each in _corners(flat_x, flat_y, lean, None))
        return (rho or _spearman)(xs, ys)

    low, high = sorted((end(-1), end(1)))
    return low, high


def of_share(level: Range, wanted: int) -> Extremes:
    """Of the items at the `wanted` level, in percent."""
    if not unsure(level).any():
        return None
    could = (level.low <= wanted) & (wanted <= level.high)
    return 100 * float((could & ~unsure(level)).mean()), 100 * float(could.mean())


def of_entropy(level: Range) -> Extremes:
    if not (count := int(unsure(level).sum())):
        return None
    sure = (level.low[level.low == level.high, None] == LEVELS).sum(axis=0, dtype=float)[:, None]
    return leaning_entropy(sure, count, -1).item(), leaning_entropy(sure, count, 1).item()


def _reached(*ranges: Range) -> Mask:
    return np.logical_and.reduce([~np.isnan(each.low) for each in ranges])


def _corners(x: Range, y: Range, lean: Lean, groups: Ints | None) -> tuple[Floats, Floats]:
    xs, ys = (_as_ranks(each) if groups is None else _centred(each, groups) for each in (x, y))
    best = np.argmax([lean * one * other for one in xs for other in ys], axis=0)
    return np.where(best < 2, x.low, x.high), np.where(best % 2 == 0, y.low, y.high)


def _centred(ends: Range, groups: Ints) -> Floats:
    """[end, variant, problem], measured from the mean of the problem's group."""
    middles, centres = (ends.low + ends.high) / 2, np.empty(ends.low.shape)
    for group in np.unique(groups):
        own = middles[:, groups == group]
        centres[:, groups == group] = ratio(np.nansum(own, axis=1), (~np.isnan(own)).sum(axis=1))[:, None]
    return np.array(ends) - centres


def _as_ranks(ends: Range) -> Floats:
    """[end, variant, problem]: the centred rank that each end would have among the variant's other problems."""
    ranks = np.array(ends)
    for place, middles in enumerate(np.sort((ends.low + ends.high) / 2)):
        known = middles[~np.isnan(middles)]
        below, up_to = (known.searchsorted(ranks[:, place], side) for side in ("left", "right"))
        ranks[:, place] = (below + up_to - len(known)) / 2
    return ranks


def _spearman(x: Floats, y: Floats) -> float:
    ranks = pd.DataFrame({"x": x, "y": y}).dropna().rank()
    a, b = (ranks - (len(ranks) + 1) / 2).to_numpy().T
    return float(ratio(a @ b, np.sqrt((a @ a) * (b @ b))))
