"""Judges a claim. It is as strong as the weakest of the parts on which it has to hold."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import inf, isnan, nan
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from repro.analysis.arrays import Mask
from repro.analysis.claims.associations import is_constant
from repro.analysis.claims.definitions import ClaimTest, all_claims
from repro.analysis.claims.parts import FEWEST_IN_A_PART, SPLITS, Split
from repro.analysis.claims.statistics import Statistic
from repro.analysis.extremes import has_gaps
from repro.analysis.grid import Grid, remembered
from repro.analysis.measure import widened
from repro.analysis.resampling import noise
from repro.analysis.results import Claim, Decision
from repro.protocol.models import OPEN_MODELS, label
from repro.protocol.targets import Ask, Scale
from repro.protocol.variant import EFFORTS

FEWEST_PROBLEMS = 30
_PROBE_WORDS = {
    "difficulty": "difficulty ratings",
    "confidence": "confidence ratings",
    "difficulty_after": "ratings after solving",
}


class ErrorRates(NamedTuple):
    """The chance, where the truth lies on the bar, that one look at a run wrongly does each."""

    confirming: float
    contradicting: float


REPORT = ErrorRates(confirming=0.025, contradicting=0.005)
"""A target needs all its claims confirmed, but one contradiction fails it, so contradicting is held tighter."""


class Reading(NamedTuple):
    """A statistic on one part of a run."""

    value: float
    least: float
    most: float
    """With `least`, what the value could be if no sample were missing or redrawn."""
    noise: tuple[float, float]
    """The standard errors of `least` and `most`."""
    problems: int
    """Of the part's variant that has the fewest."""

    def interval(self, below: float, above: float) -> tuple[float, float]:
        """With these chances that the truth lies below it and above it."""
        if self.problems < 3 or isnan(sum(self.noise)):
            return -inf, inf
        down, up = (widened(-ndtri(chance), self.problems) for chance in (below, above))
        return self.least - down * self.noise[0], self.most + up * self.noise[1]

    def mirrored(self) -> Reading:
        return Reading(-self.value, -self.most, -self.least, self.noise[::-1], self.problems)


class Part(NamedTuple):
    """Signs are turned so that higher is better for the claim."""

    name: str
    grid: Grid
    reading: Reading
    low: float
    high: float
    clears: bool


@dataclass(frozen=True)
class Finding:
    grid: Grid
    """The variants that the claim was tested on."""
    decision: Decision
    value: float
    low: float
    high: float
    problems: int
    remarks: tuple[str, ...]
    open_parts: tuple[Grid, ...]
    """The parts that keep it from being confirmed."""


@remembered
def read(grid: Grid, statistic: Statistic, scale: Scale) -> Reading:
    asks = statistic.asks(scale)
    low = seen = high = statistic.draws(grid, scale, 0)
    if _is_uncertain(grid.with_all_variants(), asks):
        low, high = statistic.draws(grid, scale, -1), statistic.draws(grid, scale, 1)
    value, error = float(seen[0]), noise(low)
    least, most = float(np.fmin(low[0], value)), float(np.fmax(high[0], value))
    problems = int(reached(grid, asks).sum(axis=1).min())
    return Reading(value, least, most, (error, error if high is low else noise(high)), problems)


@remembered
def _is_uncertain(grid: Grid, asks: tuple[Ask, ...]) -> bool:
    """Whether any sample is unknown or any rating is constant. If not, the worst case is what was seen."""
    return any(
        has_gaps(grid, ask, "correct") or has_gaps(grid, ask, "log_tokens")
        if ask.probe == "solve"
        else has_gaps(grid, ask, "rating") or is_constant(grid, ask).any()
        for ask in asks
    )


@remembered
def reached(grid: Grid, asks: tuple[Ask, ...]) -> Mask:
    """The (variant, problem) cells that the run has come to with all of the asks."""
    return np.logical_and.reduce([grid.reached(ask) for ask in asks])


