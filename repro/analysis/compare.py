"""From a measure to a value beside the paper's: whether the two can be compared, and the rule that does it.

`expected/` holds the paper's numbers, and docs/trust-a-verdict.md gives the reasons for the rule.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from math import isnan, sqrt
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from repro.analysis.grid import Grid
from repro.analysis.measure import Z_95, Estimate, Measure, widened
from repro.analysis.results import Table, Value, Verdict
from repro.core.datasets import DATASETS
from repro.core.resources import ROOT
from repro.core.settings import read_settings
from repro.protocol.models import OPEN_MODELS, PAPER_MODELS, label
from repro.protocol.variant import EFFORTS

WIDE = "tolerance wider than the effect"
ROUGH = "judged on row means"
THIN = "fewer trials than the paper"
HIDDEN = "Missing, redrawn or ungraded samples could change the verdict."
_TOO_FEW = "Too few of the study's problems have been measured for a verdict."
_FEWEST_TRIALS = 4
"""The paper's solutions a problem, and the fewest ratings that decide its vote."""
_COMPLETE = 0.95
_RARE = 0.1

FEWEST_PROBLEMS = 10
LEAST_SHARE = 0.1
SMALL_SHARE, SMALL_PANEL = 0.25, 2
"""The share of the problems, and the number of open models, for which `tolerance_small` is derived."""
_LEAST_SMALL_SHARE = 0.95 * SMALL_SHARE
_Z_ONE_SIDED = 1.645
_LEAST_OF_EFFECT = 1 / 3
"""A wide tolerance must not let "no effect" pass for an effect that the paper shows clearly."""


