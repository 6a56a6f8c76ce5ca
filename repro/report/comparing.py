"""Sets models or checkpoints side by side, problem by problem, and says what they did not share."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path

import pandas as pd

from repro.analysis.arrays import in_order
from repro.analysis.grid import Grid
from repro.analysis.own.cautions import all_cautions
from repro.analysis.own.counts import flagged
from repro.analysis.own.measures import CUES
from repro.analysis.own.pairing import differences
from repro.analysis.targets.model_report import ALL
from repro.core.errors import ReproError
from repro.core.run_data import RunData
from repro.protocol.models import PAPER_MODELS
from repro.protocol.variant import EFFORTS
from repro.report.model_summary import ON_RATINGS, marks_of
from repro.report.text_tables import counted, listed
from repro.store.bundle import read_each
from repro.store.conditions import Conditions, contrasts, differing, read_conditions, reworded
from repro.store.loading import load_run_data

MOST_PAIRS = 100
COLUMNS = (
    "baseline", "other", "dataset", "effort", "measure", "baseline_value", "other_value", "difference", "low", "high",
    "problems",
)  # fmt: skip
_SETTINGS = ("budget", "max_tokens", "temperature", "top_p", "top_k", "reasoning_effort", "engine")
_PROBLEM = ["dataset", "problem_id"]


@dataclass(frozen=True)
class Comparison:
    table: pd.DataFrame
    """A row for each pair, data set, effort and measure. A difference is the other's value minus the baseline's."""
    warnings: tuple[str, ...]
    """What was left out, and what differs besides the models."""


@dataclass(frozen=True, eq=False)
class Entrant:
    """One model in one run."""

    name: str
    model: str
    run_data: RunData
    conditions: Conditions
    cautions: list[str]
    """The marks that its own report would carry."""

    @cached_property
    def hard_cues(self) -> set[int]:
        return set(self.samples["cue"].unique()) & set(CUES["hard"][1])

    @cached_property
    def samples(self) -> pd.DataFrame:
        return self.run_data.samples[self.run_data.samples["model"] == self.model]

    @cached_property
    def problems(self) -> set[tuple[str, str]]:
        return set(self.samples[_PROBLEM].drop_duplicates().itertuples(index=False, name=None))

    @cached_property
    def efforts(self) -> list[str]:
        return in_order(self.samples["effort"].unique(), EFFORTS)


def compare_runs(inputs: Sequence[Path]) -> Comparison:
    """`inputs` are run folders or bundles. The first holds the baselines."""
    runs = []
    with tempfile.TemporaryDirectory() as place, read_each(inputs, Path(place)) as stores:
        for path, store in zip(inputs, stores, strict=True):
            run_data, conditions = load_run_data(store), read_conditions(store, str(path))
            models = in_order(run_data.samples["model"].unique(), PAPER_MODELS)
            if not models:
                raise ReproError(f"{path} holds no samples yet. Leave it out.")
            suffix = f" in {path}" * (len(inputs) > 1)
            runs.append(
                [Entrant(m + suffix, m, run_data, conditions, _cautions(run_data, m)) for m in models]
            )
    pairs = _pairs(runs)
    rows: list[tuple[object, ...]] = []
    paired = {entrant for pair in pairs for entrant in pair}
    warnings = [f"Left out: {each.name}, which no other run has." for each in runs[0] if each not in paired]
    for baseline, other in pairs:
        shared = (baseline.problems & other.problems) - set(_changed(baseline, other))
        warnings += _warnings(baseline, other)
        rows += _rows(baseline, other, shared)
    if not rows:
        raise ReproError(" ".join(["The runs share nothing that can be compared.", *dict.fromkeys(warnings)]))
    return Comparison(pd.DataFrame(rows, columns=list(COLUMNS)), tuple(dict.fromkeys(warnings)))


def _cautions(run_data: RunData, model: str) -> list[str]:
    found = all_cautions(flagged(run_data, run_data.samples["model"] == model))
    return marks_of(caution for caution in found if caution.doubt in ON_RATINGS)


def _pairs(runs: list[list[Entrant]]) -> list[tuple[Entrant, Entrant]]:
    """A model meets its namesake in the first run, or failing one, all of that run's models."""
    pairs = list(combinations(runs[0], 2)) if len(runs) == 1 else []
    for other in (entrant for run in runs[1:] for entrant in run):
        pairs += [
            (each, other) for each in [each for each in runs[0] if each.model == other.model] or runs[0]
        ]
    if not pairs:
        raise ReproError(
            "There is only one model to compare. Name a second run, or a run with several models."
        )
    if len(pairs) > MOST_PAIRS:
        raise ReproError(
            f"That makes {len(pairs):,} pairs of models, and the limit is {MOST_PAIRS}. Name fewer runs."
        )
    return pairs


