"""One request a sample, each through the wallet."""

import asyncio
import dataclasses

from repro.cost.prices import price_of
from repro.cost.wallet import DIRECT
from repro.engines.api.account import Account, cost, worst_case
from repro.engines.api.provider import Fault, Outcome, Provider
from repro.engines.api.waiting import ATTEMPTS, back_off
from repro.engines.base import Engine, Reply, Request, SampleError
from repro.errors import ReproError
from repro.problems.problem import Message

CONCURRENCY = 32
FAILURES_IN_A_ROW = 40
"""After so many requests without one reply, the service is down, and the rest would only be marked missing."""


class DirectEngine(Engine):
    def __init__(self, provider: Provider, account: Account, concurrency: int | None) -> None:
        self.concurrency = concurrency or CONCURRENCY
        self._provider, self._account = provider, account
        self._price = price_of(account.variant)
        self._slots = asyncio.Semaphore(self.concurrency)
        self._replies = self._failures = 0
        self._stopped: ReproError | None = None

    async def draw(self, request: Request) -> Reply:
        async with self._slots:
            try:
                return self._account.reply(request, await self._outcome(request), self._price)
            except ReproError as error:
                self._stopped = self._stopped or error
                raise

    async def _outcome(self, request: Request) -> Outcome:
        try:
            return await self.send(request)
        except Fault as fault:
            if fault.trouble == "invalid" and await self._takes_settings(request):
                raise SampleError(str(fault), retry=False) from None
            self._failures += fault.trouble != "rejected"
            down = self._failures >= FAILURES_IN_A_ROW
            raise (self._account.stop(fault) if down else self._account.error(fault)) from None

    async def _takes_settings(self, request: Request) -> bool:
        """Whether the same request passes with a plain prompt. If so, one prompt is at fault and the run goes on."""
        try:
            await self.send(dataclasses.replace(request, messages=(Message("user", "Say hello."),)))
        except Fault:
            return False
        return True

    async def send(self, request: Request) -> Outcome:
        """The provider's reply, after waiting out the faults that pass. Raises Fault."""
        attempt, replies = 0, self._replies
        while True:
            try:
                return await self._send_once(request)
            except Fault as fault:
                attempt += 1
                # While other requests get through, a rate limit is only a queue.
                queued = fault.trouble == "throttled" and self._replies > replies
                if attempt >= ATTEMPTS.get(fault.trouble, 0):
                    if not queued:
                        raise
                    attempt, replies = 0, self._replies
                await back_off(attempt, fault.wait)

    async def _send_once(self, request: Request) -> Outcome:
        wallet, worst = self._account.wallet, worst_case(request, self._price)
        await wallet.room(worst)
        if self._stopped:
            raise ReproError(str(self._stopped))
        wallet.hold(DIRECT, worst)
        dollars = None
        try:
            outcome = await self._provider.send(request)
            dollars = cost(outcome, self._price)
        except Fault as fault:
            dollars = None if fault.trouble == "lost" else 0.0
            raise
        finally:
            wallet.settle(DIRECT, worst, dollars)
        self._replies, self._failures = self._replies + 1, 0
        return outcome
