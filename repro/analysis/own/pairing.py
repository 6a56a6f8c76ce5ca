"""Paired differences between two models, or two checkpoints, on the problems that both met."""

from collections.abc import Iterator
from math import nan
from typing import NamedTuple

import numpy as np

from repro.analysis import extremes
from repro.analysis.arrays import Floats
from repro.analysis.grid import Grid
from repro.analysis.own import intervals, measures
from repro.analysis.own.auroc import Auroc
from repro.analysis.own.intervals import Span
from repro.protocol.targets import LEVELS, SOLVE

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


def _under_hard_cues(grid: Grid) -> Iterator[Difference]:
    sides, cues = (grid.single(0), grid.single(1)), measures.CUES["hard"][1]
    growth = _both(np.array([measures.under_cues(side, cues, "log_tokens").changes for side in sides]))
    effects = [intervals.mean(row) for row in growth]
    # In points of percent, so each side's influence is scaled by the slope of its exponential.
    before, after = (
        each._replace(value=100 * np.expm1(each.value), influence=100 * np.exp(each.value) * each.influence)
        for each in effects
    )
    yield Difference("hard_cue_tokens", before.value, after.value, after.minus(before).span())
    points = _both(np.array([measures.under_cues(side, cues, "correct").changes for side in sides]))
    yield Difference(
        "hard_cue_accuracy", *_means(100 * points), intervals.difference(_change(points), 2).scaled(100)
    )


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
