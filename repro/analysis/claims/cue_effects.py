"""What cues change, paired within a problem. Each effect is [variant, draw], in log tokens or in pass@1."""

from typing import Literal, NamedTuple

import numpy as np

from repro.analysis.arrays import Floats, Range, ratio
from repro.analysis.claims.associations import for_each_variant
from repro.analysis.extremes import Column, Lean, members, opposite, values
from repro.analysis.grid import Grid
from repro.protocol.targets import LEVELS, Ask, Scale

type Solved = Literal["correct", "log_tokens"]


class Comparison(NamedTuple):
    cue: int
    control: int
    """Another cue, or 0 for none."""
    levels: tuple[int, int] | None = None
    """The lowest and highest perceived level of the problems that count. None takes all, and needs no rating."""


type Contrast = tuple[Comparison, ...]

HARD_CUES, EASY_CUES = (4, 5), (1, 2)
HARD_OVER_NONE = tuple(Comparison(cue, 0) for cue in HARD_CUES)
EASY_OVER_NONE = tuple(Comparison(cue, 0) for cue in EASY_CUES)
HARD_OVER_EASY = (Comparison(4, 2), Comparison(5, 1))
OVERSTATING = tuple(Comparison(cue, 0, (1, cue - 1)) for cue in HARD_CUES)
ANY_OVERSTATING = tuple(Comparison(cue, 0, (1, cue - 1)) for cue in LEVELS[1:])
UNDERSTATING = tuple(Comparison(cue, 0, (cue + 1, 5)) for cue in EASY_CUES)
OVER_AND_UNDER = tuple(
    Comparison(level + gap, level - gap, (level, level)) for level, gap in ((2, 1), (3, 1), (3, 2), (4, 1))
)
"""A cue against the one that is as far below the perceived level as it is above."""
FAR_OVER_NEAR = tuple(Comparison(5, level + 1, (level, level)) for level in (1, 2, 3))
"""The hardest cue against the one just above the perceived level."""


def asks_of(contrast: Contrast, scale: Scale) -> tuple[Ask, ...]:
    solves = {Ask("solve", cue=cue) for each in contrast for cue in (each.cue, each.control)}
    return (*sorted(solves), *[Ask("difficulty", scale)] * any(each.levels for each in contrast))


@for_each_variant
def effect(grid: Grid, contrast: Contrast, solved: Solved, scale: Scale, lean: Lean) -> Floats:
    """The mean difference between a cue and its control."""
    changes = np.hstack(
        [
            _solved(grid, cue, solved, lean) - _solved(grid, control, solved, opposite(lean))
            for cue, control, _ in contrast
        ]
    )
    counted = ~np.isnan(changes)
    if any(each.levels for each in contrast):
        level = values(grid, Ask("difficulty", scale), "rating")
        ends = Range(*np.tile(level.ends if lean else [level.seen] * 2, len(contrast)))
        wanted = np.array([each.levels or (LEVELS[0], LEVELS[-1]) for each in contrast], float)
        limits = Range(*wanted.T.repeat(len(grid.dataset_of), axis=1))
        counted = members(ends, limits, changes, np.ones(1), lean)
    total, count = (
        each.reshape(len(grid.rows), len(contrast), -1).sum(axis=1)
        for each in (np.where(counted, changes, 0), counted)
    )
    return ratio(*grid.resampling.by_dataset(np.array([total, count])).sum(axis=0))


def total_ratio(grid: Grid, contrast: Contrast, lean: Lean) -> Floats:
    """All tokens under the cues over all tokens under their controls, for a contrast that needs no rating."""
    totals = np.zeros((2, len(grid.rows), len(grid.dataset_of)))
    for cue, control, _ in contrast:
        pair = np.array(
            [_solved(grid, cue, "tokens", lean), _solved(grid, control, "tokens", opposite(lean))]
        )
        totals += np.where(np.isnan(pair).any(axis=0), 0, pair)
    return ratio(*grid.resampling.by_dataset(totals).sum(axis=(0, 2)))


@for_each_variant
def slope(grid: Grid, solved: Solved, lean: Lean) -> Floats:
    """The change for each step from the easiest cue to the hardest, by least squares within each problem."""
    steps = np.array(LEVELS) - np.mean(LEVELS)
    rises = sum(
        step * _solved(grid, cue, solved, lean if step > 0 else opposite(lean))
        for cue, step in zip(LEVELS, steps, strict=True)
        if step
    )
    return mean_over_problems(grid, rises / (steps**2).sum())


def mean_over_problems(grid: Grid, found: Floats) -> Floats:
    known = ~np.isnan(found)
    return ratio(*grid.resampling.by_dataset(np.array([np.where(known, found, 0), known])).sum(axis=0))


def _solved(grid: Grid, cue: int, solved: Column, lean: Lean) -> Floats:
    return values(grid, Ask("solve", cue=cue), solved).leaning(lean)
