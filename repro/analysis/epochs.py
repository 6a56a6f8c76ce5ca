"""A fine-tuned model's ratings from epoch to epoch, on the same problems."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from repro.analysis.arrays import Floats, Mask, in_order, ratio
from repro.analysis.grid import Grid
from repro.analysis.labels import label
from repro.analysis.measure import Measure
from repro.protocol.targets import LEVELS, Ask
from repro.protocol.tuning import ALTERED, PAPER_BASES, PAPER_EPOCHS, split_tuned


@dataclass(frozen=True, eq=False)
class Course:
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
    def account(self) -> dict[str, Any]:
        """What the run noted about the training; empty for an imported table."""
        return self.grid.evidence.training.get(self.base, {})

    @property
    def last(self) -> int:
        """The epoch at which training ended, whether or not it has been rated yet."""
        if self.account:
            return len(self.account["losses"])
        return PAPER_EPOCHS if self.base in PAPER_BASES else max(1, *self.rows)

    @cached_property
    def rated(self) -> Mask:
        """The problems that every epoch has rated. Others would pass for a change."""
        return np.logical_and.reduce(self.grid.known(self.ask)[list(self.rows.values())])

    def share(self, epoch: int, level: int) -> Measure:
        """In percent."""
        return self._measure(self._shares(epoch)[level - 1], [epoch], (0, 100))

    def change(self, level: int) -> Measure:
        """From the base to the last epoch, in points."""
        draws = (self._shares(self.last) - self._shares(0))[level - 1]
        return self._measure(draws, [0, self.last], (-100, 100))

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


def courses(grid: Grid, ask: Ask) -> list[Course]:
    """One for each fine-tuned model with such ratings, the paper's first."""
    grid = grid.having(grid.known(ask))
    rows: dict[str, dict[int, int]] = defaultdict(dict)
    for row, (model, effort) in enumerate(grid.variants):
        if (found := split_tuned(model)) and effort == grid.efforts[0]:
            rows[found[0]][found[1]] = row
    first = [base + suffix for suffix in ("", ALTERED) for base in PAPER_BASES]
    return [Course(base, grid, ask, dict(sorted(rows[base].items()))) for base in in_order(rows, first)]
