"""The paper's numbers and their tolerances, as `expected/` holds them."""

from functools import cache

from pydantic import BaseModel, ConfigDict

from repro.protocol.settings import read_settings
from repro.resources import ROOT


class Expectation(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    value: float
    """As the paper prints it, or the middle of a range."""
    span: float = 0.0
    """Half the width of that range, or of the rounding of a rough figure. The tolerance includes it."""
    noise: float
    """The standard deviation of the number between studies of the paper's size."""
    tolerance: float
    tolerance_open: float | None = None
    """For a number that pools all six models: the tolerance when API models are missing."""


class Expectations(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    place: str
    """Where the paper prints them."""
    z: float
    """How many standard deviations a tolerance spans. It grows with the number of values."""
    values: dict[str, Expectation]


@cache
def expectations(target: str) -> Expectations:
    return read_settings(ROOT / "expected" / f"{target}.toml", Expectations)
