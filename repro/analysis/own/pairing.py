"""Paired differences between two models, or two checkpoints, on the problems that both met."""

from collections.abc import Iterator
from math import inf, nan
from typing import NamedTuple

import numpy as np

from repro.analysis import extremes
from repro.analysis.arrays import Floats
from repro.analysis.grid import Grid
from repro.analysis.measure import mean_of
from repro.analysis.own import intervals, measures
from repro.analysis.own.auroc import Auroc
from repro.analysis.own.intervals import Span
from repro.protocol.targets import LEVELS, SOLVE, Ask

MEASURES = {
    "accuracy": "Accuracy (%)",
    "typical_tokens": "Tokens of a typical reply",
    "mean_tokens": "Mean tokens",
    "cut_off": "Cut off (%)",
    "rating": "Mean difficulty rating",
    "auroc": "AUROC of its rating",
    "hard_cue_tokens": "Hard cues: typical tokens (%)",
    "hard_cue_accuracy": "Hard cues: accuracy (points)",
}
IN_PERCENT = ("typical_tokens", "mean_tokens")
"""Their differences are in percent of the baseline's value."""


class Difference(NamedTuple):
    measure: str
    baseline: float
    other: float
    """Both are over the shared problems alone."""
    change: Span


def differences(grid: Grid) -> Iterator[Difference]:
    """`grid` has two variants, the baseline first, and only problems that both met."""
    yield from (found for found in _differences(grid) if found.change.defined)


def _differences(grid: Grid) -> Iterator[Difference]:
    accuracy, tokens = _both(grid.accuracy()), _both(grid.tokens())
    yield Difference("accuracy", *_means(100 * accuracy), _paired(grid, "correct").points())
    before, after = np.exp(_means(_both(grid.reduced(SOLVE, "log_tokens"))))
    yield Difference("typical_tokens", before, after, _paired(grid, "log_tokens").percent())
    total = intervals.in_percent(intervals.ratio_of_totals(tokens[1], tokens[0]))
    yield Difference("mean_tokens", *_means(tokens), total)
    if np.nansum(cut_off := _both(grid.reduced(SOLVE, "truncated"))):
        yield Difference(
            "cut_off", *_means(100 * cut_off), intervals.difference(_change(cut_off)).scaled(100)
        )
    level = _both(measures.levels(grid, measures.rated(grid, "difficulty")))
    yield Difference("rating", *_means(level), intervals.difference(_change(level), len(LEVELS) - 1))
    ours, theirs = (Auroc(level[[row]], 1 - accuracy[[row]], grid.dataset_of) for row in (0, 1))
    yield Difference("auroc", ours.span().value, theirs.span().value, theirs.minus(ours))
    yield from _under_hard_cues(grid)


def _shared_hard_cues(grid: Grid) -> list[int]:
    return [cue for cue in measures.CUES["hard"][1] if grid.reached(Ask("solve", cue=cue)).any(axis=1).all()]


def _under_hard_cues(grid: Grid) -> Iterator[Difference]:
    if not (cues := _shared_hard_cues(grid)):
        return

    def effects(column: str) -> tuple[Floats, Floats]:
        """Each side's changes, under the cues that both have on a problem, and the ends of what their mean could be."""
        each = [
            _both(grid.reduced(Ask("solve", cue=cue), column) - grid.reduced(SOLVE, column)) for cue in cues
        ]
        ends = [measures.under_cues(grid.single(side), cues, column)[1:] for side in (0, 1)]
        return mean_of(np.array(each)), np.array(ends)

    growth, ends = effects("log_tokens")
    # In points of percent, so each side's influence is scaled by the slope of its exponential.
    before, after = (
        each._replace(value=100 * np.expm1(each.value), influence=100 * np.exp(each.value) * each.influence)
        for each in map(intervals.mean, growth)
    )
    change = after.minus(before).span().stretched(*_apart(100 * np.expm1(ends)), (-inf, inf))
    yield Difference("hard_cue_tokens", before.value, after.value, change)
    points, ends = effects("correct")
    change = intervals.difference(_change(points), 2).stretched(*_apart(ends), (-2, 2))
    yield Difference("hard_cue_accuracy", *_means(100 * points), change.scaled(100))


def _apart(ends: Floats) -> tuple[float, float]:
    """From [side, least or most] to the least and the most that the second side can lie above the first."""
    return ends[1, 0] - ends[0, 1], ends[1, 1] - ends[0, 0]


def _paired(grid: Grid, column: str) -> measures.Paired:
    ends = grid.range_of(SOLVE, column)
    return measures.Paired.of(
        _change(grid.reduced(SOLVE, column)), extremes.row(ends, 1), extremes.row(ends, 0)
    )


def _both(values: Floats) -> Floats:
    """[side, problem], with NaN on both sides where either has it."""
    return np.where(np.isnan(values).any(axis=0), nan, values)


def _change(values: Floats) -> Floats:
    return values[1] - values[0]


def _means(values: Floats) -> tuple[float, float]:
    return intervals.mean(values[0]).value, intervals.mean(values[1]).value
