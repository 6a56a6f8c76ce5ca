"""Figures A2 and A7 and Appendix C's takeaway: how perceived difficulty moves with each epoch of fine-tuning."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from math import isnan, nan
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from repro.analysis import extremes
from repro.analysis.arrays import Floats, Mask, Range, in_order, ratio
from repro.analysis.claims.judging import FEWEST_PROBLEMS, REPORT
from repro.analysis.compare import expectations, judged, shown
from repro.analysis.grid import Grid
from repro.analysis.measure import Measure
from repro.analysis.registry import analysis
from repro.analysis.results import Claim, Row, Table, TargetResult, Value
from repro.core.datasets import TRAINING_PARTS
from repro.protocol.models import PAPER_BASES, label
from repro.protocol.targets import DIFFICULTY_LABELS, LEVELS, Ask, Target
from repro.protocol.tuning import ALTERED, PAPER_EPOCHS, PAPER_PROBLEMS, split_tuned

OTHER_DATA = "other AIME solutions"
IMPORTED = "The table doesn't say what its models were trained on. The paper's AIME solutions are not public."

BAR = 5
"""Points by which two models' changes must differ: half of what C.1 treats as no change."""


@dataclass(frozen=True, eq=False)
class EpochRatings:
    base: str
    grid: Grid
    """All of the run's fine-tuned variants."""
    ask: Ask
    rows: dict[int, int]
    """For each epoch that has ratings, its place among the grid's variants."""

    @property
    def name(self) -> str:
        plain = self.base.removesuffix(ALTERED)
        return (
            f"{label(plain)} (altered)" if plain in PAPER_BASES and plain != self.base else label(self.base)
        )

    @property
    def training(self) -> dict[str, Any]:
        """What the run noted about the training; empty for an imported table."""
        return self.grid.run_data.training.get(self.base, {})

    @property
    def last(self) -> int:
        """The epoch at which training ended, whether or not it has been rated yet."""
        if self.training:
            return len(self.training["losses"])
        return PAPER_EPOCHS if self.base in PAPER_BASES else max(1, *self.rows)

    @cached_property
    def rated(self) -> Mask:
        """The problems that every epoch has rated. Others would pass for a change."""
        return np.logical_and.reduce(self.grid.known(self.ask)[list(self.rows.values())])

    def share(self, epoch: int, level: int) -> Measure:
        """In percent."""
        measure = self._measure(self._shares(epoch)[level - 1], [epoch], (0, 100))
        if epoch not in self.rows:
            return measure
        rows = list(self.rows.values())
        reached = self.grid.reached(self.ask)[rows].all(axis=0)
        ends = np.array(self.grid.range_of(self.ask, "rating"))[:, self.rows[epoch], reached]
        return replace(measure, worst=extremes.of_share(Range(*ends), level))

    def change(self, level: int) -> Measure:
        """From the base to the last epoch, in points."""
        after, before = self.share(self.last, level), self.share(0, level)
        measure = self._measure(after.draws - before.draws, [0, self.last], (-100, 100))
        return replace(measure, worst=after.minus(before))

    def _shares(self, epoch: int) -> Floats:
        if epoch not in self._counts:
            return np.full_like(next(iter(self._counts.values())), np.nan)
        return 100 * ratio(self._counts[epoch], self._counts[epoch].sum(axis=0))

    @cached_property
    def _counts(self) -> dict[int, Floats]:
        groups = np.where(self.rated, self.grid.level(self.ask.probe, self.ask.scale) - 1, -1)
        return {
            epoch: self.grid.resampling.sums(groups[row], len(LEVELS)) for epoch, row in self.rows.items()
        }

    def _measure(self, draws: Floats, epochs: list[int], bounds: tuple[int, int]) -> Measure:
        cells = np.zeros((len(self.grid.rows), len(self.rated)), bool)
        if self.rows.keys() >= set(epochs):
            cells[[self.rows[epoch] for epoch in epochs]] = self.rated
        # A level that no problem happens to have is still uncertain by about one problem.
        return Measure(
            self.grid,
            draws,
            {self.ask: cells},
            bounds=bounds,
            least_noise=100 / max(1, int(self.rated.sum())),
        )


def epoch_ratings(grid: Grid, ask: Ask) -> list[EpochRatings]:
    """One for each fine-tuned model with such ratings, the paper's first."""
    grid = grid.having(grid.known(ask))
    rows: dict[str, dict[int, int]] = defaultdict(dict)
    for row, (model, effort) in enumerate(grid.variants):
        if (found := split_tuned(model)) and effort == grid.efforts[0]:
            rows[found[0]][found[1]] = row
    first = [base + suffix for suffix in ("", ALTERED) for base in PAPER_BASES]
    return [EpochRatings(base, grid, ask, dict(sorted(rows[base].items()))) for base in in_order(rows, first)]


@analysis("figure_a2", "figure_a7")
def finetuning(grid: Grid, target: Target) -> TargetResult:
    (ask,) = target.asks
    found = [ratings for ratings in epoch_ratings(grid, ask) if ratings.rated.any()]
    if not found:
        return TargetResult(target, reason="No problem has been rated at every epoch yet.")
    names = DIFFICULTY_LABELS if ask.scale == "word" else tuple(map(str, LEVELS))
    spread = f"{target.name}_levels"
    rows = tuple(row for ratings in found for row in _rows(spread, ratings))
    tables = [Table(spread, "Problems at each perceived level (%)", "Epoch", names, rows, digits=1)]
    if ask.scale == "word":  # the paper gives no number for the numeric scale
        numbers = tuple(_number(target.name, key, found) for key in expectations(target.name).values)
        tables.insert(0, Table(target.name, "The numbers in Appendix C.1", "", ("Value",), numbers, digits=1))
    notes = [note for ratings in found for note in ratings.training.get("notes", [IMPORTED])]
    notes += [_losses(ratings) for ratings in found if ratings.training]
    frames = {"levels": _frame(found)}
    return TargetResult(target, tuple(tables), (takeaway(found),), frames, notes=tuple(dict.fromkeys(notes)))


