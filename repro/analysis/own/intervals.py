"""95% intervals that treat a problem as the unit, and that hold on as few as eight problems.

Resampling shows no noise where a few problems all came out alike, so these are in closed form. Each function takes
one number a problem, with NaN for a problem that has none.
"""

from math import exp, isnan, log, nan, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from repro.analysis.arrays import Floats, ratio
from repro.analysis.measure import Z_95, widened

FEWEST = 3
"""Fewer problems than this give a value and no interval."""
_TAIL = 0.025
_NO_NOISE = 1e-9


class Span(NamedTuple):
    value: float = nan
    low: float = nan
    high: float = nan
    problems: int = 0

    @property
    def defined(self) -> bool:
        return not isnan(self.value)

    def scaled(self, factor: float, origin: float = 0.0) -> Span:
        value, *ends = (factor * (x - origin) for x in self[:3])
        return Span(value, min(ends), max(ends), self.problems)

    def stretched(self, least: float, most: float, bounds: tuple[float, float]) -> Span:
        """Allows for the value being anywhere from `least` to `most`, as it may be where samples are missing."""
        low, high = self.low - max(0.0, self.value - least), self.high + max(0.0, most - self.value)
        return self._replace(low=float(np.clip(low, *bounds)), high=float(np.clip(high, *bounds)))


class Linear(NamedTuple):
    """A statistic with each problem's influence on it. The influences sum to 0, and their squares to its variance."""

    value: float
    influence: Floats
    problems: int

    @property
    def noise(self) -> float:
        if self.problems < FEWEST:
            return nan
        return sqrt(np.square(self.influence).sum() * self.problems / (self.problems - 1))

    def minus(self, other: Linear) -> Linear:
        """Paired: both must be over the same problems."""
        return Linear(self.value - other.value, self.influence - other.influence, self.problems)

    def span(self) -> Span:
        """Student's interval. There is none where nothing varied, since a few problems can't show that nothing does."""
        if not self.noise > _NO_NOISE:
            return Span(self.value, problems=self.problems)
        # Noise that rests on a few outliers is itself unsure. Satterthwaite's degrees of freedom allow for that.
        squares = np.square(self.influence) / np.square(self.influence).sum()
        freedom = 2 / max(np.square(squares).sum() - 1 / self.problems, 2 / (self.problems - 1))
        reach = reach_of(1 + round(freedom)) * self.noise
        return Span(self.value, self.value - reach, self.value + reach, self.problems)


def reach_of(problems: int) -> float:
    """How many standard errors an interval spans on each side."""
    return widened(Z_95, problems)


def share(values: Floats, samples: int) -> Span:
    """The mean of each problem's share of its samples, of which there are `samples` in all.

    This is Korn and Graubard's interval for clustered data. With one sample a problem it is Clopper and Pearson's.
    """
    values = values[~np.isnan(values)]
    if (size := len(values)) < FEWEST:
        return Span(float(values.mean()) if size else nan, problems=size)
    return proportion(
        float(values.mean()), sqrt(values.var(ddof=1) / size), size, (size, max(size, samples)), size
    )


def proportion(value: float, noise: float, units: int, sizes: tuple[float, float], problems: int) -> Span:
    """Clopper and Pearson's interval, at the number of independent trials that would give this noise.

    `noise` was estimated from `units` problems, and that number of trials is kept within `sizes`.
    """
    size = sizes[0]
    if noise > _NO_NOISE and units > 1:
        size = float(np.clip(value * (1 - value) * (Z_95 / reach_of(units) / noise) ** 2, *sizes))
    hits, misses = size * value, size * (1 - value)
    low = betaincinv(hits, misses + 1, _TAIL) if hits > _NO_NOISE else 0.0
    high = betaincinv(hits + 1, misses, 1 - _TAIL) if misses > _NO_NOISE else 1.0
    return Span(value, float(low), float(high), problems)


def difference(changes: Floats, most: float = 1.0) -> Span:
    """The mean of paired changes, each of which lies within `most` of 0.

    As Agresti and Min do, it adds two made-up problems: half of one at each end, and one that did not change.
    """
    changes = changes[~np.isnan(changes)]
    if (size := len(changes)) < FEWEST:
        return Span(float(changes.mean()) if size else nan, problems=size)
    value, centre = float(changes.mean()), changes.sum() / (size + 2)
    variance = (np.square(changes).sum() + most**2) / (size + 2) - centre**2
    reach = reach_of(size) * sqrt(variance / (size + 2))
    return Span(value, float(max(-most, centre - reach)), float(min(most, centre + reach)), size)


def mean(values: Floats) -> Linear:
    known = ~np.isnan(values)
    size = int(known.sum())
    value = float(values[known].mean()) if size else nan
    return Linear(value, np.where(known, values - value, 0) / max(1, size), size)


def ratio_of_totals(top: Floats, bottom: Floats) -> Span:
    """One total of tokens over another, on the problems that have both, by the jackknife on its logarithm."""
    both = ~np.isnan(top + bottom)
    top, bottom, size = top[both], bottom[both], int(both.sum())
    if not (top.sum() > 0 and bottom.sum() > 0):
        return Span(0.0 if bottom.sum() > 0 else nan, problems=size)
    rest = ratio(top.sum() - top, bottom.sum() - bottom)
    without = np.log(np.where(rest > 0, rest, nan))
    # Lengths are skewed, so a few problems tend to lack the long ones. A made-up one of twice the mean stands in.
    influence = np.append((without.mean() - without) * (1 - 1 / size), 1 / size)
    return exponential(Linear(log(top.sum() / bottom.sum()), influence, size).span())


def mean_tokens(values: Floats) -> Span:
    return ratio_of_totals(values, np.ones(len(values)))


def in_percent(factor: Span) -> Span:
    return factor.scaled(100, origin=1)


def exponential(logarithm: Span) -> Span:
    value, low, high, problems = logarithm
    return Span(exp(value), exp(low), exp(high), problems)
