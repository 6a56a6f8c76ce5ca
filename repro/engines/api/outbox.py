"""Gathers requests into batch jobs, as large as the provider's limits and the wallet allow, and follows them."""

import asyncio
from collections import deque
from dataclasses import dataclass
from itertools import count

from repro.console import say
from repro.engines.api.account import Account, worst_case
from repro.engines.api.jobs import Job, Jobs
from repro.engines.api.provider import JobStatus, prompt_bound
from repro.engines.api.waiting import pause
from repro.engines.base import Request
from repro.errors import ReproError

CONCURRENCY = 200_000
JOB_REQUESTS = 2_000
JOB_BYTES = 6_000_000
"""Of prompt text. Escaped as JSON it stays under the 20 MB that Gemini takes inline."""
QUIET_SECONDS = 0.5
"""Draws come in bursts. A job leaves when none has come for this long."""


@dataclass
class Waiting:
    request: Request
    job: asyncio.Future[Job]


class Outbox:
    def __init__(self, jobs: Jobs, account: Account) -> None:
        """Starts to follow the unfinished jobs on record."""
        self._jobs, self._account = jobs, account
        self.recorded = jobs.recorded()
        self.running: dict[str, int] = {}
        """How many requests each unfinished job holds."""
        self._most_running = CONCURRENCY
        """Lowered when the provider's queue turns out to be shorter."""
        self._numbers = count(len(self.recorded))
        self._ends: dict[str, asyncio.Task[JobStatus]] = {}
        self._queue: deque[Waiting] = deque()
        self._sender: asyncio.Task[None] | None = None
        for job in self.recorded:
            if not job.settled:
                self._follow(job, None)
        if self.running:
            say(f"{account.variant.model}: picking up {len(self.running)} batch job(s) from before.")

    async def end_of(self, job: Job) -> JobStatus:
        if job.name not in self._ends:
            self._follow(job, None)
        return await asyncio.shield(self._ends[job.name])

    async def join(self, request: Request) -> Job:
        """Wait for the job that takes this request."""
        waiting = Waiting(request, asyncio.get_running_loop().create_future())
        self._queue.append(waiting)
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_queue())
        return await waiting.job

    def fail_waiting(self, error: Exception) -> None:
        while self._queue:
            if not (job := self._queue.popleft().job).done():
                job.set_exception(error)

    async def close(self) -> None:
        """Jobs that are still running stay on record."""
        if self._sender:
            self._sender.cancel()
        await asyncio.sleep(0)  # a job's task has to have started, or it never tells the wallet that it ends
        tasks = self._ends.values()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if self.running:
            say(
                f"{self._account.variant.model}: batch jobs are still running. The same command collects them."
            )

    async def _send_queue(self) -> None:
        try:
            while self._queue:
                seen = 0
                while seen < len(self._queue) < JOB_REQUESTS:
                    seen = len(self._queue)
                    await pause(QUIET_SECONDS)
                while (places := self._most_running - sum(self.running.values())) <= 0:
                    await asyncio.wait(
                        [self._ends[name] for name in self.running], return_when="FIRST_COMPLETED"
                    )
                if self._queue:
                    room = await self._account.wallet.room(
                        worst_case(self._queue[0].request, self._jobs.price)
                    )
                    self._send(min(places, JOB_REQUESTS), room)
                    await asyncio.sleep(0)
        except Exception as error:
            self.fail_waiting(error)

    def _send(self, places: int, room: float) -> None:
        """Make a job of as many waiting requests as the limits and the wallet allow."""
        taken: list[Waiting] = []
        worst, size = 0.0, 0
        for waiting in self._queue:
            dollars, length = worst_case(waiting.request, self._jobs.price), prompt_bound(waiting.request)
            if taken and (len(taken) == places or worst + dollars > room or size + length > JOB_BYTES):
                break
            taken.append(waiting)
            worst, size = worst + dollars, size + length
        requests = [waiting.request for waiting in taken if not waiting.job.cancelled()]
        if requests:
            job = self._jobs.begin(next(self._numbers), requests, worst)
            self._follow(job, requests)
            bound = ", all that the cap has room for at their worst case" if worst + dollars > room else ""
            say(f"{self._account.variant.model}: sending a batch job of {len(requests):,} requests{bound}.")
        for waiting in taken:
            if not self._queue.popleft().job.cancelled():
                waiting.job.set_result(job)

    def _follow(self, job: Job, requests: list[Request] | None) -> None:
        if not job.settled:
            self._account.wallet.hold(job.name, job.worst)
            self.running[job.name] = len(job.keys)
        self._ends[job.name] = asyncio.create_task(self._watch(job, requests))

    async def _watch(self, job: Job, requests: list[Request] | None) -> JobStatus:
        try:
            status = await self._jobs.follow(job, requests)
        except Exception:
            self.running.pop(job.name, None)
            raise
        self.running.pop(job.name, None)
        if status.state == "queue_full" and requests:
            others = sum(self.running.values())
            if not others and len(requests) == 1:
                raise ReproError(
                    f"{self._account.variant.model}: the account's batch queue has no room. Wait for its other "
                    "jobs, or use --no-batch, at twice the price."
                )
            self._most_running = min(self._most_running, max(others, len(requests) // 2))
        elif status.state == "done":
            self._most_running += len(job.keys) // 4 + 1  # a refusal costs nothing, so try for more again
        return status
