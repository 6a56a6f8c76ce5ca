"""C.2's explanations of CoordinationQA's gold answers, written by an API model and kept in the run."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from pydantic import BaseModel

from repro.core.console import progress
from repro.core.errors import ReproError
from repro.core.records import Choice, Journal, Message, Problem
from repro.core.resources import ROOT
from repro.core.settings import read_settings
from repro.engines.base import Engine, Request, SampleError
from repro.protocol.targets import SOLVE
from repro.protocol.variant import Variant, prompt_fingerprint, sample_key, seed_of, variant_fingerprint

TOPIC = "explanations"

_LABEL = r"^[ \t]*\**{}\**[ \t]*:\**"
_EXPLANATION, _ANSWER = (re.compile(_LABEL.format(word), re.I | re.M) for word in ("explanation", "answer"))


class Instructions(BaseModel):
    system: str
    stubs: tuple[str, str]
    suffix: str
    general_hint: str
    hints: dict[str, str]
    banned: tuple[str, ...]


@cache
def instructions() -> Instructions:
    return read_settings(ROOT / "paper_targets" / "study" / "explanations.toml", Instructions)


def gold_text(problem: Problem) -> str:
    """Of several right answers, the first."""
    return " ".join(_right(problem)[0].text.split())


def _right(problem: Problem) -> list[Choice]:
    return [each for each in problem.choices if each.label in problem.answers and each not in problem.decoys]


def two_lines(explanation: str, problem: Problem) -> str:
    """The training label. Its answer is the gold text, whatever the explainer wrote."""
    return f"Explanation: {' '.join(explanation.split())}\nAnswer: {gold_text(problem)}"


def explanation_prompt(problem: Problem) -> tuple[Message, ...]:
    words = instructions()
    rules, directive = (turn.content for turn in problem.preamble if turn.role == "user")
    hint = next((hint for game, hint in words.hints.items() if game in rules.lower()), words.general_hint)
    return (
        Message("system", words.system.format(hint=hint)),
        Message("user", rules),
        Message("assistant", words.stubs[0]),
        Message("user", directive),
        Message("assistant", words.stubs[1]),
        Message("user", problem.question + words.suffix.format(answer=gold_text(problem))),
    )


def explanation_in(reply: str, problem: Problem) -> str | None:
    """None unless the reply has both lines, no talk of the prompt, and no other option as its answer."""
    opening = _EXPLANATION.search(reply)
    closing = opening and _ANSWER.search(reply, opening.end())
    if not opening or not closing:
        return None
    explanation = " ".join(reply[opening.end() : closing.start()].split())
    meta = any(phrase in explanation.lower() for phrase in instructions().banned)
    # A paraphrase is simply replaced by the gold text. A case for another option would be wrong under it.
    answer = _words(reply[closing.end() :])
    named = {each for each in problem.choices if answer in map(_words, (*each, " ".join(each)))}
    agrees = answer and (not named or _right(problem)[0] in named)
    return explanation if explanation and agrees and not meta else None


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


@dataclass(frozen=True)
class Explainer:
    """Every reply is kept, the rejected ones too, so that no try is paid for twice."""

    variant: Variant
    seed: int
    tries: int
    journal: Journal

    def settle(self, problem: Problem) -> str | Request | None:
        """The accepted explanation; or the next try to draw; or None once all tries are spent."""
        messages = explanation_prompt(problem)
        asker = variant_fingerprint(self.variant, self.seed)
        prompt = prompt_fingerprint(problem, SOLVE, messages, 0)
        for trial in range(self.tries):
            key = sample_key(asker, prompt, trial)
            reply = self.journal.get(TOPIC, key)
            if reply is None:
                return Request(key, self.variant, messages, None, seed_of(key), prompt)
            if explanation := explanation_in(reply["response"], problem):
                return explanation
        return None

    def pending(self, problems: Sequence[Problem]) -> list[Problem]:
        return [problem for problem in problems if isinstance(self.settle(problem), Request)]

    def accepted(self, problems: Sequence[Problem]) -> dict[str, str]:
        settled = {problem.id: self.settle(problem) for problem in problems}
        return {id_: found for id_, found in settled.items() if isinstance(found, str)}

    async def draw(self, problems: Sequence[Problem], engine: Engine) -> None:
        room = asyncio.Semaphore(engine.concurrency)

        async def explain(problem: Problem) -> None:
            async with room:
                while isinstance(request := self.settle(problem), Request):
                    self.journal.put(
                        TOPIC, request.key, {"problem": problem.id} | await _ask(engine, request)
                    )
            meter.advance()

        # Every request in flight is paid for, so all are awaited and kept before a failure is raised.
        with progress("Explaining answers", len(problems)) as meter:
            outcomes = await asyncio.gather(*map(explain, problems), return_exceptions=True)
        failures = [outcome for outcome in outcomes if outcome is not None]
        for failure in failures:
            if not isinstance(failure, SampleError):
                raise failure
        if failures:
            raise ReproError(
                f"{self.variant.model} gave no reply for {len(failures)} of the explanations ({failures[0]}). "
                "The others are kept. Run the same command again."
            )


async def _ask(engine: Engine, request: Request) -> dict[str, str]:
    """A prompt that the provider rejects spends a try, or it would hold up the training for good."""
    try:
        reply = await engine.draw(request)
    except SampleError as error:
        if error.retry:
            raise
        return {"response": "", "failure": str(error)}
    return {"response": reply.response, "model": reply.served_model}