class Expectation(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    value: float
    """As the paper prints it, or the middle of a range."""
    models: tuple[str, ...] = ()
    """Whose it is, where the text quotes it for some models. Of several, it is the largest."""
    span: float = 0.0
    """Half the width of that range, or of the rounding of a rough figure. The tolerance includes it."""
    noise: float
    """The standard deviation of the number between studies of the paper's size."""
    tolerance: float
    tolerance_open: float | None = None
    """For a number that pools all six models: the tolerance when API models are missing. None if it needs them."""
    tolerance_small: float | None = None
    """Marks the mean of a table's row: its tolerance in a small run, whose single cells are too noisy to match."""


class Expectations(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    place: str
    """Where the paper prints them."""
    z: float
    """How many standard deviations a tolerance spans. It grows with the number of values."""
    values: dict[str, Expectation]

    @property
    def judges_small_runs(self) -> bool:
        return any(paper.tolerance_small for paper in self.values.values())


@cache
def expectations(target: str) -> Expectations:
    return read_settings(ROOT / "expected" / f"{target}.toml", Expectations)


class Scope(NamedTuple):
    """What the paper computed a number from."""

    models: Sequence[str] = PAPER_MODELS
    efforts: Sequence[str] = EFFORTS
    datasets: Sequence[str] = tuple(DATASETS)
    by_model: bool = False
    """It sums up a value for each model or pair of models, so absent models could account for any difference."""


def shown(target: str, key: str, measure: Measure, note: str = "") -> Value:
    """A value that the paper has no number for."""
    return _value(target, key, measure, measure.estimate(), note)


def compared(target: str, key: str, measure: Measure, scope: Scope) -> Value:
    """A value with its verdict against `expected/<target>.toml`."""
    table = expectations(target)
    if key not in table.values:
        return shown(target, key, measure, "The paper has no such number.")
    paper, panel = table.values[key], _smaller_panel(measure, scope)
    scope = scope._replace(models=panel or scope.models)
    lacking = [model for model in OPEN_MODELS if panel and model not in panel]
    tolerance = paper.tolerance_open if panel and paper.tolerance_open else paper.tolerance

    def beside(note: str, excused: bool) -> Value:
        """It still stands beside the paper's number, so its interval allows for the run's smaller size."""
        size = measure.measured.any(axis=0).sum() / sum(DATASETS[name].size for name in scope.datasets)
        value = _value(target, key, measure, measure.estimate(min(1.0, size)), note)
        return replace(value, expected=paper.value, tolerance=tolerance, excused=excused)

    if obstacle := _obstacle(measure, scope):
        return beside(obstacle, excused=set(scope.models).isdisjoint(OPEN_MODELS))
    if panel and not paper.tolerance_open:
        return beside(f"The paper's number is over six models, and this is over {len(panel)}.", excused=True)
    if lacking and not table.judges_small_runs:
        return beside(_no_samples_of(lacking), excused=False)

    share, marks = _share(measure, scope), [f"{len(panel)} of {len(PAPER_MODELS)} models"] * bool(panel)
    value = judged(target, key, measure, share, tolerance, marks)
    if paper.tolerance_small:
        return _as_row_mean(value, measure.estimate(share), share, paper, few=bool(lacking))
    if table.judges_small_runs and (lacking or (share < _COMPLETE and value.verdict == "inconclusive")):
        return _as_cell_of_small_run(value, measure.estimate(share), share, scope.models, table)
    if panel and scope.by_model and value.verdict == "mismatch":
        return replace(
            value, verdict="inconclusive", note=f"{value.note} But the absent models could be the cause."
        )
    return value


def _smaller_panel(measure: Measure, scope: Scope) -> list[str]:
    """The models that stand for the paper's six, in a number that pools them; empty if all or too few are here."""
    grid = measure.grid.having(measure.measured)
    present = {*grid.paper_models, *_started(grid).intersection(OPEN_MODELS)}
    enough = len(present.intersection(OPEN_MODELS)) >= SMALL_PANEL
    return (
        [model for model in PAPER_MODELS if model in present]
        if enough and present < set(scope.models) == set(PAPER_MODELS)
        else []
    )


def _as_row_mean(value: Value, found: Estimate, share: float, paper: Expectation, few: bool) -> Value:
    """A mean can hold its table back but is never a mismatch, so its tolerance can be a narrow one."""
    if unusable := _unusable(value, found, share):
        return unusable
    # Variance grows as 1 / share, from the complete run's tolerance to the small one's.
    way = 1.0 if few else min(1.0, max(0.0, 1 / share - 1) / (1 / SMALL_SHARE - 1))
    tolerance = round(sqrt((1 - way) * value.tolerance**2 + way * (paper.tolerance_small or 0) ** 2), 3)
    value = replace(value, tolerance=tolerance)
    ends = [found.moved(step) for step in found.hidden]
    if all(abs(end.value - paper.value) <= tolerance and not _faint(end, paper) for end in ends):
        return replace(value, verdict="match", note="")
    if not few and share >= _COMPLETE and all(end.value / paper.value > 1 for end in ends):
        # The fewer models are pooled, the stronger rho runs. In a complete run the cells set the limit to that.
        note = "It is stronger than the paper's, which the single cells are left to judge."
        return replace(value, verdict="inconclusive", note=note, excused=True)
    return _far(value, found)


def _as_cell_of_small_run(
    value: Value, found: Estimate, share: float, models: Sequence[str], table: Expectations
) -> Value:
    """It only must not stand out. It is no mismatch, since two models need not behave as six do together."""
    if unusable := _unusable(value, found, share):
        return unusable
    paper = table.values[value.key]
    clear = abs(paper.value) > table.z * paper.noise / sqrt(share * len(models) / len(PAPER_MODELS))
    for end in map(found.moved, found.hidden):
        if _rule(end, share, paper, value.tolerance, table.z).verdict == "mismatch" or (
            clear and _faint(end, paper)
        ):
            return _far(value, found)
    return replace(
        value,
        verdict="inconclusive" if set(OPEN_MODELS) <= set(models) else "not_comparable",
        note="In a run this small, a cell is judged through the mean of its row.",
        marks=(*value.marks, ROUGH),
        excused=True,
    )


def _unusable(value: Value, found: Estimate, share: float) -> Value | None:
    if isnan(found.noise):
        return value
    return replace(value, verdict="inconclusive", note=_TOO_FEW) if share < _LEAST_SMALL_SHARE else None


def _far(value: Value, found: Estimate) -> Value:
    seems = "is, or missing or redrawn samples could make it," if any(found.hidden) else "is"
    return replace(
        value, verdict="inconclusive", note=f"It {seems} too far from the paper's to count as a match."
    )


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
    least, most = measure.extremes
    emptied = note == HIDDEN or most - least > tolerance
    return replace(
        value,
        expected=paper.value,
        tolerance=tolerance,
        verdict=verdict,
        marks=(*value.marks, *marks, *[THIN] * bool(thin), *[WIDE] * (tolerance >= abs(paper.value))),
        rare=bool(verdict == "inconclusive" and share >= _COMPLETE and sparse and not emptied),
    )


def unjudged(table: Table, name: str, title: str, note: str) -> Table:
    """A variation on one of the paper's tables: it stands beside the paper's numbers, without verdicts."""

    def plain(value: Value) -> Value:
        return replace(value, target=name, verdict="not_comparable", note=note, rare=False, excused=False)

    return replace(table.map(plain), name=name, title=title, note=note)


def _value(target: str, key: str, measure: Measure, found: Estimate, note: str) -> Value:
    if isnan(found.value) and found.problems and "undefined" not in note:
        note = f"{note} It is undefined: a column is constant, or has fewer than four points.".strip()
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
    if lacking := [model for model in scope.models if model not in _started(grid)]:
        return _no_samples_of(lacking)
    if lacking := [d for d in scope.datasets if d not in run_data.paper_datasets or d not in grid.datasets]:
        return f"The run lacks the paper's problems of {', '.join(map(label, lacking))}."
    return ""


def _started(grid: Grid) -> set[str]:
    """A model with samples, but none for some number, is unfinished. That is inconclusive, and no obstacle."""
    return {model for model, _ in grid.arrays.variants} - set(grid.run_data.substitutes)


def _no_samples_of(models: Iterable[str]) -> str:
    return f"The run has no samples of {', '.join(map(label, models))}."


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
    """`share` is the run's size over the paper's. A verdict has to hold whatever the unknown samples are."""
    down, up = found.hidden
    nearest = min(max(paper.value - found.value, down), up)
    rulings = [_rule(found.moved(step), share, paper, tolerance, z) for step in {0.0, down, up, nearest}]
    if len({ruling.verdict for ruling in rulings}) > 1:
        return Ruling("inconclusive", HIDDEN)
    return _rule(found, share, paper, tolerance, z)


def _rule(found: Estimate, share: float, paper: Expectation, tolerance: float, z: float) -> Ruling:
    if share < LEAST_SHARE:
        return Ruling("inconclusive", _TOO_FEW)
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
    if abs(paper.value) > z * paper.noise and _faint(found, paper):
        return Ruling("inconclusive", "It is within the tolerance, but under a third of the paper's effect.")
    return Ruling("match", "")


def _faint(found: Estimate, paper: Expectation) -> bool:
    return found.projected / paper.value < _LEAST_OF_EFFECT
