"""Tells a request that has stalled from one that waits its turn on a busy vLLM server, and ends the first."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from repro.serving.probe import activity
from repro.serving.servers import HUNG_SECONDS

TICK_SECONDS = 5.0
BETWEEN_TOKENS_SECONDS = 60.0
"""Short, because a reply that is ended by mistake is simply continued."""
FIRST_TOKEN_SECONDS = 120.0
"""Counted from the last sign that the server is working, since a queue can keep a request for an hour."""
OTHERS_SECONDS = 1800.0
"""How long work that only the server's metrics show is taken as such a sign."""
STREAMING_SECONDS = 1.0


@dataclass(eq=False, slots=True)
class OpenRequest:
    limit: asyncio.Timeout
    priority: int
    heard: float
    """When it was sent, or last got tokens."""
    first_token: float | None = None


class SilenceWatch:
    def __init__(self, address: str, first_token_seconds: float | None = None) -> None:
        self._address, self._patience = address, first_token_seconds or FIRST_TOKEN_SECONDS
        self._open: set[OpenRequest] = set()
        self.heard = self._worked = time.monotonic()
        """When any request last got tokens."""
        self._holds_requests = False
        self._streams = False
        """Tokens have been seen to arrive as they are drawn, so no proxy holds replies back."""
        self._served: dict[int, float] = {}
        """For each priority, when the latest request that has had a token was sent."""

    @asynccontextmanager
    async def request(self, priority: int) -> AsyncIterator[OpenRequest]:
        """Raises TimeoutError if it stalls."""
        async with asyncio.timeout(None) as limit:
            self._open.add(request := OpenRequest(limit, priority, time.monotonic()))
            try:
                yield request
            finally:
                self._open.discard(request)

    def got_tokens(self, request: OpenRequest) -> None:
        now = time.monotonic()
        if not request.first_token:
            request.first_token = now
            self._served[request.priority] = max(request.heard, self._served.get(request.priority, 0))
        self.heard = request.heard = now
        self._streams |= now - request.first_token >= STREAMING_SECONDS

    def is_queued(self, request: OpenRequest) -> bool:
        """Whether its generation has plainly not begun: earlier requests are streaming, and no later one is."""
        overtaken = request.first_token or request.heard <= self._served.get(request.priority, 0)
        return self._streams and not overtaken and time.monotonic() - self.heard < 2 * TICK_SECONDS

    async def run(self) -> None:
        tokens = None
        while True:
            await asyncio.sleep(TICK_SECONDS)
            quiet = self._open and time.monotonic() - self.heard > TICK_SECONDS
            found = await activity(self._address) if quiet else None
            self._holds_requests = bool(found and found.requests)
            if found:
                if found.requests and tokens not in (None, found.tokens):
                    self._worked = time.monotonic()
                tokens = found.tokens
            for request in [each for each in self._open if time.monotonic() > self._deadline(each)]:
                self._open.discard(request)
                request.limit.reschedule(0)

    def _deadline(self, request: OpenRequest) -> float:
        if request.first_token:
            return request.heard + BETWEEN_TOKENS_SECONDS
        heard = max(request.heard, self.heard)
        # One step of a slow server can take minutes, and it counts no token until the step is over.
        patience = max(self._patience, HUNG_SECONDS * self._holds_requests)
        return max(heard, min(self._worked, heard + OTHERS_SECONDS)) + patience

    def __str__(self) -> str:
        """Completes "Waiting for"; empty if nothing is."""
        if not self._open:
            return ""
        now = time.monotonic()
        if now - self.heard < 2 * TICK_SECONDS:
            return f"long replies from {self._address}, whose tokens are arriving"
        silent = f"{self._address}, which has sent no token for {now - self.heard:.0f} s"
        if now - self._worked < 2 * TICK_SECONDS:
            return f"{silent} but is at work"
        return f"{silent} (a request that stays silent is sent again)"
