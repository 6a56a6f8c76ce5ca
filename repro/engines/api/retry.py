"""How long the API engines wait, and when they give up."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Mapping

from repro.core.console import waiting_for
from repro.engines.api.client import Fault

SECOND = 1.0
"""The unit of every pause."""
LONGEST_PAUSE = 60
LONGEST_ASKED = 300
ATTEMPTS = {"throttled": 12, "busy": 8, "unreachable": 5}
"""Tries for the refusals before generation, which are free and unbiased. Twelve tries span about five minutes."""
READING_ATTEMPTS = dict.fromkeys((*ATTEMPTS, "lost"), 60)
"""For a call that only reads, which can be repeated through an outage of up to an hour."""
CAUSES = {
    "throttled": "the end of a rate limit",
    "busy": "an overloaded server",
    "unreachable": "a server that can't be reached",
    "lost": "a server that keeps failing",
}


async def pause(seconds: float) -> None:
    await asyncio.sleep(seconds * SECOND)


async def back_off(attempt: int, asked: float = 0.0) -> None:
    """Longer each time, no shorter than the server asked, and spread so that requests don't return together."""
    seconds = max(min(2 ** min(attempt - 1, 10), LONGEST_PAUSE), min(asked, LONGEST_ASKED))
    await pause(seconds * random.uniform(1, 1.25))


async def retrying[Result](
    call: Callable[[], Awaitable[Result]],
    attempts: Mapping[str, int] = ATTEMPTS,
    replies: Callable[[], int] = lambda: 0,
) -> Result:
    """Repeat a call until it meets a fault for which it has no `attempts` left.

    `replies` counts those that other calls have had. While it grows, a rate limit is only a queue.
    """
    attempt, seen = 0, replies()
    while True:
        try:
            return await call()
        except Fault as fault:
            attempt += 1
            if attempt >= attempts.get(fault.trouble, 0):
                if fault.trouble != "throttled" or replies() == seen:
                    raise
                attempt, seen = 0, replies()
            with waiting_for(CAUSES[fault.trouble]):
                await back_off(attempt, fault.wait)
