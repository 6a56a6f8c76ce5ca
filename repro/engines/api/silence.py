"""Gives up on a request that has stalled, and on no reply that is merely long, hidden or queued."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from repro.engines.api.client import Stall, output_cap
from repro.engines.base import Request
from repro.protocol.variant import Variant

SHORTEST_SECONDS = 120.0
LONGEST_SECONDS = 1800.0
UNSEEN_SECONDS_A_TOKEN = 1 / 40
"""Assumed until a reply of the same kind has come."""

type Kind = tuple[Variant, bool]


class Pulse:
    """The signs of generation that one request has given."""

    def __init__(self, watch: SilenceWatch) -> None:
        self._watch = watch
        self.sent = self.last = time.monotonic()
        self.longest_silence = 0.0
        self.begun = False
        self.tokens = 0
        """Those of the finished reply."""

    def beat(self) -> None:
        now = self._watch.last_sign = time.monotonic()
        self.longest_silence = max(self.longest_silence, now - self.last)
        self.last, self.begun = now, True


class SilenceWatch:
    """A server that hides its thinking or can't stream is silent for longer, the longer the reply.

    So the limit follows the silence for each token that finished replies have had, scaled to the token cap.
    """

    def __init__(self) -> None:
        self.last_sign = 0.0
        self._last_answered = 0.0
        """When the latest request that has had its reply was sent."""
        self._silence: dict[Kind, tuple[float, int]] = {}
        self._stalls: Counter[str] = Counter()

    @asynccontextmanager
    async def over(self, request: Request) -> AsyncIterator[Pulse]:
        pulse, loop = Pulse(self), asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def look() -> None:
            nonlocal timer
            if self._stalled(request, pulse):
                deadline.reschedule(loop.time())
            else:
                timer = loop.call_later(SHORTEST_SECONDS / 12, look)

        timer = loop.call_later(SHORTEST_SECONDS, look)
        try:
            async with asyncio.timeout(None) as deadline:
                yield pulse
        except TimeoutError:
            self._stalls[request.key] += 1
            raise Stall from None
        finally:
            timer.cancel()
        pulse.beat()
        self._stalls.pop(request.key, None)
        self._last_answered = max(self._last_answered, pulse.sent)
        seconds, tokens = self._silence.get(_kind(request), (0.0, 0))
        self._silence[_kind(request)] = seconds + pulse.longest_silence, tokens + pulse.tokens

    def _stalled(self, request: Request, pulse: Pulse) -> bool:
        seconds, tokens = self._silence.get(_kind(request), (0.0, 0))
        pace = seconds / tokens if tokens else UNSEEN_SECONDS_A_TOKEN
        limit = min(SHORTEST_SECONDS + 2 * pace * output_cap(request), LONGEST_SECONDS)
        now = time.monotonic()
        # A busy server makes a request wait its turn, but does not let a later one pass it.
        queued = now - self.last_sign < SHORTEST_SECONDS and self._last_answered <= pulse.last
        return not queued and now - pulse.last > limit * (1 << self._stalls[request.key])


def _kind(request: Request) -> Kind:
    return request.variant, request.labels is None
