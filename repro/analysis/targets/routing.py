"""What a model would save by choosing its thinking budget from its own rating, from stored samples alone.

The rules take arrays of [budget, problem], with the costliest budget last.
"""

from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from repro.analysis.arrays import Floats, Ints, Mask, ratio
from repro.analysis.compare import shown
from repro.analysis.grid import Grid
from repro.analysis.measure import Measure
from repro.analysis.registry import analysis
from repro.analysis.results import Row, Table, TargetResult
from repro.protocol.models import label
from repro.protocol.profile import PAPER_RATINGS
from repro.protocol.targets import LEVELS, SOLVE, Ask, Target
from repro.protocol.vote import decided

FOLDS = 5
ALLOWED_LOSS = 0.01
"""How much pass@1 the headline rule may give up against the costliest budget, on the problems it is fitted to."""
_PRICES = np.concatenate([[1e-9], np.geomspace(0.005, 5, 31), [1e3]])
"""What the costliest budget's mean tokens are worth in pass@1. Each gives one point of a curve."""

RATINGS = (Ask("difficulty", "word"), Ask("confidence", "word"))
POLICIES = {"difficulty": "By difficulty", "confidence": "By confidence", "best": "Best possible"}
COLUMNS = {
    "accuracy": "pass@1 (%)",
    "tokens": "Tokens a problem",
    "saved": "Tokens saved (%)",
    "gain": "Points over a blind mix",
}
NOTE = (
    f"A rule gives each of the five levels a budget. It is fitted on {FOLDS - 1} of {FOLDS} parts of the problems, "
    "to save most while losing at most one point against the costliest budget, and is scored on the other part. "
    "The rating comes from the effort at which rating is cheapest, and the tokens that decide it are counted; "
    "prompts are not. A blind mix spends as many tokens on fixed budgets chosen at random. The best possible "
    "choice knows each problem's results, lucky trials included, so no rule can reach it. Intervals take the "
    "fitted rules as given."
)


def held_out(level: Ints, accuracy: Floats, tokens: Floats) -> tuple[Ints, Ints]:
    """Each problem's budget from its level, by rules fitted to other problems only.

    Gives [price, problem] for the curve, and [problem] for the cheapest rule within `ALLOWED_LOSS`.
    """
    curve, headline = np.zeros((len(_PRICES), len(level)), int), np.zeros(len(level), int)
    for fold in range(FOLDS):
        scored = np.arange(len(level)) % FOLDS == fold
        fitting = level[~scored], accuracy[:, ~scored], tokens[:, ~scored]
        rules = _fit(*fitting)
        curve[:, scored] = rules[:, level[scored] - 1]
        headline[scored] = _thriftiest(rules, *fitting)[level[scored] - 1]
    return curve, headline


def hindsight(accuracy: Floats, tokens: Floats) -> Ints:
    """[price, problem]: the best budget for each problem, known only afterwards. Row 0 gives up no accuracy."""
    return _best(accuracy, tokens, tokens[-1].mean())


def taken(values: Floats, choice: Ints) -> Floats:
    """Each problem's value at its chosen budget."""
    return values[choice, np.arange(values.shape[1])]


def blind_mix(accuracy: Floats, tokens: Floats, spent: Floats) -> Floats:
    """The best pass@1 that `spent` tokens buy by mixing fixed budgets at random. Here arrays are [budget, draw]."""
    spent = np.maximum(spent, tokens.min(axis=0))
    lower, upper = tokens[:, None], tokens[None]
    share = np.nan_to_num(ratio(spent - lower, upper - lower)).clip(0, 1)
    mixed = accuracy[:, None] + share * (accuracy[None] - accuracy[:, None])
    return np.where((lower <= spent) & (lower <= upper), mixed, -np.inf).max(axis=(0, 1))


def _best(accuracy: Floats, tokens: Floats, unit: float) -> Ints:
    return (accuracy - _PRICES[:, None, None] * tokens / max(unit, 1)).argmax(axis=1)


def _fit(level: Ints, accuracy: Floats, tokens: Floats) -> Ints:
    """[price, level]. A level that was never seen is treated like the mean problem."""
    members = level[:, None] == np.array(LEVELS)
    members |= ~members.any(axis=0)
    return _best(accuracy @ members, tokens @ members, tokens[-1].mean())


def _thriftiest(rules: Ints, level: Ints, accuracy: Floats, tokens: Floats) -> Ints:
    choices = rules[:, level - 1]
    good = taken(accuracy, choices).mean(axis=1) >= accuracy[-1].mean() - ALLOWED_LOSS
    return rules[np.where(good, taken(tokens, choices).mean(axis=1), np.inf).argmin()]


class Policy(NamedTuple):
    key: str
    choice: Ints
    """Each problem's budget."""
    curve: Ints
    """[price, problem]: the same from spending freely to spending nothing."""
    overhead: Floats | float = 0.0
    """Tokens spent on rating each problem."""


@analysis("budget_choice")
def budget_choice(grid: Grid, target: Target) -> TargetResult:
    rows, points, notes = [], [], []
    for model in grid.models:
        own = grid.where(models=[model])
        budgets = own.having(~np.isnan(own.accuracy() + own.tokens()))
        raters = {ask: cheapest_rater(own, ask) for ask in RATINGS if own.known(ask).any()}
        usable = np.logical_and.reduce(
            [
                ~np.isnan(budgets.accuracy() + budgets.tokens()).any(axis=0),
                *(r[0] > 0 for r in raters.values()),
            ]
        )
        if len(budgets.variants) < 2 or not raters or usable.sum() < FOLDS:
            continue
        if any(np.isnan(cost[usable]).any() for _, cost in raters.values()):
            notes.append(f"Some ratings of {label(model)} have no token counts, and are counted as free.")
        for row, curve in _score(budgets, usable, raters, target.name):
            rows.append(row)
            points += curve
    if not rows:
        reason = f"No model has ratings, grades and token counts at two budgets for {FOLDS} problems."
        return TargetResult(target, reason=reason)
    table = Table(target.name, target.title, "Budget", tuple(COLUMNS.values()), tuple(rows), 1, NOTE)
    frame = pd.DataFrame(points, columns=["model", "policy", "headline", "tokens", "accuracy"])
    return TargetResult(target, (table,), frames={"curves": frame}, notes=tuple(notes))


