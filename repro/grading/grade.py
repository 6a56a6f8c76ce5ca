"""The result of grading one reply."""

from dataclasses import dataclass
from typing import Literal

type Grading = Literal["default", "authors"]
GRADINGS: tuple[Grading, ...] = ("default", "authors")

RULES = 3
"""Raise it with any change that can move a verdict, so that no run mixes verdicts from before and after."""

type Verdict = Literal[
    "accepted",
    "wrong_answer",
    "no_answer",
    "no_program",
    "time_limit",
    "memory_limit",
    "output_limit",
    "runtime_error",
    "judge_failure",
]


@dataclass(frozen=True, slots=True)
class Grade:
    verdict: Verdict
    extracted: str | None = None
    """The number, label or program that was judged."""
    reason: str = ""
    """One short sentence for a reader, such as which test failed and how."""

    @property
    def correct(self) -> bool | None:
        """None when the reply could not be judged, which is neither right nor wrong."""
        return None if self.verdict == "judge_failure" else self.verdict == "accepted"
