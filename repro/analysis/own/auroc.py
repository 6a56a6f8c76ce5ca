"""How well a score tells failed solutions from right ones: the area under the ROC curve, within strata."""

from collections.abc import Iterator
from math import nan

import numpy as np

from repro.analysis.arrays import Floats, Ints
from repro.analysis.own.intervals import FEWEST, Linear, Span, proportion, reach_of

CHANCE = 0.5


class Auroc:
    """The chance that a failed solution's problem scores higher than a right one's, with ties counting half.

    Arrays are [variant, problem]. Only solutions of one variant and data set are compared, and those strata are
    averaged with van Elteren's weights. The noise is DeLong's, with a problem as the unit.
    """

    def __init__(self, score: Floats, failure: Floats, datasets: Ints) -> None:
        failure = np.where(np.isnan(score), nan, failure)
        total = weights = 0.0
        weighted, shares = np.zeros(len(datasets)), np.zeros((2, *failure.shape))
        for row, at in _strata(failure, datasets):
            failed = failure[row, at]
            value, influence = _within(score[row, at], failed)
            weight = failed.sum() * (1 - failed).sum() / len(at)
            total, weights = total + weight * value, weights + weight
            weighted[at] += weight * influence
            shares[:, row, at] = failed, 1 - failed
        self._failing, self._passing = (int(count) for count in shares.any(axis=1).sum(axis=1))
        self._least = float(shares.sum(axis=2).min(axis=0).max(initial=0))
        problems = int(shares.any(axis=(0, 1)).sum())
        self._linear = Linear(
            float(total / weights) if weights else nan, weighted / (weights or nan), problems
        )

    def span(self) -> Span:
        value, _, problems = self._linear
        if problems < FEWEST:
            return Span()
        # An AUROC is never noisier than a proportion of the rarer outcome's count, by Birnbaum and Klose's bound.
        sizes = (self._least, max(self._least, self._failing * self._passing))
        units = min(self._failing, self._passing)
        # Ratings that hardly vary show hardly any noise, so a made-up problem that ranks last is added.
        return proportion(value, float(np.hypot(self._linear.noise, CHANCE / units)), units, sizes, problems)

    def minus(self, other: Auroc) -> Span:
        """Paired: both must be over the same problems."""
        gap = self._linear.minus(other._linear)
        if min(gap.problems, other._linear.problems) < FEWEST:
            return Span()
        # As in `difference`, a made-up problem at each end keeps a few problems from looking sure.
        units = min(self._failing, self._passing, other._failing, other._passing)
        reach = float(np.hypot(gap.noise, 1 / (units + 2))) * reach_of(max(units, 2))
        return Span(gap.value, max(-1.0, gap.value - reach), min(1.0, gap.value + reach), gap.problems)


def _strata(failure: Floats, datasets: Ints) -> Iterator[tuple[int, Ints]]:
    """Each variant's problems in each data set, if they hold both a failure and a success."""
    for row, own in enumerate(failure):
        for dataset in np.unique(datasets):
            at = np.flatnonzero((datasets == dataset) & ~np.isnan(own))
            if len(at) > 1 and 0 < own[at].mean() < 1:
                yield row, at


def _within(score: Floats, failed: Floats) -> tuple[float, Floats]:
    rank = np.unique(score, return_inverse=True)[1]
    bad, good = failed / failed.sum(), (1 - failed) / (1 - failed).sum()
    bad_at, good_at = np.bincount(rank, bad), np.bincount(rank, good)
    beats, beaten = (good_at.cumsum() - good_at / 2)[rank], (1 - bad_at.cumsum() + bad_at / 2)[rank]
    value = round(float(bad @ beats), 12)
    return value, bad * (beats - value) + good * (beaten - value)
