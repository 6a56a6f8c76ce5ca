"""Batch jobs on record in the run's journal, so that a killed run finds them and pays for none twice."""

import asyncio
import uuid
from collections.abc import Awaitable
from dataclasses import asdict, dataclass

from repro.core.errors import ReproError
from repro.core.records import Journal
from repro.engines.api.account import Account, cost
from repro.engines.api.client import ApiReply, BatchClient, Fault, JobStatus, Stall
from repro.engines.api.retry import ATTEMPTS, LONGEST_PAUSE, READING_ATTEMPTS, back_off, pause, retrying
from repro.engines.api.spending import price_of
from repro.engines.base import Request

LISTING_DELAY = 5
"""Seconds that a new job is given to appear in the provider's list."""
CALL_SECONDS = 600
"""For one call about a job, which may carry all of its requests or results."""


@dataclass
class BatchJob:
    name: str
    """Ours. The provider keeps it with the job, which finds a job whose id never reached the journal."""
    number: int
    """Its place among the model's jobs. A key that is in several was last sent in the highest."""
    keys: list[str]
    worst: float
    """The most that it can cost."""
    id: str | None = None
    settled: bool = False
    """Its cost is counted against the cap. The record stays, for the results may not have reached the store."""
    missed: bool = False
    """The provider did not know it when last asked."""


class BatchJobs:
    """Creates, follows and settles one model's jobs."""

    def __init__(self, client: BatchClient, account: Account, journal: Journal, route: str) -> None:
        self.price = price_of(account.variant, batch=True)
        self._client, self._account, self._journal = client, account, journal
        self._topic = f"jobs {route}"

    def recorded(self) -> list[BatchJob]:
        jobs = [BatchJob(**fields) for fields in self._journal.items(self._topic).values()]
        return sorted(jobs, key=lambda job: job.number)

    def begin(self, number: int, requests: list[Request], worst: float) -> BatchJob:
        """Put a job on record before the provider hears of it."""
        job = BatchJob(f"repro-{uuid.uuid4().hex}", number, [request.key for request in requests], worst)
        self._save(job)
        return job

    async def follow(self, job: BatchJob, requests: list[Request] | None) -> JobStatus:
        """See a job to its end. `requests` is None for one that an earlier process began.

        The caller holds its worst case against the cap, unless it is settled.
        """
        dollars = None
        try:
            job.id = job.id or await (self._create(job, requests) if requests else self._find(job))
            if job.id is None:
                dollars = 0.0
                return JobStatus("queue_full" if requests else "expired")
            self._save(job)
            status = await self._ended(job, job.id)
            dollars = self._cost(job, status) if status else job.worst
            return status or JobStatus("expired")
        except _NotCreated as refusal:
            dollars = 0.0
            raise self._refusal(refusal.fault) from None
        except Fault as fault:
            raise self._account.stop(fault) from None
        finally:
            if not job.settled:
                self._account.cap.settle(job.name, job.worst, dollars)
                job.settled = dollars is not None
                self._save(job)

    async def _ended(self, job: BatchJob, job_id: str) -> JobStatus | None:
        """None if the provider has deleted the job or its results."""
        seconds = 0.5
        try:
            while (
                status := await retrying(
                    lambda: _in_time(self._client.read_job(job_id, job.keys)), READING_ATTEMPTS
                )
            ).state == "running":
                await pause(seconds)
                seconds = min(seconds * 1.5, LONGEST_PAUSE)
            return status
        except Fault as fault:
            if fault.trouble != "absent":
                raise
            if job.settled or job.missed:
                return None
            # Another account's key looks just like a deleted job, so stop once before paying again.
            job.missed = True
            raise ReproError(
                f"{self._account.access.host} does not know the batch job {job_id}, which this run created. If "
                "another account's key created it, set that key. Otherwise run the same command again, and its "
                f"{len(job.keys):,} samples are drawn anew."
            ) from None

    async def _create(self, job: BatchJob, requests: list[Request]) -> str | None:
        """None if the provider's queue is full."""

        async def create() -> str | None:
            try:
                return await _in_time(self._client.create_job(job.name, requests))
            except Fault as fault:
                if fault.trouble == "throttled":
                    await back_off(1, fault.wait)
                    return None
                # Creating is not idempotent, and the call may have gone through.
                if fault.trouble in ("lost", "busy") and (found := await self._find(job)):
                    return found
                raise

        try:
            return await retrying(create, ATTEMPTS | {"lost": 4})
        except Fault as fault:
            raise _NotCreated(fault) from None

    async def _find(self, job: BatchJob) -> str | None:
        """A list that can't be read stops the run, since the job may exist and must not be created again."""
        await pause(LISTING_DELAY)
        try:
            return await retrying(lambda: _in_time(self._client.find_job(job.name)), READING_ATTEMPTS)
        except Fault as fault:
            raise self._account.stop(fault) from None

    def _cost(self, job: BatchJob, status: JobStatus) -> float:
        """A line that failed or can't be read may be billed all the same, and counts at its share of the worst case."""
        results = status.results.values()
        if status.state == "done" and not results:
            raise ReproError(
                f"The batch job {job.id} has finished, but {self._account.access.host} gives no results for it. "
                "It stays on record. Look it up with the provider, and run the same command again."
            )
        unread = sum(isinstance(result, Fault) and result.trouble == "lost" for result in results)
        read = sum(cost(result, self.price) for result in results if isinstance(result, ApiReply))
        return read + job.worst * unread / len(job.keys)

    def _refusal(self, fault: Fault) -> ReproError:
        if fault.trouble not in ("absent", "invalid", "rejected"):
            return self._account.stop(fault)
        return ReproError(
            f"{self._account.variant.model}: {self._account.access.host} did not take a batch job ({fault}). "
            "--no-batch sends single requests, at twice the price."
        )

    def _save(self, job: BatchJob) -> None:
        self._journal.put(self._topic, job.name, asdict(job))


async def _in_time[Result](call: Awaitable[Result]) -> Result:
    try:
        async with asyncio.timeout(CALL_SECONDS):
            return await call
    except TimeoutError:
        raise Stall from None


class _NotCreated(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault = fault
