"""Starting the right engine for a set of variants."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from repro.engines.base import Engine, Journal
from repro.engines.chat_format import chat_format
from repro.engines.forcing import ForcingEngine
from repro.engines.options import EngineOptions
from repro.engines.preflight import preflight
from repro.engines.tokens import TokenBackend
from repro.errors import ReproError
from repro.protocol.variant import OPEN_ENGINES, Variant

if TYPE_CHECKING:
    from repro.cost.wallet import Wallet


def engine_groups(variants: Iterable[Variant]) -> list[list[Variant]]:
    """Variants that one engine serves together, so that shared weights are loaded once."""
    groups = defaultdict(list)
    for variant in variants:
        # vLLM holds several adapters at once; the embedded engine merges one into the weights.
        apart = {"vllm": None, "embedded": variant.adapter}.get(variant.engine, variant.model)
        groups[variant.engine, variant.source, variant.revision, apart].append(variant)
    return list(groups.values())


def check_engines(variants: Sequence[Variant], options: EngineOptions) -> None:
    """Raise for whatever would stop the run later, before anything long is downloaded or paid for."""
    if paid := [variant for variant in variants if variant.engine not in OPEN_ENGINES]:
        from repro.engines.api.opening import check_api

        check_api(paid, options)
    if options.ray_address:
        from repro.cluster.backend import check_cluster

        check_cluster([variant for variant in variants if variant.engine in OPEN_ENGINES], options)
        return
    if served := [variant for variant in variants if variant.engine == "vllm"]:
        from repro.serving.checks import check_serving

        check_serving(served, options)
    if any(variant.engine == "embedded" for variant in variants) and not find_spec("torch"):
        raise ReproError("The embedded engine needs torch. Install the kit with the extra `local`.")


@asynccontextmanager
async def open_engine(
    variants: Sequence[Variant], options: EngineOptions, journal: Journal, wallet: Wallet, samples: int
) -> AsyncIterator[Engine]:
    """For one of `engine_groups`, with about `samples` still to draw."""
    if variants[0].engine not in OPEN_ENGINES:
        from repro.engines.api.opening import open_api_engine

        async with open_api_engine(variants, options, journal, wallet, samples) as paid:
            yield paid
        return
    opener = open_backend
    if options.ray_address:
        from repro.cluster.backend import open_cluster_backend as opener
    words = chat_format(variants[0])
    async with opener(variants, options) as backend:
        engine = ForcingEngine(backend, words)
        engine.concurrency = options.concurrency or engine.concurrency
        await preflight(engine, max(variants, key=lambda variant: variant.budget))
        yield engine


@asynccontextmanager
async def open_backend(variants: Sequence[Variant], options: EngineOptions) -> AsyncIterator[TokenBackend]:
    """The weights, running on this machine or on the servers that the user named."""
    if variants[0].engine == "embedded":
        from repro.engines.embedded.backend import EmbeddedBackend

        with EmbeddedBackend(variants[0]) as embedded:
            yield embedded
    else:
        from repro.engines.vllm import vllm_backend
        from repro.serving.fleet import open_fleet

        async with open_fleet(variants, options) as fleet, vllm_backend(fleet) as served:
            yield served
