"""The rule that compares one number with the paper's. `docs/verdicts.md` gives the reasons."""

from math import isnan, sqrt
from typing import NamedTuple

from repro.analysis.expected import Expectation
from repro.analysis.measure import Z_95, Estimate, widened
from repro.analysis.results import Verdict

FEWEST_PROBLEMS = 10
LEAST_SHARE = 0.1
_Z_ONE_SIDED = 1.645
_LEAST_OF_EFFECT = 1 / 3
"""A wide tolerance must not let "no effect" pass for an effect that the paper shows clearly."""


class Ruling(NamedTuple):
    verdict: Verdict
    note: str


def rule(found: Estimate, share: float, paper: Expectation, tolerance: float, z: float) -> Ruling:
    """`share` is the run's size over the paper's."""
    if share < LEAST_SHARE:
        return Ruling("inconclusive", "Too few of the study's problems have been measured for a verdict.")
    if found.problems < FEWEST_PROBLEMS:
        return Ruling("inconclusive", f"Fewer than {FEWEST_PROBLEMS} problems fall in this cell.")
    if isnan(found.noise):
        return Ruling("inconclusive", "It is undefined, or nearly so: a column is constant.")

    ours = max(found.noise, paper.noise / sqrt(share))
    # The paper's number is one draw too, with the noise that ours would have at its size.
    both = widened(z, found.problems) * ours * sqrt(1 + share)
    beyond_usual = max(0.0, both**2 - 2 * (z * paper.noise) ** 2)
    limit = paper.span + sqrt((tolerance - paper.span) ** 2 + beyond_usual)
    gaps = sorted((found.value - paper.value, found.projected - paper.value))
    if gaps[0] > limit or gaps[1] < -limit:
        return Ruling("mismatch", "It is further from the paper than the noise of both studies explains.")

    still_to_move = _Z_ONE_SIDED * ours * sqrt(max(0.0, 1 - share))
    if max(-gaps[0], gaps[1]) > tolerance:
        return Ruling("inconclusive", "It is outside the tolerance, but this run's noise could explain that.")
    if Z_95 * ours > tolerance or abs(found.projected - paper.value) + still_to_move > tolerance:
        return Ruling("inconclusive", "It is within the tolerance, but too noisy to count as a match.")
    if abs(paper.value) > z * paper.noise and found.projected / paper.value < _LEAST_OF_EFFECT:
        return Ruling("inconclusive", "It is within the tolerance, but under a third of the paper's effect.")
    return Ruling("match", "")
