"""What a variant's ratings go with: other ratings, accuracy and tokens. Each gives [variant, draw] for the claims.

"Within" means that each data set is measured from its own mean, so that telling AIME from ARC earns nothing.
"""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from repro.analysis.arrays import Floats, Ints, Mask, ratio
from repro.analysis.correlations import rho_over_problems
from repro.analysis.extremes import Lean, Values, has_gaps, paired, values
from repro.analysis.grid import Grid, remembered
from repro.analysis.resampling import COLUMNS
from repro.protocol.targets import LEVELS, SOLVE, Ask

type Scope = Literal["within", "across"]
"""Whether differences between data sets are left out, or count as they do in the paper."""

NEARLY_CONSTANT = 0.95
"""A variant that gives one level to a larger share of its problems is taken not to rate them at all."""
_ROUNDING = 1e-9
_PAIRS_AT_ONCE = 50_000
"""Pairs of variants times problems."""


class _Moments(NamedTuple):
    problems: Floats
    xy: Floats
    xx: Floats
    yy: Floats


def for_each_variant[Function: Callable[..., Any]](function: Function) -> Function:
    """Computes all of the run's variants once, since a claim looks at many overlapping groups of them."""
    whole = remembered(function)

    @wraps(function)
    def rows(grid: Grid, *arguments: Hashable) -> Any:
        return whole(grid.with_all_variants(), *arguments)[list(grid.rows)]

    return cast(Function, rows)


def needed_lean(
    grid: Grid, lean: Lean, *asks: Ask, solved: Literal["correct", "log_tokens"] = "correct"
) -> Lean:
    """0 where nothing is missing, so that the three leans share one computation."""
    whole = grid.with_all_variants()
    gaps = lean and any(has_gaps(whole, ask, solved if ask.probe == "solve" else "rating") for ask in asks)
    return lean if gaps else 0


@for_each_variant
def is_constant(grid: Grid, rated: Ask) -> Mask:
    """[variant, 1]"""
    counts = (grid.level(rated.probe, rated.scale)[..., None] == LEVELS).sum(axis=1)
    return counts.max(axis=1, keepdims=True) > NEARLY_CONSTANT * counts.sum(axis=1, keepdims=True)


@for_each_variant
def with_rating(grid: Grid, rated: Ask, other: Ask | None, scope: Scope, lean: Lean) -> Floats:
    """The correlation with another rating, or (None) with the benchmark's. It is 0 for a constant rating."""
    level = values(grid, rated, "rating")
    if other is None:
        given = np.broadcast_to(grid.problems["rating"].to_numpy(), level.seen.shape)
        return _between_ratings(grid, level, Values(given, given, given), scope, lean) * ~is_constant(
            grid, rated
        )
    found = _between_ratings(grid, level, values(grid, other, "rating"), scope, lean)
    return found * ~(is_constant(grid, rated) | is_constant(grid, other))


def between_models(grid: Grid, rated: Ask, scope: Scope, lean: Lean) -> Floats:
    """[pair, draw]: the correlation between each two variants of different models."""
    pairs, draws = _between_all_models(grid.with_all_variants(), rated, scope, lean)
    return draws[np.isin(pairs, grid.rows).all(axis=0)]


