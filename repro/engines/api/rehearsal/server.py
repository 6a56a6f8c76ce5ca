"""Runs a stand-in on a free loopback port."""

import pkgutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Middleware

from repro.core.records import Journal
from repro.engines.api.access import Access
from repro.engines.api.rehearsal.script import Script, StandInState
from repro.protocol.providers import PROVIDERS
from repro.protocol.variant import Variant

LARGEST_REQUEST = 20_000_000
"""Gemini's limit for an inline job."""


@asynccontextmanager
async def serve(
    engine: str, state: StandInState, middlewares: Sequence[Middleware] = ()
) -> AsyncIterator[str]:
    """The base URL of a stand-in for the provider with this key."""
    provider = PROVIDERS[engine]
    app = web.Application(client_max_size=LARGEST_REQUEST, middlewares=middlewares)
    app.add_routes(pkgutil.resolve_name(f"{__package__}.{provider.key}:{provider.name}StandIn")(state).routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}{urlsplit(provider.url).path}"
    finally:
        await runner.cleanup()


@asynccontextmanager
async def rehearse(variant: Variant, journal: Journal) -> AsyncIterator[Access]:
    """Access to a stand-in. No key, address or proxy is taken from the environment."""
    async with serve(variant.engine, StandInState(Script(), journal, variant.model)) as url:
        yield Access(url, key="", key_variable="")
