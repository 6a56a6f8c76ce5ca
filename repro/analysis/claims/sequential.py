"""Deciding claims while a run goes on, with error rates that hold over all of its looks together."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from repro.analysis.analyse import study_grid
from repro.analysis.claims.definitions import claims_of
from repro.analysis.claims.judging import REPORT, ErrorRates, examine
from repro.analysis.results import Decision
from repro.core.run_data import RunData
from repro.protocol.allocation import Series
from repro.protocol.targets import Target

OVERALL = ErrorRates(confirming=0.045, contradicting=0.01)
"""Over all looks and the report. The aim for confirming is 5%, less some room for estimated standard errors."""
_WALKS = 100_000


class Look(NamedTuple):
    decisions: dict[str, Decision]
    settled: bool
    """Each target has all its claims confirmed, or one contradicted."""
    wanted: list[set[Series]]
    """For each part of a claim that is open, the samples that it reads."""


@cache
def rates_at_a_look(sizes: tuple[int, ...]) -> ErrorRates:
    """Pocock's constant boundary for looks at these amounts of data, where the last is the report's own.

    It is never laxer than the report, so the report agrees with a run that stopped.
    """
    steps = np.random.default_rng(0).standard_normal((_WALKS, len(sizes))) * np.sqrt(np.diff([0, *sizes]))
    scores = steps.cumsum(axis=1) / np.sqrt(sizes)

    def rate(overall: float, report: float) -> float:
        highest = np.where(scores[:, -1] > -ndtri(report), np.inf, scores.max(axis=1))
        return min(report, float(ndtr(-np.quantile(highest, 1 - overall, method="lower"))))

    return ErrorRates(*map(rate, OVERALL, REPORT, strict=True))


def look(run_data: RunData, targets: Sequence[Target], sizes: tuple[int, ...]) -> Look:
    """The targets' claims on all that the run holds, which is also what its report would be made from.

    A claim that no number of problems could decide, such as agreement between one model, is left out.
    """
    grid, rates = study_grid(run_data), rates_at_a_look(sizes)
    decisions: dict[str, Decision] = {}
    wanted: dict[str, list[set[Series]]] = {}
    for name, test in claims_of(targets).items():
        found = examine(grid, test, rates) if test.place else None
        lacking = test.place and not all(grid.reached(ask).any() for ask in test.asks)
        if found and not run_data.no_verdicts:
            decisions[name], parts = found.decision, found.open_parts
        elif found or lacking:
            decisions[name], parts = "undecided", (grid,)
        else:
            continue
        wanted[name] = [
            {Series(*variant, ask) for variant in part.variants for ask in test.asks} for part in parts
        ]
    open_claims: set[str] = set()
    for target in targets:
        own = {name: decisions[name] for name in claims_of([target]) if name in decisions}
        if "contradicted" not in own.values():
            open_claims |= {name for name, decision in own.items() if decision == "undecided"}
    return Look(
        decisions, bool(decisions) and not open_claims, [each for n in open_claims for each in wanted[n]]
    )
