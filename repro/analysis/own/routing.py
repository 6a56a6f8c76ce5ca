"""What a model would save by taking each problem's budget from its difficulty rating."""

import numpy as np

from repro.analysis.arrays import Floats
from repro.analysis.grid import Grid
from repro.analysis.own import intervals
from repro.analysis.own.findings import Routing
from repro.analysis.own.measures import rated
from repro.analysis.targets.routing import FOLDS, blind_mix, cheapest_rater, held_out, taken


def routing(grid: Grid) -> Routing | None:
    """None unless enough problems have a rating, and grades and token counts at two budgets."""
    budgets, ask = grid.having(~np.isnan(grid.accuracy() + grid.tokens())), rated(grid, "difficulty")
    if ask is None or len(budgets.rows) < 2:
        return None
    level, cost = cheapest_rater(grid, ask)
    usable = (level > 0) & ~np.isnan(budgets.accuracy() + budgets.tokens()).any(axis=0)
    if usable.sum() < FOLDS:
        return None
    order = budgets.tokens()[:, usable].mean(axis=1).argsort(kind="stable")
    accuracy, tokens = budgets.accuracy()[order][:, usable], budgets.tokens()[order][:, usable]
    choice = held_out(level[usable], accuracy, tokens)[1]
    right, spent = taken(accuracy, choice), taken(tokens, choice) + np.nan_to_num(cost[usable])
    return Routing(
        against=budgets.variants[order[-1]][1],
        saved=intervals.ratio_of_totals(spent, tokens[-1]).scaled(-100, origin=1),
        points=intervals.difference(right - accuracy[-1]).scaled(100),
        gain=intervals.difference(_gains(right, spent, accuracy, tokens)).scaled(100),
    )


def _gains(right: Floats, spent: Floats, accuracy: Floats, tokens: Floats) -> Floats:
    """Each problem's part in the gain over a blind mix, by the jackknife. Their mean is the gain."""
    size = len(right)

    def means(values: Floats) -> Floats:
        """Over all problems, and then without each."""
        total = values.sum(axis=-1, keepdims=True)
        return np.concatenate([total / size, (total - values) / (size - 1)], axis=-1)

    gain = means(right) - blind_mix(means(accuracy), means(tokens), means(spent))
    return gain[0] + (size - 1) * (gain[1:].mean() - gain[1:])
