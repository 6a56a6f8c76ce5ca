"""From a measure to a value beside the paper's: whether the two can be compared, and on how much data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import isnan
from typing import NamedTuple

import numpy as np

from repro.analysis.evidence import Evidence
from repro.analysis.expected import expectations
from repro.analysis.labels import label
from repro.analysis.measure import Estimate, Measure
from repro.analysis.results import Table, Value
from repro.analysis.verdict import rule
from repro.problems.problem import DATASETS
from repro.protocol.variant import EFFORTS, OPEN_MODELS, PAPER_MODELS

WIDE = "tolerance wider than the effect"
THIN = "fewer trials than the paper"
_FEWEST_TRIALS = 4
"""The paper's solutions a problem, and the fewest ratings that decide its vote."""
_COMPLETE = 0.95
_RARE = 0.1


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
        size = measure.measured.any(axis=0).sum() / sum(DATASETS[name] for name in scope.datasets)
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


def no_verdicts(evidence: Evidence) -> str:
    """Why nothing in the run gets a verdict, claims included; empty if it may."""
    if evidence.demonstration:
        return "This run shows the pipeline, not the paper."
    return "Some replies came from a stand-in server." if evidence.rehearsal else ""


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
        marks=("imported",) if measure.grid.evidence.imported else (),
        problems=found.problems,
        rests_on=partial(measure.grid.sample_ids, measure.counted),
    )


def _obstacle(measure: Measure, scope: Scope) -> str:
    grid, evidence = measure.grid, measure.grid.evidence
    if reason := no_verdicts(evidence):
        return reason
    if not evidence.paper_protocol:
        return "The run's trial counts or cue wordings are not the paper's."
    # A model with samples, but none for this number, is unfinished. That is inconclusive, and no obstacle.
    ran = {model for model, _ in grid.arrays.variants} - set(evidence.substitutes)
    wanted = OPEN_MODELS if len(scope.models) == len(PAPER_MODELS) else scope.models
    if lacking := [model for model in wanted if model not in ran]:
        return f"The run has no samples of {', '.join(map(label, lacking))}."
    if lacking := [d for d in scope.datasets if d not in evidence.paper_datasets or d not in grid.datasets]:
        return f"The run lacks the paper's problems of {', '.join(map(label, lacking))}."
    return ""


def _share(measure: Measure, scope: Scope) -> float:
    """The run's size over the paper's. A harmonic mean, so the thinnest (variant, data set) weighs most."""
    grid, sizes = measure.grid, np.array([DATASETS[name] for name in scope.datasets])
    wanted = [(model, effort) for model in scope.models for effort in scope.efforts]
    if not set(wanted) <= set(grid.variants):
        return 0.0
    members = grid.dataset_of[:, None] == [grid.datasets.index(name) for name in scope.datasets]
    counts = measure.measured[[grid.variants.index(variant) for variant in wanted]].astype(int) @ members
    return float(1 / np.average((sizes / counts).mean(axis=0), weights=sizes)) if counts.all() else 0.0
