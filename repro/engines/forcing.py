"""Budget forcing, for every engine that works on tokens.

Thinking is drawn up to the budget. If it has not ended by then it is cut at exactly that many tokens and the
paper's sentence is inserted. The answer then continues from the token ids, so nothing is tokenized twice.
"""

import asyncio
import dataclasses
from collections import Counter
from collections.abc import Awaitable, Sequence
from contextlib import suppress

from repro.core.markers import USUAL, Markers, known_markers
from repro.core.records import Finish, Reply
from repro.engines.base import Completion, Engine, Request, SampleError, TokenBackend, Tokens
from repro.engines.chat_format import ChatFormat, Thought, may_be_closing, read_thought
from repro.protocol.prompts import wording
from repro.protocol.variant import Variant

# Each call of a sample gets a seed of its own, or the answer would reuse the thinking's random numbers.
THINK, LOOK_AHEAD, ANSWER = 0, 0x2545F491, 0x5BD1E995
CONTINUATION = -1
"""The priority of a call whose prompt ends in fresh thinking, which must run while that is still cached."""
WEIGHED_FIRST, WEIGHED_ONE_IN = 8, 16
"""The ratings whose label mass is measured. It takes a request of its own, since a constraint hides it."""


def cut_sentence(markers: Markers) -> str:
    """The paper's, to the letter, or else its words and then this model's own way of closing."""
    paper = wording().cut
    if markers.closer in paper:
        return paper
    return paper.partition(known_markers()[USUAL].closer)[0].rstrip() + markers.closing


