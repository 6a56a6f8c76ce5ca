"""Checks that API models can be run, and opens their engines. An SDK is imported only when it is used."""

import hashlib
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import date

from repro.console import say
from repro.cost.prices import price_of
from repro.cost.wallet import Wallet
from repro.engines.api.access import Access, access_for
from repro.engines.api.account import Account
from repro.engines.api.batch import BatchEngine
from repro.engines.api.direct import DirectEngine
from repro.engines.api.jobs import Jobs
from repro.engines.api.provider import BatchProvider
from repro.engines.api.served import ServedModel, choices, shutdown_of
from repro.engines.base import Engine, Journal
from repro.engines.options import EngineOptions
from repro.errors import ReproError
from repro.protocol.variant import OPEN_ENGINES, Variant

BATCH_FROM = 2_000
"""Samples of one model. Below this, the saving is not worth a wait of up to a day for each round."""


def uses_batches(variant: Variant, options: EngineOptions, samples: int) -> bool:
    if variant.engine not in ("openai", "gemini"):
        return False
    return samples >= BATCH_FROM if options.batch is None else options.batch


def check_api(variants: Iterable[Variant], options: EngineOptions) -> None:
    """Raise ReproError for whatever would stop an API model, as far as can be told without a request."""
    variants = [variant for variant in variants if variant.engine not in OPEN_ENGINES]
    for variant in variants:
        if variant.engine == "openai" and variant.budget and not variant.reasoning_effort:
            raise ReproError(f"{variant.model} does not think, so it takes no budget. Use --budgets 0.")
        if variant.rehearsal and variant.endpoint:
            raise ReproError("A rehearsal talks only to its own stand-ins. Leave out --endpoint.")
    models = {variant.model: variant for variant in variants if not variant.rehearsal}
    routes = {variant: access_for(variant) for variant in models.values()}
    _check_shutdowns([variant for variant, access in routes.items() if access.at_home])
    _check_keys(routes)
    for variant in routes:
        if options.max_dollars is not None and not price_of(variant).known:
            raise ReproError(
                f"The price of {variant.model} is not known, so --max-dollars can't be kept. Upgrade genai-prices, "
                "or set a limit with the provider and use --yes in place of the cap."
            )


def _check_shutdowns(variants: list[Variant]) -> None:
    gone = {v: found.on for v in variants if (found := shutdown_of(v)) and found.on <= date.today()}
    if gone:
        dates = " and ".join(f"{variant.source} ({day})" for variant, day in gone.items())
        raise ReproError(
            f"The announced shutdown has passed for {dates}. A provider may answer to the name with another "
            f"model, which must not pass as this one. {choices(*gone)}"
        )


def _check_keys(routes: dict[Variant, Access]) -> None:
    if unset := {
        v.model: access.key_variable for v, access in routes.items() if access.at_home and not access.key
    }:
        raise ReproError(
            f"{' and '.join(unset)} can't be run without a key. Set {' and '.join(dict.fromkeys(unset.values()))}, "
            "or try the API code without one: --profile rehearsal."
        )


@asynccontextmanager
async def open_api_engine(
    variants: Sequence[Variant], options: EngineOptions, journal: Journal, wallet: Wallet, samples: int
) -> AsyncIterator[Engine]:
    """An engine for one model's variants, of which `samples` are still to be drawn."""
    variant = variants[0]
    async with AsyncExitStack() as stack:
        if variant.rehearsal:
            from repro.engines.api.rehearsal.server import rehearse

            access, place = await stack.enter_async_context(rehearse(variant, journal)), "rehearsal"
            say(f"{variant.model}: a stand-in on this machine makes up the replies. No money is spent.")
        else:
            access = access_for(variant)
            place = hashlib.sha256(access.url.encode()).hexdigest()[:12]
        route = f"{variant.model} {place}"
        account = Account(variant, access, wallet, ServedModel(journal, route))
        if variant.engine == "chat":
            yield await _chat_engine(variants, account, options, stack)
            return
        provider = _provider(variant, access)
        stack.push_async_callback(provider.close)
        direct = DirectEngine(provider, account, options.concurrency)
        jobs = Jobs(provider, account, journal, route)
        engine = BatchEngine(jobs, direct, account, send_jobs=uses_batches(variant, options, samples))
        stack.push_async_callback(engine.close)
        yield engine


async def _chat_engine(
    variants: Sequence[Variant], account: Account, options: EngineOptions, stack: AsyncExitStack
) -> Engine:
    from repro.engines.api.chat import ChatProvider
    from repro.engines.api.dialect import Prober

    provider = ChatProvider(account.access)
    stack.push_async_callback(provider.close)
    engine = DirectEngine(provider, account, options.concurrency)
    await Prober(provider, engine, account).agree(variants)
    return engine


def _provider(variant: Variant, access: Access) -> BatchProvider:
    if variant.engine == "openai":
        from repro.engines.api.openai import OpenAIProvider

        return OpenAIProvider(access)
    from repro.engines.api.gemini import GeminiProvider

    return GeminiProvider(access)
