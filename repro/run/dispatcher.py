"""Sends single samples to an engine, validates what comes back, retries, and records the outcome."""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from repro.console import Meter
from repro.engines.base import Engine, Reply, Request, SampleError
from repro.errors import ReproError
from repro.run.recorder import Failure, Place, Recorder, Sample

ATTEMPTS = 3
FAILURES_IN_A_ROW = 200


class Job(NamedTuple):
    place: Place
    request: Request


class Drawn(NamedTuple):
    rating: int | None
    response: str


@dataclass
class Tally:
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
    def __init__(self, engine: Engine, tally: Tally) -> None:
        self.engine, self.tally = engine, tally
        self._gate = asyncio.Semaphore(engine.concurrency)
        self._failed_in_a_row = 0

    async def has_room(self) -> None:
        """Returns when every sample that is waiting has been sent and the engine can take more."""
        await asyncio.sleep(0)  # lets the samples just started reach the gate
        await self._gate.acquire()
        self._gate.release()

    async def draw(self, jobs: Sequence[Job]) -> list[Drawn | None]:
        """One sample, or several that differ only in budget. None stands for one that is missing."""
        async with self._gate:
            if self.tally.stop:
                return [None] * len(jobs)
            if len(jobs) == 1:
                return [await self._settle(jobs[0], self.engine.draw(jobs[0].request))]
            attempts = self.engine.draw_nested([job.request for job in jobs])
            return await asyncio.gather(*map(self._settle, jobs, attempts, strict=True))

    async def _settle(self, job: Job, attempt: Awaitable[Reply]) -> Drawn | None:
        tally = self.tally
        for attempts_left in reversed(range(ATTEMPTS)):
            try:
                reply = await attempt
                rating = _rating(job.request, reply)
            except ReproError as error:
                tally.halt(error)
                break
            except SampleError as error:
                if not (error.retry and attempts_left) or tally.stop:
                    self._give_up(job, error)
                    break
                attempt = self.engine.draw(job.request)
            else:
                tally.recorder.add(Sample(job.place, job.request.seed, rating, reply))
                tally.drawn += 1
                tally.meter.advance()
                self._failed_in_a_row = 0
                return Drawn(rating, reply.response)
        return None

    def _give_up(self, job: Job, error: SampleError) -> None:
        tally = self.tally
        tally.recorder.add(Failure(job.place, str(error)))
        tally.failed += 1
        tally.last_failure = str(error)
        tally.meter.advance()
        self._failed_in_a_row += error.retry
        if self._failed_in_a_row >= FAILURES_IN_A_ROW:
            cause = f"{FAILURES_IN_A_ROW} samples of {job.request.variant.model} failed in a row"
            remedy = "Mend that and run the same command again; nothing stored is lost."
            tally.halt(ReproError(f"{cause}, the last because {error}. {remedy}"))


def _rating(request: Request, reply: Reply) -> int | None:
    if request.labels is None:
        return None
    if reply.response not in request.labels:
        raise SampleError(f"the rating {reply.response[:60]!r} is none of the labels")
    return request.labels.index(reply.response) + 1