class ForcingEngine(Engine):
    def __init__(self, backend: TokenBackend, chat: ChatFormat) -> None:
        self.backend, self.chat = backend, chat
        self.concurrency = backend.concurrency
        self._closer = chat.markers.closer
        self._sentence = chat.encode(cut_sentence(chat.markers))
        self._closing = chat.encode(chat.markers.closing)
        self._header = chat.encode(chat.markers.answer_header)
        self._rated: Counter[tuple[Variant, tuple[str, ...]]] = Counter()

    async def draw(self, request: Request) -> Reply:
        if request.start:
            return await self._continue(request, request.start)
        return await self._answer(request, *await self._think(request))

    def draw_nested(self, requests: Sequence[Request]) -> list[Awaitable[Reply]]:
        """The first N tokens of long thinking are distributed as thinking cut at N, so all branch from one."""
        if any(request.start for request in requests):
            return super().draw_nested(requests)
        longest = max(requests, key=lambda request: request.variant.budget)
        thinking = asyncio.ensure_future(self._think(longest))

        async def finish_longest() -> Reply:
            return await self._answer(longest, *await thinking)

        whole = asyncio.ensure_future(finish_longest())

        async def branch(request: Request) -> Reply:
            thought, cached = await thinking
            if thought.is_within(request.variant.budget):
                return await whole
            return await self._answer(request, thought, cached)

        return [whole if request is longest else branch(request) for request in requests]

    def _prompt(self, request: Request) -> list[int]:
        return self.chat.prompt(request.messages, request.variant.budget > 0)

    async def _think(self, request: Request) -> tuple[Thought, int]:
        """The thinking, and how many of the prompt's tokens were cached."""
        prompt = self._prompt(request)
        room = self.backend.context - len(prompt)
        if room < 1:
            raise SampleError(
                f"the prompt has {len(prompt)} tokens and the context holds {self.backend.context}",
                retry=False,
            )
        if not request.variant.budget:
            return Thought([], 0), 0
        drawn = await self._complete(request, THINK, prompt, min(request.variant.budget, room))
        thought = read_thought(drawn.ids, self.chat)
        spare = min(len(self._closer), room - len(thought.ids))
        if spare and may_be_closing(thought, self.chat):
            ahead = await self._complete(request, LOOK_AHEAD, prompt + thought.ids, spare)
            thought = read_thought(thought.ids + ahead.ids, self.chat)
        return thought, drawn.cached

    async def _answer(self, request: Request, thought: Thought, cached: int) -> Reply:
        budget, prompt = request.variant.budget, self._prompt(request)
        cut = bool(budget) and not thought.is_within(budget) and thought.length >= budget
        length = min(thought.length, budget)
        kept = thought.ids[:length] if cut else thought.ids
        thinking, _, spill = self.chat.decode(kept).partition(self._closer)
        # A turn that ends inside its thinking has no answer. A rating must have one, so its block is closed.
        unanswered = thought.ended and not cut
        so_far = prompt + kept + (self._sentence if cut else self._closing if unanswered else [])
        so_far += self._header if budget else []
        room = self.backend.context - len(so_far)

        finish: Finish = "stop"
        label_mass = None
        if request.labels:
            longest = max(len(label.encode()) for label in request.labels)  # at worst, a token a byte
            if room < longest:
                raise SampleError("the context leaves no room for the rating", retry=False, begun=budget > 0)
            drawn = await self._complete(request, ANSWER, so_far, longest)
            label_mass = await self._label_mass(request, request.labels, so_far)
        elif unanswered:
            drawn = Tokens([])
        elif (limit := min(room, request.variant.max_tokens - length)) > 0:
            drawn = await self._complete(request, ANSWER, so_far, limit)
            finish = self._finish(drawn, limit)
        else:
            drawn, finish = Tokens([]), "length"
        ids = [token for token in drawn.ids if token not in self.chat.end_ids]
        return Reply(
            response=self.chat.decode(ids) if request.labels else spill + self.chat.decode(ids),
            thinking=thinking if budget else None,
            thinking_tokens=length,
            answer_tokens=len(ids),
            prompt_tokens=len(prompt),
            finish=finish,
            served_model=self.backend.served_model,
            cut=cut,
            cached_tokens=cached if budget else drawn.cached,
            label_mass=label_mass,
        )

    async def _continue(self, request: Request, start: Reply) -> Reply:
        """The store keeps text and not token ids, so this alone is tokenized a second time."""
        response = start.response.rstrip("\N{REPLACEMENT CHARACTER}")  # the cap can fall inside a character
        answer = self.chat.markers.answer_header + response
        if start.thinking is None:
            written = self.chat.encode(response)
        elif start.cut:
            written = self.chat.encode(start.thinking) + self._sentence + self.chat.encode(answer)
        else:
            written = self.chat.encode(start.thinking + self._closer + answer)
        so_far = self._prompt(request) + written
        used = start.thinking_tokens + start.answer_tokens
        if (limit := min(self.backend.context - len(so_far), request.variant.max_tokens - used)) < 1:
            return start
        drawn = await self._complete(request, ANSWER, so_far, limit)
        ids = [token for token in drawn.ids if token not in self.chat.end_ids]
        # Decoded after the token before them, since some tokenizers drop the space that begins a text.
        more = self.chat.decode(so_far[-1:] + ids).removeprefix(self.chat.decode(so_far[-1:]))
        return dataclasses.replace(
            start,
            response=response + more,
            answer_tokens=start.answer_tokens + len(ids),
            finish=self._finish(drawn, limit),
        )

    def _finish(self, drawn: Tokens, limit: int) -> Finish:
        return "length" if len(drawn.ids) >= limit and drawn.ids[-1] not in self.chat.end_ids else "stop"

    async def _label_mass(self, request: Request, labels: tuple[str, ...], prompt: list[int]) -> float | None:
        self._rated[request.variant, labels] += 1
        if self._rated[request.variant, labels] <= WEIGHED_FIRST or request.seed % WEIGHED_ONE_IN == 0:
            starts = tuple({self.chat.encode(label)[0] for label in labels})
            call = Completion(
                prompt,
                1,
                request.variant,
                request.seed,
                request.group,
                label_starts=starts,
                priority=CONTINUATION,
            )
            with suppress(SampleError):  # the rating stands without it
                return (await self.backend.complete(call)).label_mass
        return None

    async def _complete(self, request: Request, phase: int, prompt: list[int], limit: int) -> Tokens:
        answering = phase == ANSWER
        call = Completion(
            prompt=prompt,
            max_tokens=limit,
            variant=request.variant,
            seed=request.seed ^ phase,
            group=request.group,
            stop_ids=self.chat.end_ids + (() if answering else self.chat.close_ids),
            stop_text=None if answering else self._closer,
            labels=request.labels if answering else None,
            priority=CONTINUATION if phase != THINK and request.variant.budget else 0,
        )
        try:
            drawn = await self.backend.complete(call)
        except SampleError as error:
            error.begun |= phase != THINK and request.variant.budget > 0
            raise
        if not 0 < len(drawn.ids) <= limit:
            raise SampleError(
                f"the engine returned {len(drawn.ids)} tokens where 1 to {limit} were asked for", begun=True
            )
        stopped = drawn.ids[-1] in call.stop_ids or call.labels or len(drawn.ids) == limit
        if not stopped and not (call.stop_text and call.stop_text in self.chat.decode(drawn.ids)):
            raise SampleError(
                f"the engine stopped for no reason after {len(drawn.ids)} of {limit} tokens", begun=True
            )
        return drawn
