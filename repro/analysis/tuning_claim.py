"""Appendix C's takeaway as a test: models don't adjust their perception of difficulty in the same way."""

from dataclasses import replace
from itertools import combinations
from math import isnan

from scipy.special import ndtr, ndtri

from repro.analysis.claims import FEWEST_PROBLEMS, Z_99
from repro.analysis.epochs import Course
from repro.analysis.results import Claim
from repro.protocol.targets import LEVELS

BAR = 5
"""Points by which two models' changes must differ: half of what C.1 treats as no change."""


def takeaway(found: list[Course]) -> Claim:
    """The largest of many differences would look large by chance, so they share one allowance for error."""
    ask = found[0].ask
    claim = Claim(
        name=f"finetuning_differs.{ask.scale}",
        statement=f"Fine-tuning doesn't move all models' perceived difficulty in the same way ({ask.scale} scale).",
        test=f"At some level, two models' changes in the share of problems differ by more than {BAR} points.",
        verdict="untested",
        place="Appendix C.1",
    )
    changes = [[course.change(level) for level in LEVELS] for course in found]
    changes = [levels for levels in changes if not isnan(levels[0].draws[0])]
    if len(changes) < 2:
        return replace(claim, note="It takes two fine-tuned models, each rated before and after training.")
    gaps = [
        replace(min(a, b, key=lambda each: each.problems), draws=a.draws - b.draws, bounds=(-200, 200))
        for one, other in combinations(changes, 2)
        for a, b in zip(one, other, strict=True)
    ]
    estimates = [gap.estimate(z=-ndtri(ndtr(-Z_99) / len(gaps))) for gap in gaps]
    problems = min(each.problems for each in estimates)
    claim = replace(claim, value=max(abs(each.value) for each in estimates), problems=problems)
    if problems < FEWEST_PROBLEMS:
        return replace(claim, verdict="undecided", note=f"It takes at least {FEWEST_PROBLEMS} problems.")
    low = max(max(each.low, -each.high, 0.0) for each in estimates)
    high = max(max(-each.low, each.high) for each in estimates)
    claim = replace(claim, low=low, high=high, verdict="confirmed" if low > BAR else "undecided")
    # Two models that move alike don't contradict it while a third has yet to be rated.
    complete = len(changes) == len(found) >= len(found[0].grid.evidence.training)
    return replace(claim, verdict="contradicted") if high < BAR and complete else claim
