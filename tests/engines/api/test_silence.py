"""When a silent request is given up, on a clock that jumps to the next timer."""

import asyncio
import selectors
from types import SimpleNamespace

import pytest

from repro.engines.api import silence
from repro.engines.api.client import Stall
from tests.engines.api.drawing import requests, variants

NEVER = 1e6


class Jumping(selectors.SelectSelector):
    now = 1e4

    def close(self):
        """It serves several loops in turn."""

    def select(self, timeout=None):
        self.now += timeout
        return []


@pytest.fixture
def ends(monkeypatch):
    """Takes (start, silences, tokens) for each request. Gives how long each was waited for, or "done"."""
    clock, watch = Jumping(), silence.SilenceWatch()
    monkeypatch.setattr(silence, "time", SimpleNamespace(monotonic=lambda: clock.now))

    async def play(request, start, silences, tokens):
        await asyncio.sleep(start)
        began = clock.now
        try:
            async with watch.over(request) as pulse:
                for seconds in silences:
                    await asyncio.sleep(seconds)
                    pulse.beat()
                pulse.tokens = tokens
        except Stall:
            return pytest.approx(clock.now - began, abs=15)
        return "done"

    async def play_all(scripts):
        asked = requests(variants("gpt-5-mini")[1], len(scripts))
        return await asyncio.gather(*(play(r, *script) for r, script in zip(asked, scripts, strict=True)))

    def new_loop():
        loop = asyncio.SelectorEventLoop(clock)
        loop.time = lambda: clock.now
        return loop

    return lambda *scripts: asyncio.run(play_all(scripts), loop_factory=new_loop)


STREAMED = (0, [0.1] * 10, 8000)


def test_a_stall_is_found_in_minutes_and_the_next_try_gets_twice_as_long(ends):
    assert ends(STREAMED, (0, [NEVER], 0), (0, [1, 1, NEVER], 0)) == ["done", 120, 120]
    assert ends(STREAMED, (0, [NEVER], 0)) == ["done", 240]


def test_a_reply_may_stream_for_hours(ends):
    assert ends(STREAMED, (0, [100] * 100, 40_000)) == ["done", "done"]


def test_a_long_unseen_reply_is_given_time_at_the_pace_of_short_ones(ends):
    assert ends((0, [2], 100), (0, [800], 40_000), (0, [NEVER], 0)) == ["done", "done", 1720]


def test_a_request_waits_its_turn_but_is_given_up_once_it_is_overtaken(ends):
    busy = (0, [1] * 1000, 40_000)
    assert ends(STREAMED, busy, (5, [900], 10**6)) == ["done"] * 3
    assert ends(busy, (5, [NEVER], 0), (300, [1], 10**6)) == ["done", 300, "done"]
