"""Runs a stand-in on a free loopback port."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.typedefs import Middleware

from repro.engines.api.access import Access
from repro.engines.api.rehearsal.gemini import GeminiStandIn
from repro.engines.api.rehearsal.openai import OpenAIStandIn
from repro.engines.api.rehearsal.script import Script
from repro.engines.api.rehearsal.stage import Stage
from repro.engines.base import Journal
from repro.protocol.variant import Variant

LARGEST_REQUEST = 20_000_000
"""Gemini's limit for an inline job."""


@asynccontextmanager
async def serve(engine: str, stage: Stage, middlewares: Sequence[Middleware] = ()) -> AsyncIterator[str]:
    """The base URL of a stand-in for `openai` or `gemini`."""
    app = web.Application(client_max_size=LARGEST_REQUEST, middlewares=middlewares)
    app.add_routes(OpenAIStandIn(stage).routes if engine == "openai" else GeminiStandIn(stage).routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}{'/v1' if engine == 'openai' else ''}"
    finally:
        await runner.cleanup()


@asynccontextmanager
async def rehearse(variant: Variant, journal: Journal) -> AsyncIterator[Access]:
    """Access to a stand-in. No key, address or proxy is taken from the environment."""
    async with serve(variant.engine, Stage(Script(), journal, variant.model)) as url:
        yield Access(url, key="", key_variable="")
