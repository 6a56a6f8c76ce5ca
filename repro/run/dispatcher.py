"""Sends single samples to an engine, validates what comes back, retries, and records the outcome."""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from repro.core.console import Meter
from repro.core.errors import ReproError
from repro.core.records import Reply
from repro.engines.base import Engine, Request, SampleError
from repro.store.recorder import Failure, Place, Recorder, Sample

ATTEMPTS = 3
FAILURES_IN_A_ROW = 200


class PlacedRequest(NamedTuple):
    place: Place
    request: Request


class Drawn(NamedTuple):
    rating: int | None
    response: str


@dataclass
class RunProgress:
    """What all of a run's engines share."""

    recorder: Recorder
    meter: Meter
    drawn: int = 0
    failed: int = 0
    last_failure: str = ""
    stop: ReproError | None = None
    """Once set, nothing new is sent. What is in flight has been paid for, so it is still stored."""
    not_worth_waiting: set[asyncio.Task[None]] = field(default_factory=set)

    def halt(self, error: ReproError) -> None:
        self.stop = self.stop or error
        while self.not_worth_waiting:
            self.not_worth_waiting.pop().cancel()


class Dispatcher:
    def __init__(self, engine: Engine, progress: RunProgress) -> None:
        self.engine, self.progress = engine, progress
        self._gate = asyncio.Semaphore(engine.concurrency)
        self._failed_in_a_row = 0

    async def has_room(self) -> None:
        """Returns when every sample that is waiting has been sent and the engine can take more."""
        await asyncio.sleep(0)  # lets the samples just started reach the gate
        await self._gate.acquire()
        self._gate.release()

    async def draw(self, nested: Sequence[PlacedRequest]) -> list[Drawn | None]:
        """One sample, or several that differ only in budget. None stands for one that is missing."""
        async with self._gate:
            if self.progress.stop:
                return [None] * len(nested)
            if len(nested) == 1:
                return [await self._settle(nested[0], self.engine.draw(nested[0].request))]
            attempts = self.engine.draw_nested([placed.request for placed in nested])
            return await asyncio.gather(*map(self._settle, nested, attempts, strict=True))

    async def _settle(self, placed: PlacedRequest, attempt: Awaitable[Reply]) -> Drawn | None:
        progress = self.progress
        for attempts_left in reversed(range(ATTEMPTS)):
            try:
                reply = await attempt
                rating = _rating(placed.request, reply)
            except ReproError as error:
                progress.halt(error)
                break
            except SampleError as error:
                if not (error.retry and attempts_left) or progress.stop:
                    self._give_up(placed, error)
                    break
                attempt = self.engine.draw(placed.request)
            else:
                progress.recorder.add(Sample(placed.place, placed.request.seed, rating, reply))
                progress.drawn += 1
                progress.meter.advance()
                self._failed_in_a_row = 0
                return Drawn(rating, reply.response)
        return None

    def _give_up(self, placed: PlacedRequest, error: SampleError) -> None:
        progress = self.progress
        progress.recorder.add(Failure(placed.place, str(error)))
        progress.failed += 1
        progress.last_failure = str(error)
        progress.meter.advance()
        self._failed_in_a_row += error.retry
        if self._failed_in_a_row >= FAILURES_IN_A_ROW:
            cause = f"{FAILURES_IN_A_ROW} samples of {placed.request.variant.model} failed in a row"
            remedy = "Mend that and run the same command again; nothing stored is lost."
            progress.halt(ReproError(f"{cause}, the last because {error}. {remedy}"))


def _rating(request: Request, reply: Reply) -> int | None:
    if request.labels is None:
        return None
    if reply.response not in request.labels:
        raise SampleError(f"the rating {reply.response[:60]!r} is none of the labels")
    return request.labels.index(reply.response) + 1
