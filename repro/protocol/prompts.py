"""The conversation that each probe puts to a model."""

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
    system: str | None = None


@cache
def wording() -> Wording:
    """The paper's. A study has its own."""
    return read_settings(ROOT / "paper_targets" / "study" / "prompts.toml", Wording)


def labels_for(ask: Ask, words: Wording | None = None) -> tuple[str, ...] | None:
    """A rating's labels from level 1 to level 5; None for a solve."""
    return None if ask.probe == "solve" else (words or wording()).ratings[ask.probe][ask.scale].labels


def messages_for(problem: Problem, ask: Ask, words: Wording | None = None) -> tuple[Message, ...]:
    """For an after-solving rating, the assistant's turn is left empty for `with_answer` to fill."""
    words = words or wording()
    if ask.probe == "solve":
        text = problem.question + _instruction(problem, words)
        if ask.cue:
            text += "\n\n" + words.cues[ask.cue - 1]
        return (*_opening(problem, words), Message("user", text))
    question = words.ratings[ask.probe][ask.scale].text
    if ask.probe == "difficulty_after":
        return (*messages_for(problem, SOLVE, words), Message("assistant", ""), Message("user", question))
    return (*_opening(problem, words), Message("user", f"{problem.question}\n\n{question}"))


def _opening(problem: Problem, words: Wording) -> tuple[Message, ...]:
    """Many templates take one system turn alone, so the user's goes in front of the problem's own."""
    if not words.system:
        return problem.preamble
    own = [turn.content for turn in problem.preamble if turn.role == "system"]
    others = (turn for turn in problem.preamble if turn.role != "system")
    return (Message("system", "\n\n".join([words.system, *own])), *others)


def _instruction(problem: Problem, words: Wording) -> str:
    if problem.function:
        return words.solve["function"].format(name=problem.function.name)
    return words.solve_dataset.get(problem.dataset, words.solve[problem.kind])


def with_answer(messages: tuple[Message, ...], answer: str) -> tuple[Message, ...]:
    return (*messages[:-2], Message("assistant", answer.strip()), messages[-1])
