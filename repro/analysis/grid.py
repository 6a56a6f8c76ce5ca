"""A run, or a part of it, as [variant, problem] arrays. A variant is a model at an effort."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from repro.analysis.arrays import Arrays, Floats, GradeColumn, Ints, Mask, Range, in_order
from repro.analysis.resampling import Resampling
from repro.core.datasets import DATASETS
from repro.core.run_data import RunData
from repro.protocol.models import OPEN_MODELS, PAPER_MODELS
from repro.protocol.targets import Ask, Probe, Scale
from repro.protocol.variant import EFFORTS


@dataclass(frozen=True, eq=False)
class Grid:
    run_data: RunData
    """The whole run, whatever part of it this grid shows."""
    arrays: Arrays
    rows: tuple[int, ...]
    """Its variants, as places in `arrays`."""
    datasets: tuple[str, ...]
    memory: dict[Hashable, Any] = field(default_factory=dict)
    """Results that all parts of one run share."""

    @classmethod
    def of(cls, run_data: RunData) -> Grid:
        arrays = Arrays(run_data)
        return cls(
            run_data, arrays, tuple(range(arrays.shape[0])), tuple(arrays.problems["dataset"].unique())
        )

    @cached_property
    def variants(self) -> list[tuple[str, str]]:
        return [self.arrays.variants[row] for row in self.rows]

    @property
    def models(self) -> list[str]:
        return in_order((model for model, _ in self.variants), PAPER_MODELS)

    @property
    def efforts(self) -> list[str]:
        return in_order((effort for _, effort in self.variants), EFFORTS)

    @property
    def paper_models(self) -> list[str]:
        return [m for m in self.models if m in PAPER_MODELS and m not in self.run_data.substitutes]

    @property
    def pooled_models(self) -> list[str]:
        """The paper's models, or failing those all. An API model far behind the four open ones is left out."""
        models = self.paper_models
        if not set(OPEN_MODELS) <= set(models):
            return models or self.models
        met = self.arrays.problems_met
        return [model for model in models if 2 * met[model] >= min(met[other] for other in OPEN_MODELS)]

    @property
    def problems(self) -> pd.DataFrame:
        """`dataset`, `problem_id` and the benchmark's `rating`."""
        return self.arrays.problems.iloc[self._layout[0]].reset_index(drop=True)

    @property
    def dataset_of(self) -> Ints:
        """Each problem's place in `datasets`."""
        return self._layout[1]

    @property
    def resampling(self) -> Resampling:
        return self._remember(("resampling", self.datasets), lambda: Resampling(self.dataset_of))

    def level(self, probe: Probe, scale: Scale) -> NDArray[np.int8]:
        """The winner of the vote; 0 where there is no rating."""
        return self.reduced(Ask(probe, scale), "rating")

    def accuracy(self, cue: int = 0, grading: GradeColumn = "correct") -> Floats:
        """Pass@1 from 0 to 1; NaN where no trial has a grade."""
        return self.reduced(Ask("solve", cue=cue), grading)

    def tokens(self, cue: int = 0) -> Floats:
        """Thinking and answer tokens of the mean trial; NaN where unknown."""
        return self.reduced(Ask("solve", cue=cue), "tokens")

    def level_range(self, probe: Probe, scale: Scale) -> Range:
        return self.range_of(Ask(probe, scale), "rating")

    def accuracy_range(self, cue: int = 0, grading: GradeColumn = "correct") -> Range:
        return self.range_of(Ask("solve", cue=cue), grading)

    def tokens_range(self, cue: int = 0) -> Range:
        return self.range_of(Ask("solve", cue=cue), "tokens")

    def reduced(self, ask: Ask, column: str) -> NDArray[Any]:
        return self._part(self.arrays.reduced(ask, column))

    def range_of(self, ask: Ask, column: str) -> Range:
        return Range(*map(self._part, self.arrays.range_of(ask, column)))

    def reached(self, ask: Ask) -> Mask:
        """Where the run has come to, whether or not the samples there arrived."""
        return self._part(self.arrays.due(ask)) > 0

    def known(self, ask: Ask) -> Mask:
        """Where there is a rating, or for a solve a grade or a token count."""
        if ask.probe != "solve":
            return self.level(ask.probe, ask.scale) > 0
        return ~(np.isnan(self.accuracy(ask.cue)) & np.isnan(self.tokens(ask.cue)))

    def unknown(self, asks: Iterable[Ask]) -> str:
        """The asks' samples that a verdict has to allow for, in words; empty if there are none."""
        counts = sum(np.array([self._part(each).sum() for each in self.arrays.unknown(ask)]) for ask in asks)
        kinds = zip(np.atleast_1d(counts), ("redrawn", "ungraded or uncounted", "missing"), strict=False)
        return " and ".join(f"{n:,} {kind} sample{'s' * int(n > 1)}" for n, kind in kinds if n)

    def where(
        self,
        models: Collection[str] | None = None,
        efforts: Collection[str] | None = None,
        datasets: Collection[str] | None = None,
    ) -> Grid:
        """The part with these names; None keeps all."""
        keep = [
            (models is None or m in models) and (efforts is None or e in efforts) for m, e in self.variants
        ]
        return replace(
            self.keeping(keep), datasets=tuple(d for d in self.datasets if datasets is None or d in datasets)
        )

    def having(self, present: Mask) -> Grid:
        """The variants for which the mask holds on any problem."""
        return self.keeping([row.any() for row in present])

    def single(self, place: int) -> Grid:
        return replace(self, rows=(self.rows[place],))

    def with_all_variants(self) -> Grid:
        return replace(self, rows=tuple(range(self.arrays.shape[0])))

    def split(self) -> tuple[Grid, Grid]:
        """The paper's models, on its data sets alone if all are here; and the other models."""
        own = set(DATASETS) <= self.run_data.paper_datasets & set(self.datasets)
        others = set(self.models) - set(self.paper_models)
        return self.where(self.paper_models, datasets=DATASETS if own else None), self.where(others)

    def panel(self) -> Grid:
        """What a number that pools models is computed from: the paper's models alone, if there are any."""
        return self.split()[0].where(self.pooled_models) if self.paper_models else self

    def sample_ids(self, masks: Mapping[Ask, Mask]) -> list[int]:
        cells = np.array(self.rows, int)[:, None] * self.arrays.shape[1] + self._layout[0]
        return self.arrays.sample_ids((ask, cells[mask]) for ask, mask in masks.items())

    def keeping(self, keep: Collection[bool | np.bool_]) -> Grid:
        return replace(self, rows=tuple(row for row, kept in zip(self.rows, keep, strict=True) if kept))

    def _part(self, whole: NDArray[Any]) -> NDArray[Any]:
        rows, problems = whole[list(self.rows)], self._layout[0]
        return rows if len(problems) == whole.shape[1] else rows[:, problems]

    @property
    def _layout(self) -> tuple[Ints, Ints]:
        def find() -> tuple[Ints, Ints]:
            places = pd.Index(self.datasets, dtype="str").get_indexer(
                pd.Index(self.arrays.problems["dataset"])
            )
            return np.flatnonzero(places >= 0), places[places >= 0]

        return self._remember(("layout", self.datasets), find)

    def _remember(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        if key not in self.memory:
            self.memory[key] = compute()
        return self.memory[key]


def remembered[Function: Callable[..., Any]](function: Function) -> Function:
    """Computes a function of a grid once, however many tables, figures and claims ask for it."""

    @wraps(function)
    def once(grid: Grid, *arguments: Hashable) -> Any:
        return grid._remember(
            (function, grid.rows, grid.datasets, arguments), lambda: function(grid, *arguments)
        )

    return cast(Function, once)
