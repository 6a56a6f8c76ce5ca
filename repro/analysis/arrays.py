"""The sample table, reduced to one number for each (variant, problem) and way of asking."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from repro.core.datasets import DATASETS
from repro.core.errors import ReproError
from repro.core.run_data import RunData
from repro.protocol.models import PAPER_MODELS
from repro.protocol.profile import PAPER_MAX_TOKENS
from repro.protocol.targets import LEVELS, SOLVE, Ask, Probe, Scale
from repro.protocol.variant import EFFORTS

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Mask = NDArray[np.bool_]
type GradeColumn = Literal["correct", "correct_authors"]
"""The column that says whether a solve is right."""

MOST_VARIANTS = 1_000
MOST_PAIRED = 400
"""Variants that are compared each with each, at a cost that grows with the square of their number."""
MOST_DATASETS = 100
MOST_CELLS = 5_000_000
"""Variants times problems. The paper has 11,844."""


class Range(NamedTuple):
    """What each (variant, problem) could be, whatever its unknown samples are. NaN where the run never got."""

    low: Floats
    high: Floats


class Arrays:
    """Axes are sorted by name, so nothing depends on the order of rows or on sample ids."""

    def __init__(self, run_data: RunData) -> None:
        samples = self.samples = run_data.samples
        self.variants, variant = _pairs(samples["model"], PAPER_MODELS, samples["effort"], EFFORTS)
        listed = list(zip(run_data.problems["dataset"], run_data.problems["problem_id"], strict=True))
        problems, problem = _with_skipped(
            *_pairs(samples["dataset"], list(DATASETS), samples["problem_id"], ()), listed
        )
        self.shape = (len(self.variants), len(problems))
        _check_size(*self.shape, len({dataset for dataset, _ in problems}))
        ratings = run_data.problems.set_index(["dataset", "problem_id"])["rating"].to_dict()
        self.problems = pd.DataFrame(problems, columns=["dataset", "problem_id"]).assign(
            rating=np.array([ratings.get(key, np.nan) for key in problems], float)
        )
        self._imported = run_data.imported
        self._redrawn = np.flatnonzero(samples.get("redrawn", []))
        self._unfinished = _by_ask(run_data.unfinished, self.variants, problems)
        self._in_run_order = _run_order(problems, listed)
        self._cell = variant * np.int32(len(problems)) + problem
        probe, scale = _codes(samples["probe"], get_args(Probe)), _codes(samples["scale"], get_args(Scale))
        self._ask = _ask_code(probe.astype("i1"), scale.astype("i1"), samples["cue"].to_numpy("i1"))
        self._rows: dict[Ask, Ints] = {}
        self._trials: dict[Ask, float] = {}
        self._reduced: dict[tuple[Ask, str], NDArray[Any]] = {}
        self._due: dict[Ask, Ints] = {}
        self._ranges: dict[tuple[Ask, str], Range] = {}

    def rows(self, ask: Ask) -> Ints:
        if ask not in self._rows:
            code = _ask_code(get_args(Probe).index(ask.probe), get_args(Scale).index(ask.scale), ask.cue)
            self._rows[ask] = np.flatnonzero(self._ask == code)
        return self._rows[ask]

    def reduced(self, ask: Ask, column: str) -> NDArray[Any]:
        """The vote over `rating` (0 for none), or the mean of a grade, `tokens` or `log_tokens` (NaN for none)."""
        if (ask, column) not in self._reduced:
            reduce = self._vote if column == "rating" else self._mean
            self._reduced[ask, column] = reduce(*self._known(ask, column)).reshape(self.shape)
        return self._reduced[ask, column]

    def range_of(self, ask: Ask, column: str) -> Range:
        """The least and the most that `reduced` could be, whatever its unknown samples are.

        Those are the missing, the ungraded and the uncounted ones, and the draws that broke off. Such a draw was more
        likely long than short, and the redrawn sample that took its place says nothing about it.
        """
        if (ask, column) not in self._ranges:
            due = self.due(ask)
            ends = self._vote_range(ask) if column == "rating" else self._mean_range(ask, column, due)
            self._ranges[ask, column] = Range(*(np.where(due > 0, end, np.nan) for end in ends))
        return self._ranges[ask, column]

    def unknown(self, ask: Ask) -> tuple[Ints, Ints, Ints]:
        """For each (variant, problem), how many samples are redrawn, lack a grade or a count, and are missing."""
        rows = self.rows(ask)
        first = rows[self._first_draws(ask, rows)]
        redrawn = self._totals(rows) - self._totals(first)
        if ask.probe != "solve":
            # A vote can end early, so only an open one lacks anything.
            low, high = self.range_of(ask, "rating")
            cast = self._totals(self._known(ask, "rating")[0])
            return redrawn, 0 * redrawn, (low < high) * (self._longest_vote(ask) - cast)
        lacking = np.isnan(self._column("correct", first) + self._tokens(first))
        return redrawn, self._totals(first[lacking]), self.due(ask) - self._totals(rows)

    def due(self, ask: Ask) -> Ints:
        """How many samples each (variant, problem) should have."""
        if ask not in self._due:
            self._due[ask] = self._due_in_a_table(ask) if self._imported else self._due_in_a_run(ask)
        return self._due[ask]

    def _due_in_a_run(self, ask: Ask) -> Ints:
        """As many as the highest trial of this or any later problem calls for.

        The kit takes each data set's problems in order. So what is absent at the end was never reached and hides
        nothing, while what is absent before that may have been lost for what it was. So may what was begun and
        never finished, wherever it is.
        """
        rows = self.rows(ask)
        due = self._totals(rows)
        np.maximum.at(due.ravel(), self._cell[rows], self._column("trial", rows).astype(int) + 1)
        for cell, trial in self._unfinished.get(ask, ()):
            due.flat[cell] = max(due.flat[cell], trial + 1)
        for places in self._in_run_order:
            due[:, places[::-1]] = np.maximum.accumulate(due[:, places[::-1]], axis=1)
        return due

    def _due_in_a_table(self, ask: Ask) -> Ints:
        """Rows can be sorted or filtered in any way, so nothing absent from an imported table counts as not reached.

        A variant that has the ask in a data set owes it on all of that data set's problems, as often as it has its
        fullest prompt of that kind. Solutions are one kind, whatever their cue.
        """
        alike = [Ask("solve", cue=cue) for cue in (0, *LEVELS)] if ask.probe == "solve" else [ask]
        fullest = np.max([self._totals(self.rows(each)).max(axis=1, initial=0) for each in alike], axis=0)
        held = self._totals(self.rows(ask))
        due = np.zeros_like(held)
        for places in self._in_run_order:
            due[:, places] = (fullest * held[:, places].any(axis=1))[:, None]
        return due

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

    def _known(self, ask: Ask, column: str) -> tuple[Ints, Floats]:
        rows = self.rows(ask)
        values = self._tokens(rows) if column.endswith("tokens") else self._column(column, rows)
        known = ~np.isnan(values)
        return rows[known], _log(values[known]) if column == "log_tokens" else values[known]

    def _trusted(self, ask: Ask, column: str) -> tuple[Ints, Floats]:
        rows, values = self._known(ask, column)
        first = self._first_draws(ask, rows)
        return rows[first], values[first]

    def _first_draws(self, ask: Ask, rows: Ints) -> Mask | slice:
        """Which rows were not redrawn, and don't rate a solution that was."""
        if not len(self._redrawn):
            return slice(None)
        first = ~np.isin(rows, self._redrawn)
        if ask.probe == "difficulty_after" and len(solved := self.rows(SOLVE)):
            trials = self._column("trial", solved).max() + 1
            read, again = (
                self._cell[each] * trials + self._column("trial", each) % trials
                for each in (rows, np.intersect1d(solved, self._redrawn))
            )
            first &= ~np.isin(read, again)
        return first

    def _totals(self, rows: Ints, values: Floats | None = None) -> NDArray[Any]:
        """For each (variant, problem), the sum of the values, or the number of rows."""
        return np.bincount(self._cell[rows], values, self.shape[0] * self.shape[1]).reshape(self.shape)

    def _mean_range(self, ask: Ask, column: str, due: Ints) -> list[Floats]:
        rows, values = self._trusted(ask, column)
        total, unknown = self._totals(rows, values), due - self._totals(rows)
        ends = self._token_limits if column.endswith("tokens") and unknown.any() else np.array([0.0, 1.0])
        return [ratio(total + unknown * end, due) for end in (_log(ends) if column == "log_tokens" else ends)]

    @cached_property
    def _token_limits(self) -> Floats:
        """[end, variant, 1]: from the variant's shortest solution to the most that a solution may take."""
        shortest = np.full(self.shape[0], np.nan)
        longest = np.full(self.shape[0], float(PAPER_MAX_TOKENS))
        for cue in (0, *LEVELS):
            rows, tokens = self._known(Ask("solve", cue=cue), "tokens")
            np.fmin.at(shortest, self._cell[rows] // self.shape[1], tokens)
            np.fmax.at(longest, self._cell[rows] // self.shape[1], tokens)
        return np.stack([np.nan_to_num(shortest), longest])[..., None]

    def _longest_vote(self, ask: Ask) -> Ints:
        """[variant, 1]"""
        return self._totals(self.rows(ask)).max(axis=1, keepdims=True)

    def _vote_range(self, ask: Ask) -> list[Floats]:
        """The lowest and the highest level that would win if it took all of a vote's unknown ratings."""
        rows, ratings = self._trusted(ask, "rating")
        longest = self._longest_vote(ask)
        if len(rows) == (longest * (self.due(ask) > 0)).sum():
            return [self.reduced(ask, "rating").astype(float)] * 2
        counts, first = (each.reshape(*self.shape, len(LEVELS)) for each in self._tally(rows, ratings))
        cast, trials = counts.sum(axis=2), self._column("trial", rows)
        # A vote that was decided early has fewer ratings than the variant's longest, and no rival can catch up.
        undrawn = (longest - cast)[..., None]
        if len(rows):
            # Ties go to the lowest trial, which a rating that is missing between the others could have had.
            in_sequence = self._totals(rows, trials - trials.min()) == cast * (cast - 1) / 2
            rival_first = np.where(in_sequence[..., None] | (undrawn == 0), first, -np.inf)
        else:
            rival_first = first
        most = counts.max(axis=2, keepdims=True)
        leader_first = np.where(counts == most, first, np.inf).min(axis=2, keepdims=True)
        wins = (counts + undrawn > most) | (counts + undrawn == most) & (rival_first <= leader_first)
        return [1.0 + wins.argmax(axis=2), float(len(LEVELS)) - wins[..., ::-1].argmax(axis=2)]

    def _tokens(self, rows: Ints) -> Floats:
        """A table may leave thinking tokens empty at effort `none`. Any other empty count is unknown."""
        plain = np.array([effort == "none" for _, effort in self.variants], bool)
        thinking = self._column("thinking_tokens", rows)
        thinking[plain[self._cell[rows] // self.shape[1]] & np.isnan(thinking)] = 0
        return thinking + self._column("answer_tokens", rows)

    def _mean(self, rows: Ints, values: Floats) -> Floats:
        return ratio(self._totals(rows, values), self._totals(rows))

    def _tally(self, rows: Ints, ratings: Floats) -> tuple[Ints, Floats]:
        """[cell, level]: how many ratings a level has, and the lowest of their trials."""
        size = self.shape[0] * self.shape[1] * len(LEVELS)
        slot = self._cell[rows] * len(LEVELS) + ratings.astype(int) - 1
        first = np.full(size, np.inf)
        np.minimum.at(first, slot, self._column("trial", rows))
        return np.bincount(slot, minlength=size).reshape(-1, len(LEVELS)), first.reshape(-1, len(LEVELS))

    def _vote(self, rows: Ints, ratings: Floats) -> NDArray[np.int8]:
        """`protocol.vote.winner` for all cells at once."""
        counts, first = self._tally(rows, ratings)
        most = counts.max(axis=1)
        winner = np.where(counts == most[:, None], first, np.inf).argmin(axis=1) + 1
        return np.where(most > 0, winner, 0).astype(np.int8)


def _log(tokens: Floats) -> Floats:
    """An empty reply counts as one token. Rounding to 30 binary places makes sums exact in any order of rows."""
    return np.ldexp(np.rint(np.ldexp(np.log(np.maximum(tokens, 1)), 30)), -30)


def _with_skipped(
    problems: list[tuple[str, str]], place: NDArray[np.int32], listed: list[tuple[str, str]]
) -> tuple[list[tuple[str, str]], NDArray[np.int32]]:
    """Adds the problems that have no sample at all, although a later one of their data set has."""
    met = set(problems)
    last = {key[0]: at for at, key in enumerate(listed) if key in met}
    skipped = {key for at, key in enumerate(listed) if at < last.get(key[0], 0)} - met
    if not skipped:
        return problems, place
    datasets = in_order((dataset for dataset, _ in problems), list(DATASETS))
    every = sorted(met | skipped, key=lambda key: (datasets.index(key[0]), key[1]))
    return every, np.flatnonzero([key in met for key in every]).astype(np.int32)[place]


def _by_ask(
    unfinished: Iterable[Sequence[Any]], variants: list[tuple[str, str]], problems: list[tuple[str, str]]
) -> dict[Ask, list[tuple[int, int]]]:
    """The flat cell and the trial of each, where the run has any sample of its variant and of its problem."""
    rows, columns = ({name: at for at, name in enumerate(names)} for names in (variants, problems))
    found = defaultdict(list)
    for model, effort, dataset, problem, probe, scale, cue, trial in unfinished:
        if (model, effort) in rows and (dataset, problem) in columns:
            cell = rows[model, effort] * len(problems) + columns[dataset, problem]
            found[Ask(probe, scale, cue)].append((cell, trial))
    return found


def _run_order(problems: list[tuple[str, str]], listed: list[tuple[str, str]]) -> list[Ints]:
    """For each data set, the places of its problems in the order that the run takes them."""
    turn = {key: at for at, key in enumerate(listed)}
    places = defaultdict(list)
    for place in sorted(range(len(problems)), key=lambda place: turn.get(problems[place], len(listed))):
        places[problems[place][0]].append(place)
    return [np.array(each) for each in places.values()]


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
