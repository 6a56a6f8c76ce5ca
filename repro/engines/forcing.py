"""Budget forcing, for every engine that works on tokens.

Thinking is drawn up to the budget. If it has not ended by then it is cut at exactly that many tokens and the
paper's sentence is inserted. The answer then continues from the token ids, so nothing is tokenized twice.
"""

import asyncio
from collections.abc import Awaitable, Sequence

from repro.core.records import Finish, Reply
from repro.engines.base import Completion, Engine, Request, SampleError, TokenBackend, Tokens
from repro.engines.chat_format import CLOSE, ChatFormat, Thought, may_be_closing, read_thought
from repro.protocol.prompts import wording

# Each call of a sample gets a seed of its own, or the answer would reuse the thinking's random numbers.
THINK, LOOK_AHEAD, ANSWER = 0, 0x2545F491, 0x5BD1E995


class ForcingEngine(Engine):
    def __init__(self, backend: TokenBackend, chat: ChatFormat) -> None:
        self.backend, self.chat = backend, chat
        self.concurrency = backend.concurrency
        self._sentence = chat.encode(wording().cut)
        self._closing = chat.encode(f"\n{CLOSE}\n\n")

    async def draw(self, request: Request) -> Reply:
        return await self._answer(request, *await self._think(request))

    def draw_nested(self, requests: Sequence[Request]) -> list[Awaitable[Reply]]:
        """The first N tokens of long thinking are distributed as thinking cut at N, so all branch from one."""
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
        if may_be_closing(thought, self.chat) and (spare := min(len(CLOSE), room - len(thought.ids))):
            ahead = await self._complete(request, LOOK_AHEAD, prompt + thought.ids, spare)
            thought = read_thought(thought.ids + ahead.ids, self.chat)
        return thought, drawn.cached

    async def _answer(self, request: Request, thought: Thought, cached: int) -> Reply:
        budget, prompt = request.variant.budget, self._prompt(request)
        cut = bool(budget) and not thought.is_within(budget) and thought.length >= budget
        length = min(thought.length, budget)
        kept = thought.ids[:length] if cut else thought.ids
        thinking, _, spill = self.chat.decode(kept).partition(CLOSE)
        # A turn that ends inside its thinking has no answer. A rating must have one, so its block is closed.
        unanswered = thought.ended and not cut
        so_far = prompt + kept + (self._sentence if cut else self._closing if unanswered else [])
        room = self.backend.context - len(so_far)

        finish: Finish = "stop"
        if request.labels:
            longest = max(len(label.encode()) for label in request.labels)  # at worst, a token a byte
            if room < longest:
                raise SampleError("the context leaves no room for the rating", retry=False)
            drawn = await self._complete(request, ANSWER, so_far, longest)
        elif unanswered:
            drawn = Tokens([])
        elif (limit := min(room, request.variant.max_tokens - length)) > 0:
            drawn = await self._complete(request, ANSWER, so_far, limit)
            finish = (
                "length" if len(drawn.ids) >= limit and drawn.ids[-1] not in self.chat.end_ids else "stop"
            )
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
        )

    async def _complete(self, request: Request, phase: int, prompt: list[int], limit: int) -> Tokens:
        answering = phase == ANSWER
        call = Completion(
            prompt=prompt,
            max_tokens=limit,
            variant=request.variant,
            seed=request.seed ^ phase,
            group=request.group,
            stop_ids=self.chat.end_ids + (() if answering else self.chat.close_ids),
            stop_text=None if answering else CLOSE,
            labels=request.labels if answering else None,
        )
        drawn = await self.backend.complete(call)
        if not 0 < len(drawn.ids) <= limit:
            raise SampleError(
                f"the engine returned {len(drawn.ids)} tokens where 1 to {limit} were asked for"
            )
        stopped = drawn.ids[-1] in call.stop_ids or call.labels or len(drawn.ids) == limit
        if not stopped and not (call.stop_text and call.stop_text in self.chat.decode(drawn.ids)):
            raise SampleError(f"the engine stopped for no reason after {len(drawn.ids)} of {limit} tokens")
        return drawn
