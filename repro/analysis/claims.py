"""The paper's claims, each a statistic and a bar that it has to clear."""

from collections.abc import Callable, Iterable
from functools import cache
from math import isnan
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from repro.analysis.claim_measures import MEASURES
from repro.analysis.grid import Grid
from repro.analysis.measure import Measure, absent, widened
from repro.analysis.results import Claim, ClaimVerdict, Decision
from repro.core.resources import ROOT
from repro.core.settings import read_settings
from repro.protocol.models import OPEN_MODELS, label
from repro.protocol.targets import NEEDS, Scale, Target

FEWEST_PROBLEMS = 30
Z_99 = 2.576


class ClaimTest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    statement: str
    place: str = ""
    """Empty for a test that goes past the paper."""
    targets: tuple[str, ...]
    needs: tuple[str, ...]
    measure: str
    """A name in `claim_measures.MEASURES`."""
    scale: Scale = "word"
    quantity: str
    """The measure in words."""
    side: Literal["above", "below"]
    bar: float


class _File(BaseModel):
    claims: dict[str, ClaimTest]


@cache
def all_claims() -> dict[str, ClaimTest]:
    return read_settings(ROOT / "expected" / "claims.toml", _File).claims


def claims_of(targets: Iterable[Target]) -> dict[str, ClaimTest]:
    names = {target.name for target in targets}
    return {name: test for name, test in all_claims().items() if names & set(test.targets)}


def measure_claim(grid: Grid, test: ClaimTest) -> Measure | None:
    """On the paper's models alone where its four open ones are there, and otherwise on all models."""
    present = [np.logical_or.reduce([grid.known(ask) for ask in NEEDS[need]]) for need in test.needs]
    usable = grid.having(np.logical_and.reduce(present))
    if not usable.rows:
        return absent(grid)
    return MEASURES[test.measure](
        usable.panel() if set(OPEN_MODELS) <= set(usable.paper_models) else usable, test.scale
    )


def side_taken(measure: Measure, test: ClaimTest, z: Callable[[int], float]) -> Decision:
    """Decided when the measure is more than `z(problems)` standard errors from the bar."""
    found = measure.estimate()
    if found.problems < FEWEST_PROBLEMS or isnan(found.noise):
        return "undecided"
    lead = (found.value - test.bar) * (1 if test.side == "above" else -1)
    if abs(lead) <= widened(z(found.problems), found.problems) * found.noise:
        return "undecided"
    return "confirmed" if lead > 0 else "contradicted"


def judge_claim(grid: Grid, name: str) -> Claim:
    test = all_claims()[name]
    measure = measure_claim(grid, test)
    words = (name, test.statement, f"{test.quantity} is {test.side} {test.bar:g}.")
    if measure is None or not measure.problems:
        return Claim(
            *words, "untested", place=test.place, note="The run lacks the models, problems or samples for it."
        )
    found = measure.estimate(z=Z_99)
    verdict: ClaimVerdict = side_taken(measure, test, lambda _: Z_99)
    note = f"Tested on {', '.join(map(label, measure.grid.models))}."
    if reason := grid.run_data.no_verdicts:
        verdict, note = "untested", reason
    elif found.problems < FEWEST_PROBLEMS:
        note = f"It takes at least {FEWEST_PROBLEMS} problems."
    elif isnan(found.noise):
        note = "It is undefined, or nearly so: a column is constant."
    return Claim(*words, verdict, found.value, found.low, found.high, test.place, found.problems, note)
