"""Two things that bound what a run can show: solutions at the thinking cap, and the choice of grading.

These are counts of the run's own samples, so they have no intervals.
"""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from repro.analysis.claims.definitions import all_claims
from repro.analysis.claims.judging import judge_claim
from repro.analysis.grid import Grid
from repro.analysis.registry import analysis
from repro.analysis.results import Row, Table, TargetResult, Value
from repro.protocol.models import label
from repro.protocol.targets import DIFFICULTY_LABELS, Target

GRADING_COLUMNS = {
    "kit": "The kit's",
    "published": "Published",
    "change": "Change",
    "kit_only": "Only the kit passes",
    "published_only": "Only published passes",
}


@analysis("cap_and_grading")
def cap_and_grading(grid: Grid, target: Target) -> TargetResult:
    samples = grid.run_data.samples
    solves = samples[samples["probe"] == "solve"]
    capped = (solves["cut"] & (solves["effort"] != "none")).any()
    tables = [_cap_table(grid, target, solves)] if capped else []
    if "correct_published" in solves and len(both := solves.dropna(subset=["correct", "correct_published"])):
        tables += _grading_tables(grid, target, both)
    if not tables:
        return TargetResult(
            target, reason="No solution is recorded as cut, and none has a published verdict."
        )
    return TargetResult(target, tuple(tables))


def _cap_table(grid: Grid, target: Target, solves: pd.DataFrame) -> Table:
    thinking = solves[(solves["effort"] != "none") & (solves["cut"] | solves["thinking_tokens"].notna())]
    with_cuts = set(thinking["model"][thinking["cut"]])
    capped = thinking[thinking["model"].isin(with_cuts)]
    efforts = [effort for effort in grid.efforts if effort != "none"]
    groups = dict(iter(capped.groupby(["model", "effort"], observed=True)))

    def cell(model: str, effort: str) -> Value | None:
        part = groups.get((model, effort))
        return None if part is None else _percent(target, f"cap.{model}.{effort}", part, part["cut"])

    rows = (Row(label(m), tuple(cell(m, e) for e in efforts)) for m in grid.models if m in with_cuts)
    note = (
        f"{capped['cut'].sum():,} of these {len(capped):,} solutions used their whole thinking budget. "
        "A cue can't lengthen such thinking, so it can show only in the answer."
    )
    if others := [label(m) for m in grid.models if m not in with_cuts and (thinking["model"] == m).any()]:
        note += f" None is recorded at a cap for {', '.join(others)}."
    title = "Solutions at the thinking cap, in percent"
    return Table(f"{target.name}_cap", title, "Effort", tuple(efforts), tuple(rows), 1, note)


def _grading_tables(grid: Grid, target: Target, both: pd.DataFrame) -> Iterator[Table]:
    def row(name: str, key: str, part: pd.DataFrame) -> Row:
        kit, published = part["correct"].astype(int), part["correct_published"].astype(int)
        counted: list[pd.Series] = [kit, published, kit - published, kit > published, published > kit]
        cells = zip(GRADING_COLUMNS, counted, strict=True)
        return Row(name, tuple(_percent(target, f"grading.{key}.{column}", part, c) for column, c in cells))

    by_model = dict(iter(both.groupby("model", observed=True)))
    by_cue = dict(iter(both.groupby("cue")))
    gained, lost = ((sign * (both["correct"] - both["correct_published"]) > 0).sum() for sign in (1, -1))
    columns = tuple(GRADING_COLUMNS.values())
    yield Table(
        f"{target.name}_by_model",
        "Pass@1 under the kit's grading and the published one, in percent",
        "Model",
        columns,
        (*(row(label(m), m, by_model[m]) for m in grid.models if m in by_model), row("All", "all", both)),
        1,
        f"The two differ on {gained + lost:,} of {len(both):,} solutions: the kit passes {gained:,} that were "
        f"published as failures, and fails {lost:,} that were published as passes. Every verdict of this report "
        f"rests on the kit's grading. {_claims_that_change(grid)}",
    )
    cues = enumerate(("none", *DIFFICULTY_LABELS))
    rows = tuple(row(name, f"cue.{cue or 'none'}", by_cue[cue]) for cue, name in cues if cue in by_cue)
    yield Table(f"{target.name}_by_cue", "The two gradings by cue, in percent", "Cue", columns, rows, 1)


def _claims_that_change(grid: Grid) -> str:
    samples = grid.run_data.samples
    published = Grid.of(replace(grid.run_data, samples=samples.assign(correct=samples["correct_published"])))
    pairs = [(judge_claim(grid, name), judge_claim(published, name)) for name in all_claims()]
    changes = [
        f"`{a.name}` would be {b.verdict}, not {a.verdict}" for a, b in pairs if a.verdict != b.verdict
    ]
    return f"Under the published one, {'; '.join(changes) or 'every claim would keep its verdict'}."


def _percent(target: Target, key: str, part: pd.DataFrame, counted: pd.Series) -> Value:
    """The mean of `counted`. Its example transcripts are of the samples that count."""
    return Value(
        target.name,
        key,
        100 * int(counted.sum()) / len(part),
        problems=part.groupby(["dataset", "problem_id"], observed=True).ngroups,
        rests_on=part["sample_id"][counted != 0].tolist,
    )
