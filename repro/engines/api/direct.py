"""One request a sample, each through the spending cap."""

import asyncio
import dataclasses

from repro.core.errors import ReproError
from repro.core.records import Message, Reply
from repro.engines.api.account import Account, cost, worst_case
from repro.engines.api.client import ApiReply, Client, Fault
from repro.engines.api.retry import retrying
from repro.engines.api.spending import DIRECT, price_of
from repro.engines.base import Engine, Request, SampleError

CONCURRENCY = 32
FAILURES_IN_A_ROW = 40
"""After so many requests without one reply, the service is down, and the rest would only be marked missing."""


class DirectEngine(Engine):
    def __init__(self, client: Client, account: Account, concurrency: int | None) -> None:
        self.concurrency = concurrency or CONCURRENCY
        self._client, self._account = client, account
        self._price = price_of(account.variant)
        self._slots = asyncio.Semaphore(self.concurrency)
        self._replies = self._failures = 0
        self._stopped: ReproError | None = None

    async def draw(self, request: Request) -> Reply:
        async with self._slots:
            try:
                return self._account.reply(request, await self._api_reply(request), self._price)
            except ReproError as error:
                self._stopped = self._stopped or error
                raise

    async def _api_reply(self, request: Request) -> ApiReply:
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

    async def send(self, request: Request) -> ApiReply:
        """The provider's reply, after waiting out the faults that pass. Raises Fault."""
        return await retrying(lambda: self._send_once(request), replies=lambda: self._replies)

    async def _send_once(self, request: Request) -> ApiReply:
        cap, worst = self._account.cap, worst_case(request, self._price)
        await cap.room(worst)
        if self._stopped:
            raise ReproError(str(self._stopped))
        cap.hold(DIRECT, worst)
        dollars = None
        try:
            api_reply = await self._client.send(request)
            dollars = cost(api_reply, self._price)
        except Fault as fault:
            dollars = None if fault.trouble == "lost" else 0.0
            raise
        finally:
            cap.settle(DIRECT, worst, dollars)
        self._replies, self._failures = self._replies + 1, 0
        return api_reply
