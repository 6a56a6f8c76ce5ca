"""Rules that give each problem a thinking budget. Arrays are [budget, problem], the costliest budget last."""

import numpy as np

from repro.analysis.arrays import Floats, Ints, ratio
from repro.protocol.targets import LEVELS

FOLDS = 5
ALLOWED_LOSS = 0.01
"""How much pass@1 the headline rule may give up against the costliest budget, on the problems it is fitted to."""
_PRICES = np.concatenate([[1e-9], np.geomspace(0.005, 5, 31), [1e3]])
"""What the costliest budget's mean tokens are worth in pass@1. Each gives one point of a curve."""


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