def cheapest_rater(grid: Grid, ask: Ask) -> tuple[Ints, Floats]:
    """Each problem's level, and the tokens of its vote, at the effort that rates with the fewest."""
    grid = grid.having(grid.known(ask))
    samples = grid.run_data.samples.iloc[grid.arrays.rows(ask)]
    samples = samples[(samples["model"] == grid.models[0]) & samples["dataset"].isin(grid.datasets)]
    vote = ["effort", "dataset", "problem_id"]
    samples = samples[samples["rating"].notna()].sort_values([*vote, "trial"])
    spent = samples[["thinking_tokens", "answer_tokens"]].astype(float).sum(axis=1, min_count=1)
    votes, ratings = samples.groupby(vote, observed=True), iter(samples["rating"].tolist())
    # An imported table doesn't say how long its votes could have been. Taking them as long counts against routing.
    total = grid.run_data.ratings or max(PAPER_RATINGS, *votes.size())
    deciding = [_deciding(tuple(islice(ratings, size)), total) for size in votes.size()]
    needed = spent.where(votes.cumcount() < np.repeat(deciding, votes.size()))
    totals = needed.groupby([samples[name] for name in vote], observed=True).sum(min_count=1)
    problems = pd.MultiIndex.from_frame(grid.problems[["dataset", "problem_id"]])
    costs = [totals[effort].reindex(problems) for _, effort in grid.variants]
    at = int(np.argmin([np.nan_to_num(cost.mean(), nan=np.inf) for cost in costs]))
    return grid.level(ask.probe, ask.scale)[at].astype(int), costs[at].to_numpy()


@lru_cache(1 << 16)
def _deciding(ratings: tuple[int, ...], total: int) -> int:
    """How many ratings decide a vote of `total`. A literal run draws more, which choosing a budget would not."""
    # Only which ratings agree matters, so votes of one pattern share an answer.
    if (pattern := tuple(1 + ratings.index(rating) for rating in ratings)) != ratings:
        return _deciding(pattern, total)
    return bisect_left(range(len(ratings)), True, key=lambda n: decided(dict(enumerate(ratings[:n])), total))


def _score(
    grid: Grid, usable: Mask, raters: dict[Ask, tuple[Ints, Floats]], target: str
) -> Iterator[tuple[Row, list[tuple[str, str, bool, float, float]]]]:
    """For each way of choosing, its row of the table and its points in the figure."""
    model, order = grid.models[0], grid.tokens()[:, usable].mean(axis=1).argsort(kind="stable")
    accuracy, tokens = grid.accuracy()[order][:, usable], grid.tokens()[order][:, usable]
    efforts = [grid.variants[at][1] for at in order]

    def draws(values: Floats) -> Floats:
        spread, groups = np.zeros(len(usable)), np.where(usable, 0, -1)
        spread[usable] = values
        return ratio(grid.resampling.sums(groups, 1, spread), grid.resampling.sums(groups, 1))[0]

    fixed = np.array([list(map(draws, values)) for values in (accuracy, tokens)])
    for policy in _policies(efforts, accuracy, tokens, usable, raters):
        right, spent = (
            draws(taken(accuracy, policy.choice)),
            draws(taken(tokens, policy.choice) + policy.overhead),
        )
        found = {"accuracy": 100 * right, "tokens": spent, "saved": 100 * (1 - ratio(spent, fixed[1, -1]))}
        if policy.key in POLICIES:
            found["gain"] = 100 * (right - blind_mix(fixed[0], fixed[1], spent))
        used = np.zeros((len(efforts), len(usable)), bool)
        used[order[policy.choice], np.flatnonzero(usable)] = True
        bounds = {"accuracy": (0, 100), "tokens": (0, np.inf), "saved": (-np.inf, 100), "gain": (-100, 100)}
        cells = tuple(
            shown(
                target,
                f"{model}.{policy.key}.{key}",
                Measure(grid, found[key], {SOLVE: used}, bounds=bounds[key]),
            )
            if key in found
            else None
            for key in COLUMNS
        )
        words = POLICIES.get(policy.key) or f"Always {policy.key.removeprefix('fixed.')}"
        along = zip(
            (taken(tokens, policy.curve) + policy.overhead).mean(axis=1),
            100 * taken(accuracy, policy.curve).mean(axis=1),
            strict=True,
        )
        points = [(model, policy.key, False, *point) for point in sorted(set(along))]
        yield Row(words, cells, label(model)), [(model, policy.key, True, spent[0], 100 * right[0]), *points]


def _policies(
    efforts: list[str], accuracy: Floats, tokens: Floats, usable: Mask, raters: dict[Ask, tuple[Ints, Floats]]
) -> Iterator[Policy]:
    size = accuracy.shape[1]
    for at, effort in enumerate(efforts):
        yield Policy(f"fixed.{effort}", np.full(size, at), np.zeros((0, size), int))
    for ask, (level, cost) in raters.items():
        curve, headline = held_out(level[usable], accuracy, tokens)
        yield Policy(ask.probe, headline, curve, np.nan_to_num(cost[usable]))
    best = hindsight(accuracy, tokens)
    yield Policy("best", best[0], best)