@remembered
def _between_all_models(grid: Grid, rated: Ask, scope: Scope, lean: Lean) -> tuple[Ints, Floats]:
    level, constant = values(grid, rated, "rating"), is_constant(grid, rated)
    models, asked = np.array([model for model, _ in grid.variants]), ~np.isnan(level.low).all(axis=1)
    pairs = np.array(np.nonzero(np.triu((models[:, None] != models) & asked[:, None] & asked)))
    draws = np.empty((pairs.shape[1], COLUMNS))
    step = max(1, _PAIRS_AT_ONCE // len(grid.dataset_of))
    for start in range(0, len(draws), step):
        one, other = pairs[:, start : start + step]
        found = _between_ratings(grid, level.take(one), level.take(other), scope, lean)
        draws[start : start + step] = found * ~(constant[one] | constant[other])
    return pairs, draws


@for_each_variant
def with_accuracy(grid: Grid, rated: Ask, scope: Scope, lean: Lean) -> Floats:
    """The correlation with whether one solution is right, which is the same however many trials are drawn."""
    level, accuracy = paired(
        values(grid, rated, "rating"), values(grid, SOLVE, "correct"), lean, _groups(grid, scope)
    )
    # A grade is its own square, so pass@1 is also the mean square of a problem's grades.
    found = _moments(grid, level, accuracy, accuracy, scope)
    # Where every reply is wrong, or every one right, no rating could have predicted anything.
    return np.where(found.yy > _ROUNDING, _correlation(found) * ~is_constant(grid, rated), np.nan)


@for_each_variant
def with_tokens(grid: Grid, rated: Ask, lean: Lean) -> Floats:
    """How far log tokens rise when the rating rises by one of its standard deviations, within a data set."""
    level, tokens = paired(
        values(grid, rated, "rating"), values(grid, SOLVE, "log_tokens"), lean, grid.dataset_of
    )
    found = _moments(grid, level, tokens, tokens**2, "within")
    return _correlation(found._replace(yy=found.problems)) * ~is_constant(grid, rated)


@for_each_variant
def kappa(grid: Grid, rated: Ask, other: Ask, lean: Lean) -> Floats:
    """Cohen's kappa: how often two ratings are the same, beyond what shuffling them within a data set gives."""
    x, y = values(grid, rated, "rating"), values(grid, other, "rating")
    both = ~np.isnan(x.leaning(lean) + y.leaning(lean))
    same = {
        -1: (x.low == y.high) & (x.high == y.low),
        0: x.seen == y.seen,
        1: (x.low <= y.high) & (y.low <= x.high),
    }[lean]
    count, agreed = grid.resampling.by_dataset(np.array([both, same], float)).swapaxes(0, 1)
    one, two = (
        grid.resampling.by_dataset(np.array([both & (each.seen == level) for level in LEVELS], float))
        for each in (x, y)
    )
    chance = count * np.nan_to_num(ratio((one * two).sum(axis=1), one.sum(axis=1) * two.sum(axis=1)))
    found = ratio((agreed - chance).sum(axis=0), (count - chance).sum(axis=0))
    return np.where(count.any(axis=0), np.nan_to_num(found), np.nan) * ~is_constant(grid, rated)


def _between_ratings(grid: Grid, x: Values, y: Values, scope: Scope, lean: Lean) -> Floats:
    """Spearman's rho across data sets, as in the paper, and Pearson's r within them."""
    one, other = paired(x, y, lean, grid.dataset_of if scope == "within" else None)
    if scope == "within":
        return _correlation(_moments(grid, one, other, other**2, scope))
    rho = rho_over_problems(grid.resampling, np.nan_to_num(one), other)
    return np.where(np.isnan(one + other).all(axis=1, keepdims=True), np.nan, np.nan_to_num(rho))


def _groups(grid: Grid, scope: Scope) -> Ints:
    return grid.dataset_of * (scope == "within")


def _moments(grid: Grid, x: Floats, y: Floats, y_squared: Floats, scope: Scope) -> _Moments:
    """Sums of products about the mean."""
    both = ~np.isnan(x + y)
    totals = grid.resampling.by_dataset(np.where(both, [both, x, y, x * y, x * x, y_squared], 0))
    count, x, y, xy, xx, yy = (totals if scope == "within" else totals.sum(axis=0)[None]).swapaxes(0, 1)
    size = np.maximum(count, 1)
    sums = (count, xy - x * y / size, xx - x * x / size, yy - y * y / size)
    return _Moments(*(each.sum(axis=0) for each in sums))


def _correlation(found: _Moments) -> Floats:
    """0 where a column is constant, and NaN where there is no problem."""
    varies = (found.xx > _ROUNDING) & (found.yy > _ROUNDING)
    r = found.xy / np.sqrt(np.where(varies, found.xx * found.yy, np.inf))
    return np.where(found.problems > 0, r, np.nan)
