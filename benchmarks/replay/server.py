"""vLLM's scheduler without a model. It admits calls while they fit in the cache, and counts the steps they take."""

import asyncio
import heapq
from dataclasses import dataclass, field
from itertools import count

from benchmarks.replay.drafter import Drafter, Ids, Sequence
from repro.cost.speed import LIKELY, Speed
from repro.serving.speculation import DRAFT_TOKENS

QUIET_TURNS = 12
"""Turns of the event loop without a new call, after which the client has sent all that it can."""


@dataclass(frozen=True)
class Settings:
    """The defaults are vLLM's own."""

    draft_tokens: int = 0
    corpus_tokens: int = 0
    priorities: bool = False


@dataclass
class Counts:
    steps: int = 0
    """Forward passes, each over all running sequences."""
    sequence_steps: int = 0
    tokens: int = 0
    seconds: float = 0
    """By the arithmetic of `repro plan`. They are not measured."""


@dataclass(order=True)
class _Call:
    rank: tuple[int, int]
    sequence: Sequence = field(compare=False)
    statement: tuple[str, int] = field(compare=False)
    """The problem, and how many tokens all of its prompts start with. The cache holds those once."""
    cached_until: int = field(compare=False)
    """A continuation finds its thinking in the cache if it starts before this step is over."""
    done: asyncio.Future[None] = field(compare=False)


class Server:
    def __init__(self, settings: Settings, speed: Speed, counts: Counts) -> None:
        self._settings, self._speed, self._counts = settings, speed, counts
        self._drafter = Drafter(settings.corpus_tokens, settings.draft_tokens)
        self._cache_tokens = speed.room - self._drafter.bytes // speed.weights.cache_bytes_per_token
        self._waiting: list[_Call] = []
        self._running: list[_Call] = []
        self._arrivals, self._called = count(), asyncio.Event()

    async def complete(self, prompt: Ids, reply: Ids, statement: tuple[str, int], *, continues: bool) -> None:
        """A reply ends where the cache would, as it does on a server whose context is fitted to its cache."""
        sequence = Sequence(prompt, reply[: self._cache_tokens - len(prompt)])
        rank = -(continues and self._settings.priorities), next(self._arrivals)
        call = _Call(rank, sequence, statement, self._counts.steps if continues else -1, asyncio.Future())
        heapq.heappush(self._waiting, call)
        self._called.set()
        await call.done

    async def serve(self) -> None:
        while True:
            if not (self._running or self._waiting):
                await self._called.wait()
            while True:
                self._called.clear()
                for _ in range(QUIET_TURNS):
                    await asyncio.sleep(0)
                if not self._called.is_set():
                    break
            while not self._advance():
                pass

    def _advance(self) -> bool:
        """Runs until the cache is full or a call ends, and says whether one ended."""
        starting = 0 if self._preempt() else self._admit()
        batch, counts = [call.sequence for call in self._running], self._counts
        before, checked = sum(one.known for one in batch), self._checked(len(batch))
        steps = self._drafter.decode(batch, starting, checked, self._room())
        after = sum(one.known for one in batch)
        counts.steps += steps
        counts.sequence_steps += steps * len(batch)
        counts.tokens += after - before
        counts.seconds += steps * self._speed.step_seconds(len(batch), (before + after) / 2, checked, LIKELY)
        ended = [call for call in self._running if call.sequence.known == call.sequence.end]
        for call in ended:
            self._running.remove(call)
            self._drafter.remember(call.sequence)
            call.done.set_result(None)
        return bool(ended)

    def _checked(self, running: int) -> int:
        """The kit shortens drafts as the batch grows. A draft length other than its own replaces the longest."""
        longest, checked = self._settings.draft_tokens, self._speed.drafted(running)
        return longest if checked == DRAFT_TOKENS else min(checked, longest)

    def _room(self) -> int:
        own = sum(call.sequence.known - call.statement[1] for call in self._running)
        return self._cache_tokens - own - sum(dict(call.statement for call in self._running).values())

    def _preempt(self) -> bool:
        full = self._room() < 0
        while self._room() < 0:
            self._running.remove(last := max(self._running))
            heapq.heappush(self._waiting, last)
        return full

    def _admit(self) -> int:
        before, room = len(self._running), self._room()
        while self._waiting and len(self._running) < self._speed.sequences:
            call = self._waiting[0]
            shared = any(other.statement == call.statement for other in self._running)
            if (needed := call.sequence.known - shared * call.statement[1]) > room:
                break
            room -= needed
            self._running.append(heapq.heappop(self._waiting))
            if call.cached_until < self._counts.steps:
                self._counts.seconds += self._speed.reading_seconds(needed, LIKELY)
        return len(self._running) - before
