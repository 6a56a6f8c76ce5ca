"""Requests, and runs of an API engine over them."""

import asyncio
from contextlib import asynccontextmanager

from repro.core.records import Message
from repro.engines.api.opening import ApiOptions, open_api_engine
from repro.engines.api.spending import SpendingCap
from repro.engines.base import Request
from repro.protocol.models import variants_of
from repro.protocol.profile import load_profile

MODELS = {"openai": "gpt-5-mini", "gemini": "gemini-2.5-flash"}
LABELS = ("very easy", "easy", "moderate", "hard", "very hard")


def variants(*models, **settings):
    return variants_of(load_profile("own", models=models, **settings))


def low(provider):
    return variants(MODELS[provider.engine])[1]


def requests(variant, count=1, labels=None):
    return [
        Request(
            f"{number:032x}", variant, (Message("user", f"question {number}"),), labels, number + 7, "group"
        )
        for number in range(count)
    ]


@asynccontextmanager
async def opened(asked, journal, **options):
    settings = ApiOptions(**options)
    used = list(dict.fromkeys(request.variant for request in asked))
    cap = SpendingCap(journal, settings.max_dollars)
    async with open_api_engine(used, settings, journal, cap, len(asked)) as engine:
        yield engine


def draw(asked, journal, **options):
    """Each request's reply or error, from a new engine and cap, as after a restart."""

    async def run():
        async with asyncio.timeout(300), opened(asked, journal, **options) as engine:
            return await asyncio.gather(*map(engine.draw, asked), return_exceptions=True)

    return asyncio.run(run())


def abandon(asked, journal, when, **options):
    """Start drawing, and leave as soon as `when()` is true."""

    async def run():
        async with asyncio.timeout(300), opened(asked, journal, **options) as engine:
            drawing = asyncio.gather(*map(engine.draw, asked), return_exceptions=True)
            while not when():  # noqa: ASYNC110 (the provider is in another thread)
                await asyncio.sleep(0.002)
            drawing.cancel()

    asyncio.run(run())
