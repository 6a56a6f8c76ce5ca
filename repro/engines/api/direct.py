"""One request a sample, each through the spending cap."""

import asyncio
import dataclasses
import re
import time

from repro.core.errors import ReproError
from repro.core.records import Message, Reply
from repro.engines.api.account import Account, cost, worst_case
from repro.engines.api.client import ApiReply, BatchClient, Client, Fault
from repro.engines.api.retry import back_off, retrying
from repro.engines.api.silence import SilenceWatch
from repro.engines.api.spending import DIRECT, price_of
from repro.engines.base import Engine, Request, SampleError

CONCURRENCY = 32
FAILURES_IN_A_ROW = 40
"""After so many requests without one reply, the service is down, and the rest would only be marked missing."""
LATE_SECONDS = 10.0
"""A gateway that takes longer to refuse a request may have held back a reply that broke."""
CANNOT_STREAM = "replies are not streamed, for the server refuses that. A proxy may drop the long ones."


class DirectEngine(Engine):
    def __init__(self, client: Client, account: Account, concurrency: int | None) -> None:
        self.concurrency = concurrency or CONCURRENCY
        self._client, self._account = client, account
        self._price = price_of(account.variant)
        self._slots = asyncio.Semaphore(self.concurrency)
        self._replies = self._failures = 0
        self._watch = SilenceWatch()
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
                raise SampleError(str(fault), retry=False, begun=True) from None  # it may be an output filter
            self._failures += fault.trouble != "rejected"
            if self._failures >= FAILURES_IN_A_ROW:
                raise self._account.stop(fault) from None
            # It is drawn again at once, which in an outage would use up its tries.
            if fault.trouble == "lost":
                await back_off(1 + self._failures // 8, fault.wait)
            error = self._account.error(fault)
            if fault.trouble == "busy" and isinstance(error, SampleError):
                error.retry = False  # it has had its tries
            raise error from None

    async def _takes_settings(self, request: Request) -> bool:
        """Whether the same request passes with a plain prompt. If so, one prompt is at fault and the run goes on."""
        # A model that takes no system turn would refuse every prompt that has one.
        system = [Message("system", "Be brief.") for turn in request.messages[:1] if turn.role == "system"]
        try:
            await self.send(dataclasses.replace(request, messages=(*system, Message("user", "Say hello."))))
        except Fault:
            return False
        return True

    async def send(self, request: Request) -> ApiReply:
        """The provider's reply, after waiting out refusals. Raises Fault."""
        return await retrying(lambda: self._send_once(request), replies=lambda: self._replies)

    async def _send_once(self, request: Request) -> ApiReply:
        cap, worst = self._account.cap, worst_case(request, self._price)
        await cap.room(worst)
        if self._stopped:
            raise ReproError(str(self._stopped))
        cap.hold(DIRECT, worst)
        dollars = None
        try:
            api_reply = await self._watched(request)
            dollars = cost(api_reply, self._price)
        except Fault as fault:
            dollars = None if fault.trouble == "lost" else 0.0
            raise
        finally:
            cap.settle(DIRECT, worst, dollars)
        self._replies, self._failures = self._replies + 1, 0
        return api_reply

    async def _watched(self, request: Request) -> ApiReply:
        async with self._watch.over(request) as pulse:
            try:
                api_reply = await self._client.send(request, pulse.beat)
            except Fault as fault:
                late = fault.trouble in ("throttled", "busy") and time.monotonic() - pulse.sent > LATE_SECONDS
                if late or (
                    pulse.begun and fault.trouble != "lost"
                ):  # whatever it calls itself, it is no refusal
                    raise Fault("lost", str(fault), fault.wait) from None
                raise
            pulse.tokens = api_reply.output_tokens
            return api_reply


class ProviderEngine(DirectEngine):
    """For a provider's own API. Some accounts and gateways may not stream, and are then asked for whole replies."""

    _client: BatchClient

    async def _watched(self, request: Request) -> ApiReply:
        streamed = self._client.streams
        try:
            return await super()._watched(request)
        except Fault as fault:
            named = fault.trouble in ("invalid", "denied") and re.search(r"(?i)\bstream", str(fault))
            no_such_path = fault.status in (404, 405, 501) and not self._account.access.at_home
            if not (streamed and (named or no_such_path)):
                raise
        self._client.streams = False
        api_reply = await super()._watched(request)
        self._account.notices.give(CANNOT_STREAM)
        return api_reply
