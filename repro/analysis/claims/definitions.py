"""The paper's claims as `expected/claims.toml` states them: a statistic, a bar, and where it has to hold."""

from collections.abc import Iterable
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from repro.analysis.claims.parts import SPLITS, Split
from repro.analysis.claims.statistics import STATISTICS, Statistic
from repro.core.resources import ROOT
from repro.core.settings import read_settings
from repro.protocol.models import label
from repro.protocol.targets import Ask, Scale, Target


class ClaimTest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    statement: str
    place: str = ""
    """Empty for a test that goes past the paper."""
    targets: tuple[str, ...]
    measure: str
    """A name in `STATISTICS`."""
    scale: Scale = "word"
    quantity: str
    """The measure in words."""
    side: Literal["above", "below"]
    bar: float
    """The whole interval has to be on the claim's side of this."""
    estimate_bar: float | None = None
    """And the estimate on its side of this, so that a large run can't confirm an effect too small to matter."""
    each: tuple[Split, ...] = ("whole",)
    """It has to hold on every part of these splits."""
    most: tuple[Split, ...] = ()
    """And on more than half of the parts of these."""
    half: tuple[Split, ...] = ()
    """And on at least half of the parts of these."""
    excused: tuple[str, ...] = ()
    """Models that the paper reports to do otherwise when they think. The splits by thinking leave that out."""
    datasets: tuple[str, ...] = ()
    """The paper's data sets that it is about, if not all."""
    open_weights: bool = False
    """The paper counts tokens for its open models only."""
    numeric: dict[str, Any] | None = None
    """What differs when it is repeated on the numeric scale, as `<name>_numeric`."""

    @property
    def statistic(self) -> Statistic:
        return STATISTICS[self.measure]

    @property
    def sign(self) -> int:
        """Multiplied by this, a higher value is better for the claim."""
        return 1 if self.side == "above" else -1

    @property
    def asks(self) -> tuple[Ask, ...]:
        return self.statistic.asks(self.scale)

    @property
    def description(self) -> str:
        where = [SPLITS[split][0].format("all") for split in self.each]
        where += [SPLITS[split][0].format("most") for split in self.most]
        where += [SPLITS[split][0].format("at least half of the") for split in self.half]
        listed = " and ".join(filter(None, [", ".join(where[:-1]), where[-1]]))
        text = f"{self.quantity} is {self.side} {self.bar:g} {listed}."
        if self.estimate_bar is not None:
            text += f" Its estimate is {self.side} {self.estimate_bar:g}."
        if self.excused:
            text += f" As in the paper, it need not hold for {' or '.join(map(label, self.excused))} with thinking."
        return text


class _File(BaseModel):
    claims: dict[str, ClaimTest]


@cache
def all_claims() -> dict[str, ClaimTest]:
    claims = read_settings(ROOT / "expected" / "claims.toml", _File).claims
    return claims | {
        f"{name}_numeric": _on_numeric_scale(test) for name, test in claims.items() if test.numeric
    }


def claims_of(targets: Iterable[Target]) -> dict[str, ClaimTest]:
    names = {target.name for target in targets}
    return {name: test for name, test in all_claims().items() if names & set(test.targets)}


def _on_numeric_scale(test: ClaimTest) -> ClaimTest:
    twin = {"statement": f"{test.statement.removesuffix('.')}, on the numeric scale too.", "scale": "numeric"}
    return ClaimTest.model_validate(test.model_dump(exclude={"numeric"}) | twin | (test.numeric or {}))
