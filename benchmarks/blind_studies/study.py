"""This module defines a study, and names the sentences of the paper that a study can make false."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .parameters import Parameters
from .world import Change, Stage

RANKING = "Difficulty perceptions are not arbitrary; instead its ranking is highly correlated across models."
SEPARATE = "Verbalized confidence and perceived difficulty are separate concepts with weak correlation."
PERSISTS = (
    "Difficulty perception of models towards a problem often persists before and after problem solving."
)
EASIER = "Models perform better on problems they perceive as easier."
BEATS_CONFIDENCE = "Difficulty perception correlates with performance more than verbalized confidence."
MORE_TOKENS = "Prompt injections that overstate problem difficulty make models allocate more tokens [...]."
NO_GAIN = (
    "Prompt injections that overstate problem difficulty [...] performance either stays stable or declines."
)
TABLE_1 = (
    "Perceived difficulty is more correlated to performance compared to verbalized confidence across effort "
    "levels. [...] perceived difficulty consistently results in strong negative correlations above 0.6 in "
    "absolute terms [...]."
)

TARGET_OF = {
    RANKING: "takeaway1",
    SEPARATE: "takeaway1",
    PERSISTS: "takeaway1",
    EASIER: "takeaway2",
    BEATS_CONFIDENCE: "takeaway2",
    MORE_TOKENS: "takeaway3",
    NO_GAIN: "takeaway3",
    TABLE_1: "table1",
}


@dataclass(frozen=True)
class Study:
    """A study is the faithful model with at most one flaw.

    Attributes:
        description: This says what happens in the study.
        sentence: This is the paper's sentence that fails, and it is empty for a faithful study.
        false_targets: These targets are clearly false, in the complete data where samples are lost.
        unclear_targets: The flaw disturbs these targets without settling them, so any verdict is fair.
        sizes: The falsehood holds at these sizes.
        parameters: These are the effect sizes.
        changes: Each change alters the world after the stage that it is listed under.
    """

    description: str
    sentence: str = ""
    false_targets: frozenset[str] = frozenset()
    unclear_targets: frozenset[str] = frozenset()
    sizes: tuple[str, ...] = ("paper", "reviewer")
    parameters: Parameters = field(default_factory=Parameters)
    changes: Mapping[Stage, Change] = field(default_factory=dict)


def false_study(
    sentence: str,
    description: str,
    changes: Mapping[Stage, Change],
    *,
    also_false: tuple[str, ...] = (),
    unclear: tuple[str, ...] = (),
    sizes: tuple[str, ...] = ("paper", "reviewer"),
) -> Study:
    """Return the calibrated study with changes that make the sentence false."""
    targets = frozenset({TARGET_OF[sentence], *also_false})
    return Study(description, sentence, targets, frozenset(unclear), sizes, changes=changes)
