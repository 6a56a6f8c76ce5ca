"""Sends single samples to an engine, validates what comes back, retries, and records the outcome.

No other layer starts a sample afresh, so every draw that is thrown away is counted here.
"""

import asyncio
import dataclasses
import time
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from repro.core.console import Meter
from repro.core.errors import ReproError
from repro.core.records import Reply
from repro.core.redaction import excerpt, redact
from repro.engines.base import Engine, Request, SampleError
from repro.engines.drafts import CURRENT, Drafts
from repro.store.recorder import Failure, Place, Recorder, Sample, Unfinished

ATTEMPTS = 3
FAILURES_IN_A_ROW = 200


class PlacedRequest(NamedTuple):
    place: Place
    request: Request


class Drawn(NamedTuple):
    rating: int | None
    """None also for a rating that was redrawn, so that its vote goes on until the others decide it."""
    response: str


class InFlight(NamedTuple):
    request: Request
    sent: float


@dataclass
class RunProgress:
    """What all of a run's engines share."""

    recorder: Recorder
    meter: Meter
    drawn: int = 0
    redrawn: int = 0
    failed: int = 0
    last_failure: str = ""
    stop: ReproError | None = None
    """Once set, nothing new is sent. What is in flight has been paid for, so it is still stored."""
    not_worth_waiting: set[asyncio.Task[None]] = field(default_factory=set)
    in_flight: dict[Place, InFlight] = field(default_factory=dict)
    """The oldest first."""
    settled: dict[str, float] = field(default_factory=dict)
    """When each model last had a sample stored or given up."""
    kept: int = 0
    abandoned: int = 0
    """With `kept`, the samples that a stop caught in flight: those to be redrawn, and those to be continued."""

    def halt(self, error: ReproError) -> None:
        self.stop = self.stop or error
        while self.not_worth_waiting:
            self.not_worth_waiting.pop().cancel()


class Dispatcher:
    def __init__(self, engine: Engine, progress: RunProgress) -> None:
        self.engine, self.progress = engine, progress
        self._gate = asyncio.Semaphore(engine.concurrency)
        self._failed_in_a_row = 0
        self._stop_loses_draws = not (engine.detached or engine.repeatable)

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
            earlier = [self.progress.recorder.unfinished(placed.place) for placed in nested]
            CURRENT.set(Drafts(each.draft for each in earlier if each.draft))
            if len(nested) == 1:
                return [await self._settle(nested[0], earlier[0], self.engine.draw(nested[0].request))]
            attempts = self.engine.draw_nested([placed.request for placed in nested])
            return await asyncio.gather(*map(self._settle, nested, earlier, attempts, strict=True))

    async def _settle(
        self, placed: PlacedRequest, earlier: Unfinished, attempt: Awaitable[Reply]
    ) -> Drawn | None:
        progress = self.progress
        progress.in_flight[placed.place] = InFlight(placed.request, time.monotonic())
        try:
            return await self._try(placed, earlier, attempt)
        except ReproError as error:
            progress.halt(error)
            return None
        finally:
            del progress.in_flight[placed.place]
            progress.settled[placed.request.variant.model] = time.monotonic()

    async def _try(
        self, placed: PlacedRequest, earlier: Unfinished, attempt: Awaitable[Reply]
    ) -> Drawn | None:
        lost, drafts = earlier.draws, CURRENT.get() or Drafts()

        def thrown_away() -> int:
            return lost - bool(earlier.draft and drafts.continued)

        for attempts_left in reversed(range(ATTEMPTS)):
            # Written ahead, since a kill leaves no time for it.
            self.progress.recorder.add(Unfinished(placed.place, lost + self._stop_loses_draws))
            try:
                reply = await attempt
                rating = _rating(placed.request, reply)
            except (asyncio.CancelledError, ReproError) as stop:
                # An API stops a run by refusing a request, before it generates anything.
                refused = isinstance(stop, ReproError) and not placed.request.variant.open_weights
                self._set_aside(placed.place, thrown_away(), None if refused else drafts)
                raise
            except SampleError as error:
                lost = thrown_away() + error.begun
                if not (error.retry and attempts_left) or self.progress.stop:
                    self._give_up(placed, error, lost)
                    break
                CURRENT.set(drafts := Drafts())
                attempt = self.engine.draw(placed.request)
            else:
                return self._keep(placed, rating, reply, thrown_away())
        return None

    def _keep(self, placed: PlacedRequest, rating: int | None, reply: Reply, lost: int) -> Drawn:
        progress = self.progress
        if lost:
            reply = dataclasses.replace(reply, redrawn=reply.redrawn + lost)
        progress.recorder.add(Sample(placed.place, placed.request.seed, rating, reply))
        progress.drawn += 1
        progress.redrawn += bool(lost)
        progress.meter.advance()
        self._failed_in_a_row = 0
        return Drawn(None if reply.redrawn else rating, redact(reply.response))

    def _set_aside(self, place: Place, lost: int, drafts: Drafts | None) -> None:
        """For a sample that a stop has caught in flight. `drafts` is None if it had not begun."""
        progress, draft = self.progress, None
        if drafts and drafts.intact:
            draft = drafts.saved()
            progress.kept += bool(draft)
            lost += bool(draft)
        elif drafts and self._stop_loses_draws:
            progress.abandoned += 1
            lost += 1
        progress.recorder.add(Unfinished(place, lost, draft))

    def _give_up(self, placed: PlacedRequest, error: SampleError, lost: int) -> None:
        progress = self.progress
        progress.recorder.add(Unfinished(placed.place, lost))
        progress.recorder.add(Failure(placed.place, str(error)))
        progress.failed += 1
        progress.last_failure = str(error)
        progress.meter.advance()
        self._failed_in_a_row += error.retry or error.begun
        if self._failed_in_a_row >= FAILURES_IN_A_ROW:
            cause = f"{FAILURES_IN_A_ROW} samples of {placed.request.variant.model} failed in a row"
            remedy = "Mend that and run the same command again; nothing stored is lost."
            progress.halt(ReproError(f"{cause}, the last because {error}. {remedy}"))


def _rating(request: Request, reply: Reply) -> int | None:
    if request.labels is None:
        return None
    if reply.response not in request.labels:
        raise SampleError(f"the rating {excerpt(reply.response, 60)!r} is none of the labels", begun=True)
    return request.labels.index(reply.response) + 1
