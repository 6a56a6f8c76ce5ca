"""The sample table, reduced to one number for each (variant, problem) and way of asking."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from repro.core.datasets import DATASETS
from repro.core.errors import ReproError
from repro.core.run_data import RunData
from repro.protocol.models import PAPER_MODELS
from repro.protocol.targets import LEVELS, Ask, Probe, Scale
from repro.protocol.variant import EFFORTS

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Mask = NDArray[np.bool_]
type GradeColumn = Literal["correct", "correct_authors"]
"""The column that says whether a solve is right."""

MOST_VARIANTS = 400
MOST_DATASETS = 100
MOST_CELLS = 5_000_000
"""Variants times problems. The paper has 11,844."""


class Arrays:
    """Axes are sorted by name, so nothing depends on the order of rows or on sample ids."""

    def __init__(self, run_data: RunData) -> None:
        samples = self.samples = run_data.samples
        self.variants, variant = _pairs(samples["model"], PAPER_MODELS, samples["effort"], EFFORTS)
        problems, problem = _pairs(samples["dataset"], list(DATASETS), samples["problem_id"], ())
        self.shape = (len(self.variants), len(problems))
        _check_size(*self.shape, len({dataset for dataset, _ in problems}))
        ratings = run_data.problems.set_index(["dataset", "problem_id"])["rating"].to_dict()
        self.problems = pd.DataFrame(problems, columns=["dataset", "problem_id"]).assign(
            rating=np.array([ratings.get(key, np.nan) for key in problems], float)
        )
        self._cell = variant * np.int32(len(problems)) + problem
        probe, scale = _codes(samples["probe"], get_args(Probe)), _codes(samples["scale"], get_args(Scale))
        self._ask = _ask_code(probe.astype("i1"), scale.astype("i1"), samples["cue"].to_numpy("i1"))
        self._rows: dict[Ask, Ints] = {}
        self._trials: dict[Ask, float] = {}
        self._reduced: dict[tuple[Ask, str], NDArray[Any]] = {}

    def rows(self, ask: Ask) -> Ints:
        if ask not in self._rows:
            code = _ask_code(get_args(Probe).index(ask.probe), get_args(Scale).index(ask.scale), ask.cue)
            self._rows[ask] = np.flatnonzero(self._ask == code)
        return self._rows[ask]

    def reduced(self, ask: Ask, column: str) -> NDArray[Any]:
        """The vote over `rating` (0 for none), or the mean of `tokens` or of a grade (NaN for none)."""
        if (ask, column) not in self._reduced:
            rows = self.rows(ask)
            values = self._tokens(rows) if column == "tokens" else self._column(column, rows)
            rows, values = rows[~np.isnan(values)], values[~np.isnan(values)]
            reduce = self._vote if column == "rating" else self._mean
            self._reduced[ask, column] = reduce(rows, values).reshape(self.shape)
        return self._reduced[ask, column]

    def usual_trials(self, ask: Ask) -> float:
        """The median number of samples, where a (variant, problem) has any."""
        if ask not in self._trials:
            counts = np.bincount(self._cell[self.rows(ask)])
            self._trials[ask] = float(np.median(counts[counts > 0])) if counts.any() else np.nan
        return self._trials[ask]

    @cached_property
    def problems_met(self) -> dict[str, int]:
        """For each model, on how many problems its busiest effort has a sample."""
        met = np.zeros(self.shape, bool)
        met.flat[self._cell] = True
        counts = pd.Series(met.sum(axis=1), [model for model, _ in self.variants])
        return {str(model): count for model, count in counts.groupby(level=0).max().items()}

    def sample_ids(self, cells: Iterable[tuple[Ask, Ints]]) -> list[int]:
        """The samples of each ask in the given flat cells, ordered by problem, variant, trial and ask."""
        found = []
        for ask, wanted in cells:
            rows = self.rows(ask)
            found.append(rows[np.isin(self._cell[rows], wanted, kind="table")])
        rows = np.concatenate(found)
        variant, problem = np.divmod(self._cell[rows], self.shape[1])
        order = np.lexsort((self._ask[rows], self._column("trial", rows), variant, problem))
        return self.samples["sample_id"].to_numpy()[rows[order]].tolist()

    def _column(self, name: str, rows: Ints) -> Floats:
        return self.samples[name].to_numpy()[rows].astype(float)

    def _tokens(self, rows: Ints) -> Floats:
        """A table may leave thinking tokens empty at effort `none`. Any other empty count is unknown."""
        plain = np.array([effort == "none" for _, effort in self.variants], bool)
        thinking = self._column("thinking_tokens", rows)
        thinking[plain[self._cell[rows] // self.shape[1]] & np.isnan(thinking)] = 0
        return thinking + self._column("answer_tokens", rows)

    def _mean(self, rows: Ints, values: Floats) -> Floats:
        cell, size = self._cell[rows], self.shape[0] * self.shape[1]
        return ratio(np.bincount(cell, values, size), np.bincount(cell, minlength=size))

    def _vote(self, rows: Ints, ratings: Floats) -> NDArray[np.int8]:
        """`protocol.vote.winner` for all cells at once."""
        size = self.shape[0] * self.shape[1] * len(LEVELS)
        slot = self._cell[rows] * len(LEVELS) + ratings.astype(int) - 1
        counts = np.bincount(slot, minlength=size).reshape(-1, len(LEVELS))
        first = np.full(size, np.inf)
        np.minimum.at(first, slot, self._column("trial", rows))
        most = counts.max(axis=1)
        winner = np.where(counts == most[:, None], first.reshape(counts.shape), np.inf).argmin(axis=1) + 1
        return np.where(most > 0, winner, 0).astype(np.int8)


def _check_size(variants: int, problems: int, datasets: int) -> None:
    for count, most, what in (
        (variants, MOST_VARIANTS, "pairs of model and effort"),
        (datasets, MOST_DATASETS, "data sets"),
        (variants * problems, MOST_CELLS, "combinations of model, effort and problem"),
    ):
        if count > most:
            raise ReproError(
                f"The run has {count:,} {what}, and the analysis takes {most:,}. Split it into several runs."
            )


def ratio(top: NDArray[Any], bottom: NDArray[Any]) -> Floats:
    """NaN where the bottom is 0."""
    return top / np.where(bottom == 0, np.nan, bottom)


def _ask_code(probe: Any, scale: Any, cue: Any) -> Any:
    """One small number for an ask, or for each row's."""
    return (probe * len(get_args(Scale)) + scale) * (len(LEVELS) + 1) + cue


def _codes(column: pd.Series, names: Sequence[str]) -> NDArray[np.int32]:
    return pd.Index(names).get_indexer(column.cat.categories).astype(np.int32)[column.cat.codes.to_numpy()]


def in_order(names: Iterable[str], first: Sequence[str]) -> list[str]:
    """The paper's names in the paper's order, then the others by name."""
    found = set(names)
    return [name for name in first if name in found] + sorted(found - set(first))


def _pairs(
    outer: pd.Series, outer_first: Sequence[str], inner: pd.Series, inner_first: Sequence[str]
) -> tuple[list[tuple[str, str]], NDArray[np.int32]]:
    """The pairs of names that occur, in order, and each row's place among them."""
    outers, inners = in_order(outer.cat.categories, outer_first), in_order(inner.cat.categories, inner_first)
    at, found = pd.factorize(_codes(outer, outers).astype(np.int64) * len(inners) + _codes(inner, inners))
    names = [(outers[code // len(inners)], inners[code % len(inners)]) for code in np.sort(found)]
    return names, found.argsort().argsort().astype(np.int32)[at]
