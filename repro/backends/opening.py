"""Chooses and starts the engine for a set of variants: here, on named servers, over Ray or behind an API."""

import shutil
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib.util import find_spec

from repro.core.errors import ReproError
from repro.core.records import Journal
from repro.engines.api.opening import ApiOptions, check_api, open_api_engine
from repro.engines.api.spending import SpendingCap
from repro.engines.base import Engine, TokenBackend
from repro.engines.chat_format import chat_format
from repro.engines.forcing import ForcingEngine
from repro.engines.preflight import preflight
from repro.protocol.profile import Profile
from repro.protocol.variant import Variant
from repro.serving.launcher import Launcher, ServingOptions, choose_launcher


@dataclass(frozen=True)
class EngineOptions:
    """How engines are reached and paid for. None of this changes what a sample is."""

    servers: tuple[str, ...] = ()
    launcher: Launcher | None = None
    ray_address: str | None = None
    batch: bool | None = None
    max_dollars: float | None = None
    concurrency: int | None = None
    """Samples in flight on each engine. None takes the engine's default."""

    @property
    def serving(self) -> ServingOptions:
        return ServingOptions(self.servers, self.launcher)

    @property
    def api(self) -> ApiOptions:
        return ApiOptions(self.batch, self.max_dollars, self.concurrency)

    def served_here(self, variant: Variant) -> bool:
        return variant.engine == "vllm" and not (self.servers or self.ray_address)

    def in_image(self, variant: Variant) -> bool:
        """Whether the kit runs these weights in the GPU image, on this machine."""
        return self.served_here(variant) and choose_launcher(self.launcher) == "docker"


def with_engine(profile: Profile, options: EngineOptions) -> Profile:
    """Naming a vLLM server or launcher chooses vLLM. A profile without an engine takes what the machine suits."""
    wants_vllm = (
        options.servers or options.launcher or (profile.engine is None and shutil.which("nvidia-smi"))
    )
    return profile.model_copy(update={"engine": "vllm" if wants_vllm else profile.engine or "embedded"})


def engine_groups(variants: Iterable[Variant]) -> list[list[Variant]]:
    """Variants that one engine serves together, so that shared weights are loaded once."""
    groups = defaultdict(list)
    for variant in variants:
        # vLLM holds several adapters at once; the embedded engine merges one into the weights.
        apart = {"vllm": None, "embedded": variant.adapter}.get(variant.engine, variant.model)
        groups[variant.engine, variant.source, variant.revision, variant.config_overrides, apart].append(
            variant
        )
    return list(groups.values())


def check_machine(variants: Sequence[Variant], options: EngineOptions) -> None:
    """The part of `check_engines` that needs no network: a GPU, and a way to start vLLM on it."""
    if any(map(options.served_here, variants)):
        from repro.serving.checks import usable_gpus

        usable_gpus(options.serving)


def check_engines(variants: Sequence[Variant], options: EngineOptions) -> None:
    """Raise for whatever would stop the run later, before anything long is downloaded or paid for."""
    if paid := [variant for variant in variants if not variant.open_weights]:
        check_api(paid, options.api)
    if options.ray_address:
        from repro.backends.ray_engine import check_cluster

        check_cluster([variant for variant in variants if variant.open_weights], options)
        return
    if served := [variant for variant in variants if variant.engine == "vllm"]:
        from repro.serving.checks import check_serving

        check_serving(served, options.serving)
    if any(variant.engine == "embedded" for variant in variants) and not find_spec("torch"):
        raise ReproError("The embedded engine needs torch. Install the kit with the extra `local`.")


@asynccontextmanager
async def open_engine(
    variants: Sequence[Variant], options: EngineOptions, journal: Journal, cap: SpendingCap, samples: int
) -> AsyncIterator[Engine]:
    """For one of `engine_groups`, with about `samples` still to draw."""
    if not variants[0].open_weights:
        async with open_api_engine(variants, options.api, journal, cap, samples) as paid:
            yield paid
        return
    opener = open_backend
    if options.ray_address:
        from repro.backends.ray_engine import open_cluster_backend as opener
    chat_format(variants[0])  # a model without a chat template is refused before its weights are loaded
    async with opener(variants, options) as backend:
        yield await checked_engine(backend, variants, options)


async def checked_engine(
    backend: TokenBackend, variants: Sequence[Variant], options: EngineOptions
) -> Engine:
    """Budget forcing on the backend, once it has passed the preflight."""
    engine = ForcingEngine(backend, chat_format(variants[0]))
    engine.concurrency = options.concurrency or engine.concurrency
    engine.repeatable = getattr(backend, "repeatable", False)
    await preflight(engine, *variants)
    return engine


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

        async with open_fleet(variants, options.serving) as fleet, vllm_backend(fleet) as served:
            yield served
