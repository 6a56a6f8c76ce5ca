"""Checks that API models can be run, and opens their engines. An SDK is imported only when it is used."""

import hashlib
import pkgutil
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import date

from repro.core.console import say, waiting_for
from repro.core.errors import ReproError
from repro.core.records import Journal
from repro.engines.api.access import Access, access_for
from repro.engines.api.account import Account, ServedModel, choices, shutdown_of
from repro.engines.api.batch import BatchEngine
from repro.engines.api.batch_jobs import BatchJobs
from repro.engines.api.client import BatchClient
from repro.engines.api.direct import ProviderEngine
from repro.engines.api.notices import Notices
from repro.engines.api.spending import SpendingCap, price_of
from repro.engines.base import Engine
from repro.protocol.variant import Variant

BATCH_FROM = 2_000
"""Samples of one model. Below this, the saving is not worth a wait of up to a day for each round."""


@dataclass(frozen=True)
class ApiOptions:
    batch: bool | None = None
    """Use the providers' Batch APIs. None decides by the run's size."""
    max_dollars: float | None = None
    """Most that the run may spend, earlier invocations included."""
    concurrency: int | None = None


def uses_batches(variant: Variant, batch: bool | None, samples: int) -> bool:
    if not variant.provider:
        return False
    return samples >= BATCH_FROM if batch is None else batch


def check_api(variants: Iterable[Variant], options: ApiOptions) -> None:
    """Raise ReproError for whatever would stop an API model, as far as can be told without a request."""
    variants = [variant for variant in variants if not variant.open_weights]
    for variant in variants:
        named_only = variant.provider and not variant.provider.takes_budgets
        if named_only and variant.budget and not variant.reasoning_effort:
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
    variants: Sequence[Variant], options: ApiOptions, journal: Journal, cap: SpendingCap, samples: int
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
        account = Account(variant, access, cap, ServedModel(journal, route), Notices(journal, variant.model))
        if not (provider := variant.provider):
            yield await _chat_engine(variants, account, options, stack)
            return
        client: BatchClient = pkgutil.resolve_name(f"{__package__}.{provider.key}:{provider.name}Client")(
            access
        )
        stack.push_async_callback(client.close)
        if not provider.takes_top_k and any(each.top_k for each in variants):
            account.notices.give(f"{provider.name}'s API has no top_k, so samples are drawn without it.")
        direct = ProviderEngine(client, account, options.concurrency)
        jobs = BatchJobs(client, account, journal, route)
        engine = BatchEngine(jobs, direct, account, send_jobs=uses_batches(variant, options.batch, samples))
        stack.push_async_callback(engine.close)
        yield engine


async def _chat_engine(
    variants: Sequence[Variant], account: Account, options: ApiOptions, stack: AsyncExitStack
) -> Engine:
    from repro.engines.api.chat import ChatClient
    from repro.engines.api.chat_engine import ChatEngine
    from repro.engines.api.chat_probe import FeatureProbe

    client = ChatClient(account.access)
    stack.push_async_callback(client.close)
    engine = ChatEngine(client, account, options.concurrency)
    with waiting_for(f"{account.access.host} to answer the requests that test its settings"):
        await FeatureProbe(client, engine, account).agree(variants)
    return engine