def tested_on(grid: Grid, test: ClaimTest) -> Grid:
    """The paper's models alone where its four open ones are there, and otherwise all models that have the samples."""
    if test.datasets:
        present = grid.run_data.paper_datasets & set(grid.datasets)
        grid = replace(grid, datasets=tuple(name for name in test.datasets if name in present))
    grid = grid.having(reached(grid, test.asks))
    if set(OPEN_MODELS) <= set(grid.paper_models):
        counts = grid.arrays.problems_met
        grid = grid.split()[0].where(
            [m for m in grid.models if m in OPEN_MODELS or counts[m] >= FEWEST_PROBLEMS]
        )
    if test.open_weights:
        # A run of the paper's API models alone is tested on those.
        grid = grid.where([m for m in grid.models if m in OPEN_MODELS or m not in grid.paper_models] or None)
    met = np.logical_or.reduce([grid.reached(ask).any(axis=0) for ask in test.asks])
    return grid.where(datasets=[grid.datasets[place] for place in np.unique(grid.dataset_of[met])])


def examine(grid: Grid, test: ClaimTest, rates: ErrorRates) -> Finding | None:
    """None if the run lacks the samples or the design to test the claim."""
    grid = tested_on(grid, test)
    if not grid.rows or not test.statistic.testable(grid):
        return None
    # Each split's parts, and how many of them may fail.
    splits = [(_parts(grid, test, split), 0) for split in test.each]
    splits += [(parts := _parts(grid, test, split), (len(parts) - 1) // 2) for split in test.most]
    splits += [(parts := _parts(grid, test, split), len(parts) // 2) for split in test.half]
    count = sum(len(parts) for parts, _ in splits)
    if not count:
        return None
    problems = int(reached(grid, test.asks).sum(axis=1).min())
    fewest = min(problems, FEWEST_IN_A_PART)
    values, lows, highs, open_parts = [], [], [], []
    for parts, spare in (split for split in splits if split[0]):
        # Where some parts may fail, each has that many more chances to pass by luck. And since any one part can
        # contradict the claim, they all share that allowance.
        own = ErrorRates(rates.confirming / (1 + spare), rates.contradicting / count)
        judged = [_judge_part(name, part, test, own, fewest) for name, part in parts]
        values.append(sorted(judged, key=_strength)[spare])
        lows.append(sorted(part.low for part in judged)[spare])
        highs.append(sorted(part.high for part in judged)[spare])
        if len(failing := [part for part in judged if not part.clears]) > spare:
            open_parts += failing
    weakest, low, high, sign = min(values, key=_strength), min(lows), min(highs), test.sign
    remarks = [f"The value is that of {weakest.name}."] if count > 1 else []
    decision: Decision = "undecided"
    grids = tuple(part.grid for part in open_parts)
    if shortfall := _shortfall(grid, test, problems):
        grids = (grid,)
        remarks.append(shortfall)
    elif high < sign * test.bar:
        decision = "contradicted"
    elif open_parts:
        remarks += _obstacles(grid, test, open_parts, low > sign * test.bar)
    else:
        decision = "confirmed"
    ends = [nan, nan] if (low, high) == (-inf, inf) else sorted((sign * low, sign * high))
    low, high = map(float, np.clip(ends, *test.statistic.bounds) + 0.0)
    return Finding(
        grid, decision, sign * weakest.reading.value + 0.0, low, high, problems, tuple(remarks), grids
    )


def judge_claim(grid: Grid, name: str) -> Claim:
    test = all_claims()[name]
    words, found = (name, test.statement, test.description), examine(grid, test, REPORT)
    reason = grid.run_data.no_verdicts
    if found is None:
        if lacking := [ask for ask in test.asks if not grid.reached(ask).any()]:
            note = f"The run has no {in_words(lacking)}."
            return Claim(*words, "untested" if reason else "undecided", place=test.place, note=note)
        return Claim(
            *words, "untested", place=test.place, note="The run lacks the models or problems for it."
        )
    note = reason or " ".join([f"Tested on {covered(found.grid)}.", *found.remarks])
    verdict = "untested" if reason else found.decision
    return Claim(*words, verdict, found.value, found.low, found.high, test.place, found.problems, note)


def covered(grid: Grid) -> str:
    """The grid's models, each with its efforts where the paper or the run has others too."""
    efforts = {model: grid.where([model]).efforts for model in grid.models}
    every = {*EFFORTS, *grid.with_all_variants().efforts}
    return ", ".join(
        label(model) + ("" if set(own) == every else f" (effort {' and '.join(own)})")
        for model, own in efforts.items()
    )


def in_words(asks: Iterable[Ask]) -> str:
    def kind(ask: Ask) -> str:
        if ask.probe == "solve":
            return "solutions under cues" if ask.cue else "solutions"
        return f"{_PROBE_WORDS[ask.probe]} on the {ask.scale} scale"

    return "; ".join(dict.fromkeys(map(kind, asks)))


def _parts(grid: Grid, test: ClaimTest, split: Split) -> list[tuple[str, Grid]]:
    if split in ("thinking", "variant"):
        grid = grid.keeping(
            [model not in test.excused or effort == "none" for model, effort in grid.variants]
        )
    parts = ((name, part.having(reached(part, test.asks))) for name, part in SPLITS[split][1](grid))
    return [(name, part) for name, part in parts if part.rows and test.statistic.testable(part)]


def _judge_part(name: str, grid: Grid, test: ClaimTest, rates: ErrorRates, fewest: int) -> Part:
    reading = read(grid, test.statistic, test.scale)
    if test.sign < 0:
        reading = reading.mirrored()
    low, high = reading.interval(*rates) if reading.problems >= fewest else (-inf, inf)
    estimate_bar = test.bar if test.estimate_bar is None else test.estimate_bar
    clears = low > test.sign * test.bar and reading.least > test.sign * estimate_bar
    return Part(name, grid, reading, low, high, clears)


def _shortfall(grid: Grid, test: ClaimTest, problems: int) -> str:
    """What the run has too little of for any decision; empty if nothing."""
    if problems < FEWEST_PROBLEMS:
        return f"It takes at least {FEWEST_PROBLEMS} problems for each model and effort."
    # A run takes the data sets in turn, so stopping early never leaves one of them out for only some asks.
    each = np.array([grid.reached(ask) for ask in test.asks])
    for place, name in enumerate(grid.datasets):
        has = each[..., grid.dataset_of == place].any(axis=2)
        if (has.any(axis=0) & ~has.all(axis=0)).any():
            return f"A model lacks one kind of its samples on all of {label(name)}."
    return ""


def _strength(part: Part) -> float:
    """An undefined value is the weakest."""
    return -inf if isnan(part.reading.value) else part.reading.value


def _obstacles(grid: Grid, test: ClaimTest, open_parts: list[Part], interval_clears: bool) -> list[str]:
    readings = [part.reading for part in open_parts]
    remarks = [f"It is open for {'; '.join(dict.fromkeys(part.name for part in open_parts))}."]
    if min(reading.problems for reading in readings) < FEWEST_IN_A_PART:
        return [*remarks, f"A part takes at least {FEWEST_IN_A_PART} problems."]
    if any(isnan(reading.value + sum(reading.noise)) for reading in readings):
        remarks.append("A rating or a grade is constant there, or nearly so, or there is none.")
    elif any(reading.least < reading.most for reading in readings):
        unknown = grid.unknown(test.asks) or "constant ratings"
        remarks.append(f"The interval allows for the worst that {unknown} could hide.")
    if interval_clears:
        remarks.append("The interval clears its bar, but the estimate does not.")
    return remarks
