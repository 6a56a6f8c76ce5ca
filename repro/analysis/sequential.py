"""Deciding claims while a run goes on, by a test that stays valid however often it is looked at."""

from collections.abc import Sequence
from math import log, sqrt

from repro.analysis.analyse import study_grid
from repro.analysis.claims import claims_of, measure_claim, side_taken
from repro.analysis.results import Decision
from repro.core.run_data import RunData
from repro.protocol.targets import Target

ERROR_RATE = 0.05
"""The chance that any look lands on either side of the bar when the truth is on the bar."""
_PRIOR_PROBLEMS = 15
"""This puts the boundary's lowest point at about 120 problems."""


def boundary(problems: int) -> float:
    """Robbins's normal-mixture boundary, in standard errors.

    It never falls below 3.03, while the report asks for 2.58, so the report agrees with a run that stopped.
    """
    weight = problems / _PRIOR_PROBLEMS
    return sqrt((1 + 1 / weight) * log((1 + weight) / ERROR_RATE**2))


def decide(run_data: RunData, targets: Sequence[Target]) -> dict[str, Decision]:
    """The targets' claims on the problems finished so far.

    A claim that no number of problems could decide, such as agreement between one model, is left out.
    """
    grid = study_grid(run_data)
    decisions: dict[str, Decision] = {}
    for name, test in claims_of(targets).items():
        if (measure := measure_claim(grid, test)) is not None:
            decisions[name] = "undecided" if run_data.no_verdicts else side_taken(measure, test, boundary)
    return decisions
