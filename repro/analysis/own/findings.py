"""What the model report's opening sentences are written from."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from repro.analysis.own.intervals import Span

type Doubt = Literal[
    "truncated", "unanswered", "missing", "unrated", "redrawn", "label_mass",
    "constant", "all_wrong", "all_right", "cut", "overran",
]  # fmt: skip


@dataclass(frozen=True)
class Caution:
    """A reason not to trust a model's figures at one effort on one data set."""

    doubt: Doubt
    effort: str
    dataset: str
    count: float
    """How many of `total` it concerns. For `label_mass` it is the median, and for `constant` the level."""
    total: int
    cues: tuple[int, ...] = ()
    """The cues that it concerns, with 0 for none, where that is not the solutions as a whole."""


class CueCost(NamedTuple):
    tokens: Span
    """The change in a typical reply's tokens, in percent."""
    total_tokens: Span
    points: Span


class Routing(NamedTuple):
    against: str
    """The costliest effort."""
    saved: Span
    points: Span
    gain: Span
    """Points over a blind mix of budgets that costs as much."""


@dataclass(frozen=True)
class ModelFindings:
    """Figures are over all of the model's data sets."""

    model: str
    datasets: tuple[str, ...]
    cautions: tuple[Caution, ...]
    accuracy: dict[str, Span]
    """By effort."""
    rated: bool
    """It has difficulty ratings."""
    predictors: dict[str, Span]
    """As `measures.predictors` gives them, over all efforts."""
    cues: dict[str, dict[str, CueCost]] = field(default_factory=dict)
    """By effort, and then for the `easy` and the `hard` cues."""
    routing: Routing | None = None
    dataset_cues: dict[str, dict[str, dict[str, CueCost]]] = field(default_factory=dict)
    """As `cues`, and then by data set."""
    dataset_ratings: dict[str, Span] = field(default_factory=dict)
    """The AUROC of its ratings on each data set."""
