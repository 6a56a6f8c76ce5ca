"""Samples through a Batch API: a draw joins the next job, or the recorded job that already holds it."""

import asyncio

from repro.engines.api.account import RESUME, Account
from repro.engines.api.direct import DirectEngine
from repro.engines.api.jobs import Job, Jobs
from repro.engines.api.outbox import CONCURRENCY, Outbox
from repro.engines.api.provider import Fault, JobStatus, Outcome
from repro.engines.base import Engine, Reply, Request, SampleError
from repro.errors import ReproError
from repro.protocol.variant import Variant


class BatchEngine(Engine):
    def __init__(self, jobs: Jobs, direct: DirectEngine, account: Account, send_jobs: bool) -> None:
        """Without `send_jobs` it only collects the jobs on record, and other draws go singly."""
        self._direct, self._account, self._send_jobs, self._price = direct, account, send_jobs, jobs.price
        self._outbox = Outbox(jobs, account)
        self._earlier = {key: job for job in self._outbox.recorded for key in job.keys}
        self._proven: set[Variant] = set()
        self._proving: dict[Variant, asyncio.Lock] = {}
        self._stopped: ReproError | None = None
        self.concurrency = CONCURRENCY if send_jobs or self._outbox.running else direct.concurrency
        self.detached = send_jobs

    async def draw(self, request: Request) -> Reply:
        try:
            return await self._draw(request)
        except ReproError as error:
            self._stopped = self._stopped or error
            self._outbox.fail_waiting(error)
            raise

    async def close(self) -> None:
        await self._outbox.close()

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
            status = await self._outbox.end_of(await self._outbox.join(request))
            result = status.results.get(request.key)
            if isinstance(result, Fault) and result.trouble == "invalid":
                return await self._direct.draw(request)  # which tells a bad prompt from a bad setting
            if status.state != "queue_full":
                return self._reply(request, status)

    async def _collect(self, job: Job, request: Request) -> Reply | None:
        """The sample from an earlier process's job, or None if it has to be drawn again."""
        status = await self._outbox.end_of(job)
        paid_for = isinstance(status.results.get(request.key), Outcome)
        try:
            return self._reply(request, status)
        except SampleError:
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
            raise SampleError(f"its batch job ended ({status.state}) without a result for it")
        raise self._account.error(result)

    def _raise_if_stopped(self) -> None:
        if self._stopped:
            raise ReproError(str(self._stopped))
