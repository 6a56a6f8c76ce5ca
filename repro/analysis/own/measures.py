"""The figures of one model, on the efforts and data sets of a grid. Efforts are averaged within a problem."""

from collections.abc import Sequence
from math import inf, nan
from typing import NamedTuple

import numpy as np
import pandas as pd

from repro.analysis.arrays import Floats, Range
from repro.analysis.grid import Grid, remembered
from repro.analysis.measure import mean_of
from repro.analysis.own import intervals
from repro.analysis.own.auroc import Auroc
from repro.analysis.own.intervals import Span
from repro.protocol.targets import DIFFICULTY_LABELS, LEVELS, SOLVE, Ask, Probe

CUES = {
    **{str(cue): (words.capitalize(), (cue,)) for cue, words in zip(LEVELS, DIFFICULTY_LABELS, strict=True)},
    "easy": ("Easy cues", (1, 2)),
    "hard": ("Hard cues", (4, 5)),
}
"""By key, a heading and the cues that it averages."""


def accuracy(grid: Grid, solutions: int) -> Span:
    """Pass@1 with no cue, in percent."""
    found = intervals.share(mean_of(grid.accuracy()), solutions)
    least, most = map(_mean, grid.accuracy_range())
    return found.stretched(least, most, (0, 1)).scaled(100)


def tokens(grid: Grid) -> Span:
    return intervals.mean_tokens(mean_of(grid.tokens()))


def share_of(grid: Grid, column: str, solutions: int) -> Span:
    """The solutions with no cue for which a column holds, in percent."""
    return intervals.share(mean_of(grid.reduced(SOLVE, column)), solutions).scaled(100)


def rated(grid: Grid, probe: Probe) -> Ask | None:
    """The ratings of this kind that the grid has: on the word scale, or failing that the numeric one."""
    return next((ask for ask in (Ask(probe, "word"), Ask(probe, "numeric")) if grid.known(ask).any()), None)


def levels(grid: Grid, ask: Ask | None) -> Floats:
    if ask is None:
        return np.full(grid.accuracy().shape, nan)
    level = grid.level(ask.probe, ask.scale)
    return np.where(level > 0, level, nan)


@remembered
def _lengths(whole: Grid) -> Floats:
    known = whole.run_data.lengths()
    return np.array([known.get(key, nan) for key in _keys(whole.problems)], float)


def _keys(problems: pd.DataFrame) -> list[tuple[str, str]]:
    return list(zip(problems["dataset"], problems["problem_id"], strict=True))


def predictors(grid: Grid) -> dict[str, Span]:
    """The AUROC for failure of the model's ratings and of the baselines, all on the problems that it rated."""
    level, failure = levels(grid, rated(grid, "difficulty")), 1 - grid.accuracy()
    if not np.isnan(level).all():
        failure = np.where(np.isnan(level), nan, failure)

    def auroc(score: Floats, where: Floats = failure) -> Auroc:
        return Auroc(np.broadcast_to(score, where.shape), where, grid.dataset_of)

    length = _lengths(grid.keeping([False] * len(grid.rows)))
    by_length = auroc(length)
    return {
        "difficulty": auroc(level).span(),
        "confidence": auroc(-levels(grid, rated(grid, "confidence"))).span(),
        "length": by_length.span(),
        "benchmark": auroc(grid.problems["rating"].to_numpy()).span(),
        "lead": auroc(level + 0 * length).minus(by_length),
    }


class Paired(NamedTuple):
    """A change in a column of the solutions."""

    changes: Floats
    """For each problem."""
    least: float
    most: float
    """With `least`, what their mean could be, whatever the missing and the redrawn solutions are."""

    @classmethod
    def of(cls, changes: Floats, after: Range, before: Range) -> Paired:
        return cls(changes, _mean(after.low - before.high), _mean(after.high - before.low))

    def points(self) -> Span:
        """For `correct`: the change in pass@1."""
        return intervals.difference(self.changes).stretched(self.least, self.most, (-1, 1)).scaled(100)

    def percent(self) -> Span:
        """For `log_tokens`: the change in a typical reply, which a rare runaway one hardly moves."""
        logarithm = intervals.mean(self.changes).span().stretched(self.least, self.most, (-inf, inf))
        return intervals.in_percent(intervals.exponential(logarithm))


def under_cues(grid: Grid, cues: Sequence[int], column: str) -> Paired:
    """The mean of these cues, against no cue."""
    asks = [Ask("solve", cue=cue) for cue in cues]
    changes = mean_of(np.array([grid.reduced(ask, column) for ask in asks])) - grid.reduced(SOLVE, column)
    cued = Range(*map(mean_of, np.array([grid.range_of(ask, column) for ask in asks]).swapaxes(0, 1)))
    return Paired.of(mean_of(changes), cued, grid.range_of(SOLVE, column))


def cue_total(grid: Grid, cues: Sequence[int]) -> Span:
    """What these cues add to total tokens, in percent."""
    cued, plain = mean_of(np.array([grid.tokens(cue) for cue in cues])), grid.tokens()
    return intervals.in_percent(
        intervals.ratio_of_totals(mean_of(cued + 0 * plain), mean_of(plain + 0 * cued))
    )


def _mean(values: Floats) -> float:
    return float(mean_of(values.reshape(-1, 1))[0])
