"""How long the engines wait, and when they give up."""

import asyncio
import random
from collections.abc import Awaitable, Callable

from repro.engines.api.provider import Fault

SECOND = 1.0
"""The unit of every pause."""
LONGEST_PAUSE = 60
LONGEST_ASKED = 300
ATTEMPTS = {"throttled": 12, "server": 4, "unreachable": 5}
"""Tries for the faults that cost nothing and may pass. Twelve tries span about five minutes."""


async def pause(seconds: float) -> None:
    await asyncio.sleep(seconds * SECOND)


async def back_off(attempt: int, asked: float = 0.0) -> None:
    """Longer each time, no shorter than the server asked, and spread so that requests don't return together."""
    seconds = max(min(2 ** min(attempt - 1, 10), LONGEST_PAUSE), min(asked, LONGEST_ASKED))
    await pause(seconds * random.uniform(1, 1.25))


async def patiently[Result](call: Callable[[], Awaitable[Result]]) -> Result:
    """Repeat a call that only reads, through an outage of up to an hour."""
    attempt = 0
    while True:
        try:
            return await call()
        except Fault as fault:
            if fault.trouble not in (*ATTEMPTS, "lost") or attempt == 60:
                raise
            await back_off(attempt, fault.wait)
            attempt += 1
