"""Resampling of problems, as a matrix of weights.

A statistic is computed once for every column, and the row of results is called its *draws*. Column 0 is the
run itself. Then come bootstrap resamples, which show noise, and random parts of the run, which show how a
statistic shrinks on fewer problems.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from repro.analysis.arrays import Floats, Ints

RESAMPLES = 400
PARTS = 60
"""How many random parts are drawn at each of the two sizes."""
SIZES = (0.7, 0.35)
COLUMNS = 1 + RESAMPLES + len(SIZES) * PARTS

type Sums = Callable[[NDArray[Any], int, NDArray[Any] | float], Floats]

_RESAMPLED = slice(1, 1 + RESAMPLES)
_SEED = 658
_SMALLEST_STRATUM = 5
_BLOCK = 8192


class Resampling:
    def __init__(self, datasets: Ints) -> None:
        """Problems are drawn within their data sets, as the study draws them."""
        # Resampling a few problems among themselves shows almost no noise, so tiny data sets are pooled.
        strata = np.where(np.bincount(datasets)[datasets] < _SMALLEST_STRATUM, -1, datasets)
        self._datasets = datasets
        self._weights = np.ones((len(datasets), COLUMNS), np.uint8)
        for place, stratum in enumerate(np.unique(strata)):
            members = np.flatnonzero(strata == stratum)
            self._weights[members, 1:] = _weights(place, len(members))

    def by_dataset(self, values: Floats) -> Floats:
        """[data set, ..., draw]: the totals of `values` [..., problem] over each data set's problems."""
        flat = values.reshape(-1, values.shape[-1])
        totals = np.zeros((self._datasets.max() + 1, len(flat), COLUMNS))
        for dataset, total in enumerate(totals):
            members = np.flatnonzero(self._datasets == dataset)
            for start in range(0, len(members), _BLOCK):
                block = members[start : start + _BLOCK]
                total += flat[:, block] @ self._weights[block].astype(float)
        return totals.reshape(len(totals), *values.shape[:-1], COLUMNS)

    def sums(self, groups: NDArray[Any], count: int, values: NDArray[Any] | float = 1.0) -> Floats:
        """Draws of the total of `values` in each group. `groups` is [..., problem], and -1 counts nowhere."""
        return _sums(self._weights, groups, count, values)

    def jackknifed(self, statistic: Callable[[Sums], Floats]) -> Floats:
        """Draws of a statistic over small groups, whose noise comes from leaving out each problem in turn.

        A resample can't vary a group of one problem, so the bootstrap shows too little of such a statistic's
        noise. The jackknife's variance is on average no smaller than the true one (the Efron-Stein inequality).
        Each problem's influence is then weighted as the resamples weight it, so draws stay paired with all others.
        `statistic` is given a stand-in for `sums`, and gives [..., draw].
        """
        problems = len(self._weights)
        folds = min(problems, RESAMPLES)  # More problems than that are left out several at a time.
        weights = self._weights.copy()
        weights[:, _RESAMPLED] = np.arange(problems)[:, None] % max(1, folds) != np.arange(RESAMPLES)
        draws = statistic(partial(_sums, weights))
        without = draws[..., 1 : 1 + folds]
        influence = without.sum(axis=-1, keepdims=True) / max(1, folds) - without
        draws[..., _RESAMPLED] = draws[..., :1] + influence @ (self._weights[:folds, _RESAMPLED] - 1.0)
        return draws


def _sums(
    weights: NDArray[np.uint8], groups: NDArray[Any], count: int, values: NDArray[Any] | float
) -> Floats:
    values = np.broadcast_to(values, groups.shape)
    totals = np.zeros((count, COLUMNS))
    for start in range(0, len(weights), _BLOCK):
        block = slice(start, start + _BLOCK)
        part, group = weights[block].astype(float), groups[..., block]
        at = np.nonzero(group >= 0)
        members = csr_array((values[..., block][at], (group[at], at[-1])), (count, len(part)), float)
        totals += members @ part
    return totals


@lru_cache(maxsize=128)
def _weights(stratum: int, size: int) -> NDArray[np.uint8]:
    rng = np.random.default_rng([_SEED, stratum])
    resamples = [
        np.bincount(rng.integers(size, size=size), minlength=size).astype("u1") for _ in range(RESAMPLES)
    ]
    # Each smaller part lies inside a larger one, which makes their difference less noisy.
    places = np.stack([rng.permutation(size) for _ in range(PARTS)])
    return np.vstack([*resamples, *(places < share * size for share in SIZES)]).T


def noise(draws: Floats) -> float:
    """The standard error; NaN if the statistic is undefined in more than a tenth of the resamples."""
    resampled = draws[_RESAMPLED]
    defined = resampled[~np.isnan(resampled)]
    return float(defined.std()) if len(defined) >= 0.9 * RESAMPLES else np.nan


def growth(draws: Floats) -> float:
    """How far the statistic moves away from zero when the problems are multiplied by e."""
    larger, smaller = draws[1 + RESAMPLES :].reshape(len(SIZES), PARTS)
    steps = (larger - smaller)[~np.isnan(larger - smaller)]
    slope = float(steps.mean() / np.log(SIZES[0] / SIZES[1])) if len(steps) else 0.0
    return slope if slope * draws[0] > 0 else 0.0