def _changed(baseline: Entrant, other: Entrant) -> list[tuple[str, str]]:
    both = baseline.problems & other.problems
    return [key for key in differing(baseline.conditions.problems, other.conditions.problems) if key in both]


def _warnings(baseline: Entrant, other: Entrant) -> Iterator[str]:
    pair, ours, theirs = f"{baseline.name} and {other.name}", baseline.conditions, other.conditions
    if changed := _changed(baseline, other):
        yield (
            f"Left out: {counted(len(changed), 'problem')}, such as {' '.join(changed[0])}, whose text, answers or "
            f"tests differ between {ours.name} and {theirs.name} under the same id."
        )
    for one, rest in ((baseline, other), (other, baseline)):
        if alone := one.problems - rest.problems:
            datasets = listed(sorted({dataset for dataset, _ in alone}))
            yield f"Left out: {counted(len(alone), 'problem')} of {datasets}, met by {one.name} and not {rest.name}."
        if efforts := [effort for effort in one.efforts if effort not in rest.efforts]:
            yield f"Left out: effort {listed(efforts)}, which {one.name} has and {rest.name} lacks."
        if cues := sorted(one.hard_cues - rest.hard_cues):
            yield f"Left out: cue {listed([str(cue) for cue in cues])}, which {one.name} has and {rest.name} lacks."
        if one.cautions:
            yield f"Caution for {one.name}: {listed(one.cautions)}. Its own report gives the counts."
        if reason := one.run_data.no_verdicts:
            yield f"{one.conditions.name} says nothing about a model. {reason}"
    if ours.setup.imported or theirs.setup.imported:
        yield f"For {pair}, prompts and settings could not be checked, because samples were imported."
        return
    for effort in (effort for effort in baseline.efforts if effort in other.efforts):
        settings = ours.variants[baseline.model, effort], theirs.variants[other.model, effort]
        if found := list(contrasts(*settings, _SETTINGS)):
            yield f"At effort {effort}, {pair} differ in {listed(found)}, which may explain a gap."
    if kinds := reworded(ours, theirs):
        yield f"{ours.name} and {theirs.name} word their {listed(kinds)} differently, which may explain a gap."
    if ours.setup.ratings != theirs.setup.ratings:
        yield f"{pair} vote on {ours.setup.ratings} and {theirs.setup.ratings} ratings. More give a better AUROC."
    if differing(ours.graders, theirs.graders):
        yield f"{ours.name} and {theirs.name} were graded by different rules. Run `repro regrade` on the older one."


def _rows(baseline: Entrant, other: Entrant, shared: set[tuple[str, str]]) -> Iterator[tuple[object, ...]]:
    efforts = [effort for effort in baseline.efforts if effort in other.efforts]
    if not (shared and efforts):
        return
    grid = _together(baseline, other, shared)
    for dataset in (*grid.datasets, *[None] * (len(grid.datasets) > 1)):
        for effort in efforts:
            part = grid.where(efforts=[effort], datasets=[dataset] if dataset else None)
            for measure, before, after, change in differences(part) if len(part.rows) == 2 else ():
                yield baseline.name, other.name, dataset or ALL, effort, measure, before, after, *change


def _together(baseline: Entrant, other: Entrant, shared: set[tuple[str, str]]) -> Grid:
    """The shared problems of both as one run, in which the baseline's model sorts first."""
    sides = [
        each.samples[pd.MultiIndex.from_frame(each.samples[_PROBLEM]).isin(shared)].assign(model=str(side))
        for side, each in enumerate((baseline, other))
    ]
    names = dict.fromkeys(("model", "effort", *_PROBLEM, "probe", "scale"), "category")
    samples = pd.concat(sides, ignore_index=True).astype(names)
    problems = baseline.run_data.problems
    problems = problems[pd.MultiIndex.from_frame(problems[_PROBLEM]).isin(shared)]
    return Grid.of(RunData(samples, problems, frozenset(), imported=True))
