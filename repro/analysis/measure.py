"""A statistic with its draws, and the estimate that they give."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import hypot, isnan, log, nan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

from repro.analysis.arrays import Floats, Mask, ratio
from repro.analysis.grid import Grid
from repro.analysis.resampling import COLUMNS, growth, noise
from repro.protocol.targets import Ask

Z_95 = 1.96
CORRELATION = (-1.0, 1.0)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    projected: float
    """What the value would be at the paper's size."""
    noise: float
    """The standard error of `projected`."""
    problems: int
    hidden: tuple[float, float] = (0.0, 0.0)
    """How far missing, redrawn and ungraded samples could move the value, down and up."""

    def moved(self, step: float) -> Estimate:
        return self._replace(value=self.value + step, projected=self.projected + step)


@dataclass(frozen=True, eq=False)
class Measure:
    grid: Grid
    draws: Floats
    counted: Mapping[Ask, Mask]
    """For each ask, the grid's (variant, problem) cells that enter it."""
    pool: Mask | None = None
    """The cells that were measured, where only some of them, such as those at one level, enter it."""
    bounds: tuple[float, float] = field(kw_only=True)
    """The range of the quantity, which no interval leaves."""
    least_noise: float = 0.0
    """Resampling can't show noise that a few problems happen to lack."""
    shrinks: bool = False
    """It is nearer to zero on fewer problems."""
    worst: tuple[float, float] | None = None
    """The lowest and highest value that it could take, whatever the missing, redrawn and ungraded samples are."""

    @cached_property
    def entered(self) -> Mask:
        return np.logical_or.reduce(list(self.counted.values()))

    @property
    def measured(self) -> Mask:
        return self.entered if self.pool is None else self.pool

    @property
    def problems(self) -> int:
        return int(self.entered.any(axis=0).sum())

    @property
    def extremes(self) -> tuple[float, float]:
        """`worst`, taken to hold the value itself."""
        ends = (self.draws[0], *(self.worst or ()))
        return float(np.fmin.reduce(ends)), float(np.fmax.reduce(ends))

    def minus(self, other: Measure) -> tuple[float, float]:
        """The `worst` of its difference from another."""
        return self.extremes[0] - other.extremes[1], self.extremes[1] - other.extremes[0]

    def estimate(self, share: float = 1.0, z: float = Z_95) -> Estimate:
        """`share` is the run's size over the paper's. The interval allows for both sizes."""
        value, problems = float(self.draws[0]), self.problems
        error = noise(self.draws) if problems > 2 else nan
        if isnan(value) or isnan(error):
            return Estimate(value, nan, nan, value, nan, problems)
        error = max(error, self.least_noise)
        shift = -log(share) * growth(self.draws) if self.shrinks and share > 0 else 0.0
        # The shift is an extrapolation, so half of it counts as noise.
        wider, reach = hypot(error, shift / 2), widened(z, problems)
        least, most = self.extremes
        low = least + min(-reach * error, shift - reach * wider)
        high = most + max(reach * error, shift + reach * wider)
        low, high, projected = (
            min(max(x, self.bounds[0]), self.bounds[1]) for x in (low, high, value + shift)
        )
        return Estimate(value, low, high, projected, wider, problems, (least - value, most - value))


def widened(z: float, problems: int) -> float:
    """The Student quantile that stands for a normal one when noise is estimated from few problems."""
    return float(stdtrit(problems - 1, ndtr(z)))


def mean_of(draws: Floats) -> Floats:
    """Over the first axis, leaving out what is undefined."""
    return ratio(np.nansum(draws, axis=0), (~np.isnan(draws)).sum(axis=0))


def averaged(grid: Grid, parts: Sequence[Measure]) -> Measure:
    """The mean of one measure for each of the grid's variants."""
    if not parts:
        return absent(grid)
    counted = {ask: np.vstack([part.counted[ask] for part in parts]) for ask in parts[0].counted}
    defined = [part for part in parts if not isnan(part.draws[0])]
    least, most = mean_of(np.array([part.extremes for part in defined]).reshape(-1, 2))
    return replace(
        parts[0],
        grid=grid,
        draws=mean_of(np.array([part.draws for part in defined]).reshape(-1, COLUMNS)),
        counted=counted,
        pool=np.vstack([part.measured for part in parts]),
        least_noise=hypot(*(part.least_noise for part in defined)) / max(1, len(defined)),
        worst=(least, most) if any(part.worst for part in defined) else None,
    )


def absent(grid: Grid) -> Measure:
    """Stands for a number of the paper for which the run has nothing."""
    nowhere = np.zeros((len(grid.rows), len(grid.dataset_of)), bool)
    return Measure(grid, np.full(COLUMNS, nan), {Ask("solve"): nowhere}, bounds=(nan, nan))


def tidy(measures: Iterable[tuple[Sequence[Any], Measure]], *names: str) -> pd.DataFrame:
    """A row for each measure of one variant. `names` are those of the keys that come with it."""
    rows = [(*m.grid.variants[0], *keys, m.problems, *m.estimate()[:3]) for keys, m in measures]
    return pd.DataFrame(rows, columns=["model", "effort", *names, "problems", "value", "low", "high"])