def _rows(table: str, ratings: EpochRatings) -> list[Row]:
    def row(title: str, epoch: int | None) -> Row:
        key = f"{ratings.base}.{'change' if epoch is None else f'epoch{epoch}'}"
        measures = (
            ratings.change(level) if epoch is None else ratings.share(epoch, level) for level in LEVELS
        )
        values = (shown(table, f"{key}.{level}", each) for level, each in zip(LEVELS, measures, strict=True))
        return Row(title, tuple(values), ratings.name)

    return [*(row(str(epoch or "Base"), epoch) for epoch in ratings.rows), row("Change", None)]


def _number(target: str, key: str, found: list[EpochRatings]) -> Row:
    """Keys are `MODEL.last.LEVEL` for a share after the last epoch, and `MODEL.change.LEVEL`."""
    base, kind, digit = key.rsplit(".", 2)
    level, paper = int(digit), expectations(target).values[key]
    value = Value(target, key, nan, note=f"The run has no ratings by {label(base)} under fine-tuning.")
    if ratings := next((each for each in found if each.base.removesuffix(ALTERED) == base), None):
        measure = ratings.change(level) if kind == "change" else ratings.share(ratings.last, level)
        obstacle = _obstacle(ratings)
        value = shown(target, key, measure, obstacle) if obstacle else _judged(target, key, measure, ratings)
    what = "change in points" if kind == "change" else "% after the last epoch"
    bound = f", at most {paper.span:g} either way" if not paper.value else ""
    cell = replace(value, expected=paper.value, tolerance=paper.tolerance)
    return Row(f"{DIFFICULTY_LABELS[level - 1].capitalize()}: {what}{bound}", (cell,), label(base))


def _judged(target: str, key: str, measure: Measure, ratings: EpochRatings) -> Value:
    share, tolerance = min(1.0, measure.problems / PAPER_PROBLEMS), expectations(target).values[key].tolerance
    value = judged(target, key, measure, share, tolerance, [OTHER_DATA])
    if value.verdict == "mismatch" and (unsolved := ratings.training.get("unsolved")):
        note = f"{value.note} But {unsolved} AIME problems had no solution to train on, and in the paper all had."
        return replace(value, verdict="inconclusive", note=note)
    return value


def _obstacle(ratings: EpochRatings) -> str:
    run_data = ratings.grid.run_data
    if reason := run_data.no_verdicts:
        return reason
    if ratings.base.endswith(ALTERED) or not run_data.paper_protocol:
        return "The run's training or its trial counts are not the paper's."
    datasets = set(ratings.grid.problems["dataset"][ratings.rated])
    if datasets != set(TRAINING_PARTS) or not datasets <= run_data.paper_datasets:
        return "The problems are not those of Appendix C."
    return ""


def _losses(ratings: EpochRatings) -> str:
    losses = ", ".join(f"{loss:.3f}" for loss in ratings.training["losses"])
    return f"Mean training loss of {ratings.name}, epoch by epoch: {losses}."


def _frame(found: list[EpochRatings]) -> pd.DataFrame:
    rows = [
        (
            ratings.base,
            ratings.name,
            epoch,
            level,
            int(ratings.rated.sum()),
            ratings.share(epoch, level).draws[0] / 100,
        )
        for ratings in found
        for epoch in ratings.rows
        for level in LEVELS
    ]
    return pd.DataFrame(rows, columns=["model", "name", "epoch", "level", "problems", "share"])


def takeaway(found: list[EpochRatings]) -> Claim:
    """The largest of many differences would look large by chance, so they share one allowance for error."""
    ask = found[0].ask
    claim = Claim(
        name=f"finetuning_differs.{ask.scale}",
        statement=f"Fine-tuning doesn't move all models' perceived difficulty in the same way ({ask.scale} scale).",
        test=f"At some level, two models' changes in the share of problems differ by more than {BAR} points.",
        verdict="untested",
        place="Appendix C.1",
    )
    changes = [[ratings.change(level) for level in LEVELS] for ratings in found]
    changes = [levels for levels in changes if not isnan(levels[0].draws[0])]
    if len(changes) < 2:
        return replace(claim, note="It takes two fine-tuned models, each rated before and after training.")
    gaps = [
        replace(
            min(a, b, key=lambda each: each.problems),
            draws=a.draws - b.draws,
            bounds=(-200, 200),
            worst=a.minus(b),
        )
        for one, other in combinations(changes, 2)
        for a, b in zip(one, other, strict=True)
    ]
    estimates = [gap.estimate(z=-ndtri(REPORT.contradicting / len(gaps))) for gap in gaps]
    problems = min(each.problems for each in estimates)
    claim = replace(claim, value=max(abs(each.value) for each in estimates), problems=problems)
    if problems < FEWEST_PROBLEMS:
        return replace(claim, verdict="undecided", note=f"It takes at least {FEWEST_PROBLEMS} problems.")
    low = max(max(each.low, -each.high, 0.0) for each in estimates)
    high = max(max(-each.low, each.high) for each in estimates)
    claim = replace(claim, low=low, high=high, verdict="confirmed" if low > BAR else "undecided")
    if unknown := found[0].grid.unknown([ask]):
        claim = replace(claim, note=f"The interval allows for the worst that {unknown} could hide.")
    # Two models that move alike don't contradict it while a third has yet to be rated.
    complete = len(changes) == len(found) >= len(found[0].grid.run_data.training)
    return replace(claim, verdict="contradicted") if high < BAR and complete else claim
