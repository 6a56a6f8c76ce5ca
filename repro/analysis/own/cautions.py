"""When a model's figures can't be taken at face value."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from repro.analysis.grid import Grid
from repro.analysis.own.counts import BY_CUE, count_samples
from repro.analysis.own.findings import Caution, Doubt
from repro.analysis.own.measures import levels, rated
from repro.protocol.targets import LEVELS

SHARES: dict[Doubt, float] = {
    "truncated": 0.1,
    "unanswered": 0.25,
    "missing": 0.05,
    "unrated": 0.05,
    "redrawn": 0.05,
    "cut": 0.5,
    "overran": 0.05,
}
"""The share of samples from which each is a reason for caution."""
LEAST_LABEL_MASS = 0.25


def all_cautions(grid: Grid) -> Iterator[Caution]:
    """`grid` is as `flagged` gives it."""
    rows: Any = count_samples(grid).itertuples()
    for row in rows:
        yield from cautions(grid.where([row.model], [row.effort], [row.dataset]), row)


def cautions(part: Grid, counts: Any) -> Iterator[Caution]:
    """For one effort and data set. `counts` is its row of `count_samples`."""
    place, ask = (counts.effort, counts.dataset), rated(part, "difficulty")
    level = levels(part, ask)
    level = level[~np.isnan(level)]
    found: dict[Doubt, tuple[int, int]] = {
        "truncated": (counts.truncated, counts.solutions),
        "unanswered": (counts.unanswered, counts.solutions),
        "overran": (counts.overran, counts.solutions),
        "missing": (counts.due - counts.graded, counts.due),
        "unrated": (counts.listed - len(level) if ask else 0, counts.listed),
        "redrawn": (counts.redrawn, counts.samples),
        # Only the effect of a cue is in doubt, and only if the thinking had any room.
        "cut": (
            counts.cut * (counts.solutions > counts.plain_solutions and counts.effort != "none"),
            counts.solutions,
        ),
    }
    for doubt, (count, total) in found.items():
        if count > 0 and count >= SHARES[doubt] * total:
            yield Caution(doubt, *place, int(count), int(total))
        elif doubt in BY_CUE:
            yield from _under_some_cues(doubt, counts)
    if counts.label_mass < LEAST_LABEL_MASS:
        yield Caution("label_mass", *place, float(counts.label_mass), len(level))
    if len(level) > 1 and level.min() == level.max():
        yield Caution("constant", *place, int(level[0]), len(level))
    if counts.plain_graded and counts.plain_right in (0, counts.plain_graded):
        graded = int(counts.plain_graded)
        yield Caution("all_right" if counts.plain_right else "all_wrong", *place, graded, graded)


def _under_some_cues(doubt: Doubt, counts: Any) -> Iterator[Caution]:
    """What befalls one cue's solutions alone is rare among all of them, and passes for the effect of a cue."""
    found = {
        cue: (getattr(counts, f"{doubt}_{cue}"), getattr(counts, f"solutions_{cue}")) for cue in (0, *LEVELS)
    }
    if hit := {cue: pair for cue, pair in found.items() if pair[0] >= max(2, SHARES[doubt] * pair[1])}:
        count, total = map(sum, zip(*hit.values(), strict=True))
        yield Caution(doubt, counts.effort, counts.dataset, int(count), int(total), tuple(hit))
