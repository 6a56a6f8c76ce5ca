"""A model with a replica on each node. A node's replica is the backend that one machine would use."""

import asyncio
import dataclasses
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from repro.backends.opening import EngineOptions, check_engines, engine_groups, open_backend
from repro.backends.ray_workers import Node, Worker, Workers, joined, live_nodes
from repro.core.errors import ReproError
from repro.core.hub import folder_digest
from repro.engines.base import Completion, SampleError, Tokens
from repro.engines.vllm import Router
from repro.protocol.variant import Variant

CALLS_AT_ONCE = 100_000
"""The scheduler limits them, so Ray need not."""


class ReplicaLimits(NamedTuple):
    context: int
    concurrency: int
    served_model: str


class EngineWorker(Worker):
    def __init__(self) -> None:
        self._stack = AsyncExitStack()

    async def check(self, variants: Sequence[Variant], options: EngineOptions) -> None:
        check_engines(variants, dataclasses.replace(options, ray_address=None))

    async def open(
        self, variants: Sequence[Variant], options: EngineOptions, digest: str | None
    ) -> ReplicaLimits:
        """`digest` is that of the model's folder on the machine that runs the study."""
        await self.check(variants, options)
        if _digest(source := variants[0].source) != digest:
            raise ReproError(f"Its {source} holds other files than this machine's. Copy the folder again.")
        self._backend = await self._stack.enter_async_context(open_backend(variants, options))
        return ReplicaLimits(self._backend.context, self._backend.concurrency, self._backend.served_model)

    async def complete(self, call: Completion) -> Tokens:
        return await self._backend.complete(call)

    async def close(self) -> None:
        await self._stack.aclose()


class ClusterBackend:
    def __init__(self, workers: Workers, offers: list[ReplicaLimits]) -> None:
        self._workers = workers
        self._router: Router[Node] = Router()
        self.context = min(offer.context for offer in offers)
        self.concurrency = sum(offer.concurrency for offer in offers)
        self.served_model = " | ".join(sorted({offer.served_model for offer in offers}))

    async def complete(self, call: Completion) -> Tokens:
        actors = self._workers.actors()
        with self._router.route(call.group, list(actors)) as node, self._workers.dropping(node):
            drawn: Tokens = await actors[node].complete.remote(call)
            return drawn
        # A node takes mostly long replies with it, so the run must know that this one is drawn afresh.
        raise SampleError(f"node {node} failed while it drew the reply", begun=True)


def check_cluster(variants: Sequence[Variant], options: EngineOptions) -> None:
    """Raise unless each set of open weights has a node that can run it."""
    assert options.ray_address
    with joined(options.ray_address):
        for group in engine_groups(variants):
            workers = _workers_for(group[0].source)
            try:
                workers.greet()
                workers.ask_all("check", group, options)
            finally:
                workers.dismiss()


@asynccontextmanager
async def open_cluster_backend(
    variants: Sequence[Variant], options: EngineOptions
) -> AsyncIterator[ClusterBackend]:
    assert options.ray_address
    with joined(options.ray_address):
        workers = _workers_for(variants[0].source)
        try:
            await asyncio.to_thread(workers.greet)
            digest = await asyncio.to_thread(_digest, variants[0].source)
            offers = await asyncio.to_thread(workers.ask_all, "open", variants, options, digest)
            yield ClusterBackend(workers, offers)
        finally:
            await asyncio.to_thread(workers.dismiss)


def _digest(source: str) -> str | None:
    return folder_digest(Path(source)) if Path(source).is_dir() else None


def _workers_for(source: str) -> Workers:
    """Each node with GPUs gives all of them. In a cluster without any, each gives its cores."""
    nodes = live_nodes()
    taken = {node: {"num_gpus": node.gpus, "num_cpus": min(node.cores, 1)} for node in nodes if node.gpus}
    taken = taken or {node: {"num_cpus": node.cores} for node in nodes}
    options = {node: resources | {"max_concurrency": CALLS_AT_ONCE} for node, resources in taken.items()}
    return Workers(f"run {source}", EngineWorker, options)
