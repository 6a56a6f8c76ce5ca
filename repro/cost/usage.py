"""How many tokens a sample is expected to take, and how many of a vote's ratings are drawn.

Only Codeforces solutions were ever recorded. `Assumptions` holds everything that goes beyond them.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean

from pydantic import BaseModel

from repro.core.datasets import DATASETS
from repro.core.records import Problem
from repro.core.settings import read_settings
from repro.protocol.models import known_models
from repro.protocol.profile import PAPER_BUDGETS
from repro.protocol.prompts import messages_for
from repro.protocol.targets import SOLVE, Ask
from repro.protocol.variant import Variant
from repro.protocol.vote import next_trials

SHORTEST_ANSWER, LABEL_TOKENS, QUESTION_TOKENS = 100, 8, 45
SIMULATED_VOTES = 400


@dataclass(frozen=True)
class Assumptions:
    agreement: float = 0.75
    """The chance that a rating is the model's usual label for the problem. Otherwise it is a neighbour."""
    rating_thinking: int = 500
    """Tokens of thinking before a rating, where a solution takes more."""


class MeanTokens(BaseModel):
    thinking: float
    answer: float


class Recorded(BaseModel):
    solutions: int
    characters_a_token: float
    prompt_characters: dict[str, int]
    tokens: dict[str, dict[str, MeanTokens]]


@cache
def recorded() -> Recorded:
    return read_settings(Path(__file__).with_name("recorded.toml"), Recorded)


def recorded_as(variant: Variant) -> str | None:
    """The recorded model that this one is taken to resemble. None means the mean of them all."""
    role = variant.stands_for or variant.model
    alike = {key: model.lengths_like for key, model in known_models().items() if model.lengths_like}
    return next((alike.get(key, key) for key in (*alike, *recorded().tokens) if key in role), None)


def statement_tokens(problems: Sequence[Problem]) -> float:
    """The mean over one data set's problems. One that is not downloaded yet has an empty question."""
    characters = (
        sum(len(turn.content) for turn in messages_for(problem, SOLVE))
        if problem.question
        else recorded().prompt_characters[problem.dataset]
        for problem in problems
    )
    return fmean(characters) / recorded().characters_a_token


def prompt_tokens(variant: Variant, dataset: str, ask: Ask, statement: float) -> float:
    shown = (
        solution_tokens(variant, dataset).answer + QUESTION_TOKENS if ask.probe == "difficulty_after" else 0
    )
    return statement + shown


def solution_tokens(variant: Variant, dataset: str) -> MeanTokens:
    _, low, medium = PAPER_BUDGETS
    effort, budget = ("low", low) if variant.budget <= low else ("medium", medium)
    usual = _mean(variant, effort if variant.budget else "none")
    length = DATASETS[dataset].solution_length if dataset in DATASETS else 1.0
    # Thinking ends at the budget, or where it would have ended with a large one.
    stretch = min(variant.budget / budget, 2)
    thinking = min(usual.thinking * stretch, _mean(variant, "medium").thinking * length * max(stretch, 1))
    answer = max(usual.answer * length, SHORTEST_ANSWER)
    return MeanTokens(thinking=thinking, answer=min(answer, variant.max_tokens - thinking))


def reply_tokens(variant: Variant, dataset: str, ask: Ask, assumed: Assumptions) -> MeanTokens:
    solution = solution_tokens(variant, dataset)
    if ask.probe == "solve":
        return solution
    return MeanTokens(thinking=min(solution.thinking, assumed.rating_thinking), answer=LABEL_TOKENS)


@cache
def ratings_drawn(total: int, agreement: float) -> float:
    """The mean number of a vote's `total` ratings that are drawn before it is decided."""
    chance = random.Random(0)
    drawn = 0
    for _ in range(SIMULATED_VOTES):
        ratings: dict[int, int] = {}
        while trials := next_trials(ratings, total):
            ratings |= {trial: assumed_rating(3, agreement, chance) for trial in trials}
        drawn += len(ratings)
    return drawn / SIMULATED_VOTES


def assumed_rating(usual: int, agreement: float, chance: random.Random) -> int:
    return usual if chance.random() < agreement else usual + chance.choice((-1, 1))


def _mean(variant: Variant, effort: str) -> MeanTokens:
    key = recorded_as(variant)
    alike = [efforts[effort] for model, efforts in recorded().tokens.items() if key in (None, model)]
    return MeanTokens(thinking=fmean(t.thinking for t in alike), answer=fmean(t.answer for t in alike))
