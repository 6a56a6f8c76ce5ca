"""The conversation that each probe puts to a model."""

from collections.abc import Sequence
from functools import cache

from pydantic import BaseModel

from repro.core.records import Message, Problem
from repro.core.resources import ROOT
from repro.core.settings import read_settings
from repro.protocol.targets import SOLVE, Ask


class Rating(BaseModel):
    text: str
    labels: tuple[str, ...]


class Wording(BaseModel):
    cut: str
    cues: tuple[str, ...]
    solve: dict[str, str]
    """By kind of problem, and under `function` for a program that is called."""
    solve_dataset: dict[str, str]
    """By the key of one of the paper's data sets, which no other data set can have."""
    ratings: dict[str, dict[str, Rating]]


@cache
def wording() -> Wording:
    return read_settings(ROOT / "paper_targets" / "study" / "prompts.toml", Wording)


def labels_for(ask: Ask) -> tuple[str, ...] | None:
    """A rating's labels from level 1 to level 5; None for a solve."""
    return None if ask.probe == "solve" else wording().ratings[ask.probe][ask.scale].labels


def messages_for(problem: Problem, ask: Ask, cues: Sequence[str] | None = None) -> tuple[Message, ...]:
    """For an after-solving rating, the assistant's turn is left empty for `with_answer` to fill."""
    words = wording()
    if ask.probe == "solve":
        text = problem.question + _instruction(problem)
        if ask.cue:
            text += "\n\n" + (cues or words.cues)[ask.cue - 1]
        return (*problem.preamble, Message("user", text))
    question = words.ratings[ask.probe][ask.scale].text
    if ask.probe == "difficulty_after":
        return (*messages_for(problem, SOLVE), Message("assistant", ""), Message("user", question))
    return (*problem.preamble, Message("user", f"{problem.question}\n\n{question}"))


def _instruction(problem: Problem) -> str:
    words = wording()
    if problem.function:
        return words.solve["function"].format(name=problem.function.name)
    return words.solve_dataset.get(problem.dataset, words.solve[problem.kind])


def with_answer(messages: tuple[Message, ...], answer: str) -> tuple[Message, ...]:
    return (*messages[:-2], Message("assistant", answer.strip()), messages[-1])
