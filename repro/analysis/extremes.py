"""How far missing and ungraded samples could move a statistic, from the range that each (variant, problem) has."""

from collections.abc import Callable
from math import log

import numpy as np
import pandas as pd
from scipy.special import entr

from repro.analysis.arrays import Floats, Mask, Range, ratio
from repro.protocol.targets import LEVELS

type Extremes = tuple[float, float] | None
"""The lowest and the highest value; None where nothing is missing."""


def unsure(*ranges: Range) -> Mask:
    """Where the run has come to all of them, and a missing sample leaves one of them open."""
    return _reached(*ranges) & np.logical_or.reduce([each.low < each.high for each in ranges])


def row(values: Range, place: int) -> Range:
    return Range(values.low[place], values.high[place])


def of_ratio(top: Range, bottom: Range, level: Range, wanted: Floats | int) -> Extremes:
    """Of total `top` over total `bottom`, among the items whose `level` is the `wanted` one."""
    if not any((each.low < each.high).any() for each in (top, bottom, level)):
        return None
    top, bottom, level = (Range(*np.broadcast_arrays(*each, top.low)[:2]) for each in (top, bottom, level))
    could = _reached(top, bottom) & (level.low <= wanted) & (wanted <= level.high)
    if not (could & unsure(top, bottom, level)).any():
        return None
    sure = could & (level.low == level.high)
    maybe = could & ~sure

    def lowest(tops: Floats, bottoms: Floats) -> float:
        # Items of an open level count only as far as they pull the ratio down, the lowest first.
        order = ratio(tops[maybe], bottoms[maybe]).argsort()
        totals = (np.r_[each[sure].sum(), each[maybe][order]].cumsum() for each in (tops, bottoms))
        return float(np.fmin.reduce(ratio(*totals)))

    return lowest(top.low, bottom.high), -lowest(-top.high, bottom.low)


def of_correlation(x: Range, y: Range, rho: Callable[[Floats, Floats], float] | None = None) -> Extremes:
    """Each open value goes to the end of its range that pulls against, and then with, its partner's rank.

    Ranks depend on each other, so this is the result of a strong adversary and not a proven bound. `rho` is given
    NaN where the run has not come to, and is Spearman's over the items unless it is named.
    """
    if not unsure(x, y).any():
        return None
    reached = _reached(x, y)

    def pushed(values: Range, partner: Floats, sign: int) -> Floats:
        above = np.zeros(partner.shape, bool)
        above[reached] = _centred_ranks(partner[reached]) > 0
        return np.where(reached, np.where(above == (sign > 0), values.high, values.low), np.nan)

    def end(sign: int) -> float:
        xs = pushed(x, y.low + y.high, sign)
        return (rho or _spearman)(xs, pushed(y, xs, sign))

    low, high = sorted((end(-1), end(1)))
    return low, high


def of_entropy(level: Range) -> Extremes:
    """In bits. The open levels all join the commonest level, or each in turn joins the rarest."""
    if not (count := unsure(level).sum()):
        return None
    sure = (level.low[level.low == level.high, None] == LEVELS).sum(axis=0)
    narrow, even = sure.copy(), sure.copy()
    narrow[sure.argmax()] += count
    for _ in range(count):
        even[even.argmin()] += 1
    least, most = (entr(counts / counts.sum()).sum() / log(2) for counts in (narrow, even))
    return least, most


def _reached(*ranges: Range) -> Mask:
    return np.logical_and.reduce([~np.isnan(each.low) for each in ranges])


def _centred_ranks(values: Floats) -> Floats:
    return np.asarray(pd.Series(values).rank(), float) - (len(values) + 1) / 2


def _spearman(x: Floats, y: Floats) -> float:
    a, b = (_centred_ranks(each[~np.isnan(x)]) for each in (x, y))
    return float(ratio(a @ b, np.sqrt((a @ a) * (b @ b))))
