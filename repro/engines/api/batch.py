"""Samples through a Batch API: a draw joins the next job, or the recorded job that already holds it."""

import asyncio
from collections import deque
from dataclasses import dataclass
from itertools import count

from repro.core.console import say, waiting_for
from repro.core.errors import ReproError
from repro.core.records import Reply
from repro.engines.api.account import RESUME, Account, worst_case
from repro.engines.api.batch_jobs import BatchJob, BatchJobs
from repro.engines.api.client import ApiReply, Fault, JobStatus, prompt_bound
from repro.engines.api.direct import DirectEngine
from repro.engines.api.retry import pause
from repro.engines.base import Engine, Request, SampleError
from repro.protocol.variant import Variant

CONCURRENCY = 200_000
JOB_REQUESTS = 2_000
JOB_BYTES = 6_000_000
"""Of prompt text. Escaped as JSON it stays under the 20 MB that Gemini takes inline."""
QUIET_SECONDS = 0.5
"""Draws come in bursts. A job leaves when none has come for this long."""


class BatchEngine(Engine):
    def __init__(self, jobs: BatchJobs, direct: DirectEngine, account: Account, send_jobs: bool) -> None:
        """Without `send_jobs` it only collects the jobs on record, and other draws go singly."""
        self._direct, self._account, self._send_jobs, self._price = direct, account, send_jobs, jobs.price
        self._queue = BatchQueue(jobs, account)
        self._earlier = {key: job for job in self._queue.recorded for key in job.keys}
        self._proven: set[Variant] = set()
        self._proving: dict[Variant, asyncio.Lock] = {}
        self._stopped: ReproError | None = None
        self.concurrency = CONCURRENCY if send_jobs or self._queue.running else direct.concurrency
        self.detached = send_jobs

    async def draw(self, request: Request) -> Reply:
        try:
            return await self._draw(request)
        except ReproError as error:
            self._stopped = self._stopped or error
            self._queue.fail_waiting(error)
            raise

    async def close(self) -> None:
        await self._queue.close()

    async def _draw(self, request: Request) -> Reply:
        if (job := self._earlier.pop(request.key, None)) and (reply := await self._collect(job, request)):
            return reply
        # A variant's first sample goes singly. It shows a wrong model or setting before a job is paid for.
        async with self._proving.setdefault(request.variant, asyncio.Lock()):
            self._raise_if_stopped()
            if self._send_jobs and request.variant not in self._proven:
                reply = await self._direct.draw(request)
                self._proven.add(request.variant)
                return reply
        if not self._send_jobs:
            return await self._direct.draw(request)
        while True:
            self._raise_if_stopped()
            status = await self._queue.end_of(await self._queue.join(request))
            result = status.results.get(request.key)
            if isinstance(result, Fault) and result.trouble == "invalid":
                return await self._direct.draw(request)  # which tells a bad prompt from a bad setting
            if status.state != "queue_full":
                return self._reply(request, status)

    async def _collect(self, job: BatchJob, request: Request) -> Reply | None:
        """The sample from an earlier process's job, or None if it has to be drawn again."""
        status = await self._queue.end_of(job)
        paid_for = isinstance(status.results.get(request.key), ApiReply)
        try:
            return self._reply(request, status)
        except SampleError as error:
            if error.begun:  # drawing it again has to be counted
                raise
            return None
        except ReproError as error:
            if paid_for and self._send_jobs:  # a new job would be paid for and refused like this one
                raise ReproError(
                    f"{error}\nIt came from a batch job. --no-batch asks again, singly."
                ) from error
            # Whatever stopped that job may have passed. If not, the first new request meets it too.
            return None

    def _reply(self, request: Request, status: JobStatus) -> Reply:
        result = status.results.pop(request.key, None)
        if result is not None and not isinstance(result, Fault):
            return self._account.reply(request, result, self._price)
        if status.state in ("cancelled", "failed"):
            cause = (
                f"failed ({status.reason or 'no reason given'})"
                if status.state == "failed"
                else "was cancelled"
            )
            raise ReproError(f"{request.variant.model}: a batch job {cause} at the provider. {RESUME}")
        if result is None or result.trouble == "throttled":
            begun = result is None and status.state == "done"
            raise SampleError(f"its batch job ended ({status.state}) without a result for it", begun=begun)
        raise self._account.error(result)

    def _raise_if_stopped(self) -> None:
        if self._stopped:
            raise ReproError(str(self._stopped))


@dataclass
class Waiting:
    request: Request
    job: asyncio.Future[BatchJob]


class BatchQueue:
    """Gathers requests into jobs, as large as the provider's limits and the cap allow, and follows them."""

    def __init__(self, jobs: BatchJobs, account: Account) -> None:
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

    async def end_of(self, job: BatchJob) -> JobStatus:
        if job.name not in self._ends:
            self._follow(job, None)
        return await asyncio.shield(self._ends[job.name])

    async def join(self, request: Request) -> BatchJob:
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
        await asyncio.sleep(0)  # a job's task has to have started, or it never tells the cap that it ends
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
                    room = await self._account.cap.room(worst_case(self._queue[0].request, self._jobs.price))
                    self._send(min(places, JOB_REQUESTS), room)
                    await asyncio.sleep(0)
        except Exception as error:
            self.fail_waiting(error)

    def _send(self, places: int, room: float) -> None:
        """Make a job of as many waiting requests as the limits and the cap allow."""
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

    def _follow(self, job: BatchJob, requests: list[Request] | None) -> None:
        if not job.settled:
            self._account.cap.hold(job.name, job.worst)
            self.running[job.name] = len(job.keys)
        self._ends[job.name] = asyncio.create_task(self._watch(job, requests))

    async def _watch(self, job: BatchJob, requests: list[Request] | None) -> JobStatus:
        try:
            with waiting_for(f"a batch job of {self._account.variant.model}, which may take a day"):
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
