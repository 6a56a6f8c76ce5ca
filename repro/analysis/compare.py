"""From a measure to a value beside the paper's: whether the two can be compared, and the rule that does it.

`expected/` holds the paper's numbers, and docs/trust-a-verdict.md gives the reasons for the rule.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from math import isnan, sqrt
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from repro.analysis.measure import Z_95, Estimate, Measure, widened
from repro.analysis.results import Table, Value, Verdict
from repro.core.datasets import DATASETS
from repro.core.resources import ROOT
from repro.core.settings import read_settings
from repro.protocol.models import OPEN_MODELS, PAPER_MODELS, label
from repro.protocol.variant import EFFORTS

WIDE = "tolerance wider than the effect"
THIN = "fewer trials than the paper"
_FEWEST_TRIALS = 4
"""The paper's solutions a problem, and the fewest ratings that decide its vote."""
_COMPLETE = 0.95
_RARE = 0.1

FEWEST_PROBLEMS = 10
LEAST_SHARE = 0.1
_Z_ONE_SIDED = 1.645
_LEAST_OF_EFFECT = 1 / 3
"""A wide tolerance must not let "no effect" pass for an effect that the paper shows clearly."""


class Expectation(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    value: float
    """As the paper prints it, or the middle of a range."""
    span: float = 0.0
    """Half the width of that range, or of the rounding of a rough figure. The tolerance includes it."""
    noise: float
    """The standard deviation of the number between studies of the paper's size."""
    tolerance: float
    tolerance_open: float | None = None
    """For a number that pools all six models: the tolerance when API models are missing."""


class Expectations(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    place: str
    """Where the paper prints them."""
    z: float
    """How many standard deviations a tolerance spans. It grows with the number of values."""
    values: dict[str, Expectation]


@cache
def expectations(target: str) -> Expectations:
    return read_settings(ROOT / "expected" / f"{target}.toml", Expectations)


class Scope(NamedTuple):
    """What the paper computed a number from."""

    models: Sequence[str] = PAPER_MODELS
    efforts: Sequence[str] = EFFORTS
    datasets: Sequence[str] = tuple(DATASETS)


def shown(target: str, key: str, measure: Measure, note: str = "") -> Value:
    """A value that the paper has no number for."""
    return _value(target, key, measure, measure.estimate(), note)


def compared(target: str, key: str, measure: Measure, scope: Scope) -> Value:
    """A value with its verdict against `expected/<target>.toml`."""
    table = expectations(target)
    if key not in table.values:
        return shown(target, key, measure, "The paper has no such number.")
    paper, grid = table.values[key], measure.grid.having(measure.measured)
    models = [model for model in scope.models if model in grid.paper_models]
    tolerance, marks = paper.tolerance, []
    if paper.tolerance_open and set(OPEN_MODELS) <= set(models) < set(scope.models):
        tolerance, scope = paper.tolerance_open, scope._replace(models=models)
        marks.append(f"{len(models)} of {len(PAPER_MODELS)} models")
    if obstacle := _obstacle(measure, scope):
        # It still stands beside the paper's number, so its interval allows for the run's smaller size.
        size = measure.measured.any(axis=0).sum() / sum(DATASETS[name].size for name in scope.datasets)
        value = _value(target, key, measure, measure.estimate(min(1.0, size)), obstacle)
        retired = set(scope.models).isdisjoint(OPEN_MODELS)
        return replace(value, expected=paper.value, tolerance=tolerance, retired=retired)
    return judged(target, key, measure, _share(measure, scope), tolerance, marks)


def judged(
    target: str, key: str, measure: Measure, share: float, tolerance: float, marks: Sequence[str]
) -> Value:
    """A value that is comparable with the paper's, from a run of `share` times its size."""
    table, found = expectations(target), measure.estimate(share)
    paper = table.values[key]
    verdict, note = rule(found, share, paper, tolerance, table.z)
    thin = [ask for ask in measure.counted if measure.grid.arrays.usual_trials(ask) < _FEWEST_TRIALS]
    if verdict == "mismatch" and any(ask.probe != "solve" for ask in thin):
        verdict, note = "inconclusive", f"{note} But its votes have fewer ratings, which could be the cause."
    value = _value(target, key, measure, found, note)
    sparse = found.problems < _RARE * measure.measured.any(axis=0).sum()
    return replace(
        value,
        expected=paper.value,
        tolerance=tolerance,
        verdict=verdict,
        marks=(*value.marks, *marks, *[THIN] * bool(thin), *[WIDE] * (tolerance >= abs(paper.value))),
        rare=bool(verdict == "inconclusive" and share >= _COMPLETE and sparse),
    )


def unjudged(table: Table, name: str, title: str, note: str) -> Table:
    """A variation on one of the paper's tables: it stands beside the paper's numbers, without verdicts."""

    def plain(value: Value) -> Value:
        return replace(value, target=name, verdict="not_comparable", note=note, rare=False)

    return replace(table.map(plain), name=name, title=title, note=note)


def _value(target: str, key: str, measure: Measure, found: Estimate, note: str) -> Value:
    if isnan(found.value) and found.problems and "undefined" not in note:
        note = f"{note} It is undefined: a column is constant.".strip()
    return Value(
        target,
        key,
        found.value,
        found.low,
        found.high,
        note=note,
        marks=("imported",) if measure.grid.run_data.imported else (),
        problems=found.problems,
        rests_on=partial(measure.grid.sample_ids, measure.counted),
    )


def _obstacle(measure: Measure, scope: Scope) -> str:
    grid, run_data = measure.grid, measure.grid.run_data
    if reason := run_data.no_verdicts:
        return reason
    if not run_data.paper_protocol:
        return "The run's trial counts or cue wordings are not the paper's."
    # A model with samples, but none for this number, is unfinished. That is inconclusive, and no obstacle.
    ran = {model for model, _ in grid.arrays.variants} - set(run_data.substitutes)
    wanted = OPEN_MODELS if len(scope.models) == len(PAPER_MODELS) else scope.models
    if lacking := [model for model in wanted if model not in ran]:
        return f"The run has no samples of {', '.join(map(label, lacking))}."
    if lacking := [d for d in scope.datasets if d not in run_data.paper_datasets or d not in grid.datasets]:
        return f"The run lacks the paper's problems of {', '.join(map(label, lacking))}."
    return ""


def _share(measure: Measure, scope: Scope) -> float:
    """The run's size over the paper's. A harmonic mean, so the thinnest (variant, data set) weighs most."""
    grid, sizes = measure.grid, np.array([DATASETS[name].size for name in scope.datasets])
    wanted = [(model, effort) for model in scope.models for effort in scope.efforts]
    if not set(wanted) <= set(grid.variants):
        return 0.0
    members = grid.dataset_of[:, None] == [grid.datasets.index(name) for name in scope.datasets]
    counts = measure.measured[[grid.variants.index(variant) for variant in wanted]].astype(int) @ members
    return float(1 / np.average((sizes / counts).mean(axis=0), weights=sizes)) if counts.all() else 0.0


class Ruling(NamedTuple):
    verdict: Verdict
    note: str


def rule(found: Estimate, share: float, paper: Expectation, tolerance: float, z: float) -> Ruling:
    """`share` is the run's size over the paper's."""
    if share < LEAST_SHARE:
        return Ruling("inconclusive", "Too few of the study's problems have been measured for a verdict.")
    if found.problems < FEWEST_PROBLEMS:
        return Ruling("inconclusive", f"Fewer than {FEWEST_PROBLEMS} problems fall in this cell.")
    if isnan(found.noise):
        return Ruling("inconclusive", "It is undefined, or nearly so: a column is constant.")

    ours = max(found.noise, paper.noise / sqrt(share))
    # The paper's number is one draw too, with the noise that ours would have at its size.
    both = widened(z, found.problems) * ours * sqrt(1 + share)
    beyond_usual = max(0.0, both**2 - 2 * (z * paper.noise) ** 2)
    limit = paper.span + sqrt((tolerance - paper.span) ** 2 + beyond_usual)
    gaps = sorted((found.value - paper.value, found.projected - paper.value))
    if gaps[0] > limit or gaps[1] < -limit:
        return Ruling("mismatch", "It is further from the paper than the noise of both studies explains.")

    still_to_move = _Z_ONE_SIDED * ours * sqrt(max(0.0, 1 - share))
    if max(-gaps[0], gaps[1]) > tolerance:
        return Ruling("inconclusive", "It is outside the tolerance, but this run's noise could explain that.")
    if Z_95 * ours > tolerance or abs(found.projected - paper.value) + still_to_move > tolerance:
        return Ruling("inconclusive", "It is within the tolerance, but too noisy to count as a match.")
    if abs(paper.value) > z * paper.noise and found.projected / paper.value < _LEAST_OF_EFFECT:
        return Ruling("inconclusive", "It is within the tolerance, but under a third of the paper's effect.")
    return Ruling("match", "")
