"""The vLLM servers of one set of weights, for as long as its samples are drawn."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial

from repro.core.console import say
from repro.core.errors import ReproError
from repro.protocol.models import PAPER_MODELS
from repro.protocol.variant import Variant
from repro.serving.container import ContainerProcess
from repro.serving.fetching import fetch
from repro.serving.fit import Replica, cpu_replica, fit, least_context, need_of
from repro.serving.gpus import required_gpus
from repro.serving.launcher import ServingOptions, choose_launcher, docker_client, local_vllm
from repro.serving.process import LocalProcess, Process, ProcessSpec
from repro.serving.servers import ManagedServer, NamedServer, find_servers
from repro.serving.speculation import users_choice
from repro.serving.starting import Starter
from repro.serving.weights import weights_of


class Fleet:
    def __init__(self, servers: Sequence[ManagedServer | NamedServer]) -> None:
        self._servers = {server.address: server for server in servers}
        self._revivals: dict[str, asyncio.Task[None]] = {}
        self.addresses = list(self._servers)
        """`unix:/path` or `http://host:port`. A server keeps its address over a restart."""
        self.served = {server.address: server.served for server in servers}
        self.managed = isinstance(servers[0], ManagedServer)
        """The kit started them, so no proxy stands in between."""
        caches = [served.cache_tokens for served in self.served.values()]
        self.cache_tokens = sum(filter(None, caches)) if all(caches) else None
        """What the servers' caches hold in all, as vLLM measured it. None if one doesn't say."""
        self.speculates = any(served.speculates for served in self.served.values())

    async def revive(self, address: str) -> None:
        """Return when the server answers again, or raise ReproError. Concurrent callers share one attempt."""
        last = self._revivals.get(address)
        if not last or (last.done() and not last.exception()):
            self._revivals[address] = asyncio.create_task(self._servers[address].revive())
        await asyncio.shield(self._revivals[address])

    async def close(self) -> None:
        await _cancel(*self._revivals.values())


@asynccontextmanager
async def open_fleet(variants: Sequence[Variant], options: ServingOptions) -> AsyncIterator[Fleet]:
    """For variants that share a source, a revision and their config overrides."""
    async with AsyncExitStack() as stack:
        if options.servers:
            fleet = Fleet(await find_servers(variants, options.servers))
        else:
            fleet = Fleet(await _start(stack, variants, options))
        stack.push_async_callback(fleet.close)
        context = min(served.context for served in fleet.served.values())
        least = least_context(variants[0].max_tokens)
        if context < least and any(variant.model in PAPER_MODELS for variant in variants):
            raise ReproError(
                f"{variants[0].source} is served with a context of {context:,} tokens, which would cut too many "
                f"replies short to count as the paper's model. Serve at least {least:,}, or lower --max-tokens."
            )
        if fleet.cache_tokens:
            speculation = "speculation" if fleet.speculates else "no speculation"
            say(
                f"vLLM serves {variants[0].source} with {speculation} and a cache of {fleet.cache_tokens:,} tokens."
            )
        if context < variants[0].max_tokens:
            say(
                f"{variants[0].source} is served with a context of {context:,} tokens, so its longest replies "
                f"end there and not at {variants[0].max_tokens:,}. They are counted as truncated."
            )
        yield fleet


def replicas_for(variants: Sequence[Variant]) -> list[Replica]:
    """On this machine, as its cards are now."""
    source, gpus = variants[0].source, required_gpus()
    weights = weights_of(source, variants[0].revision)
    need = need_of(variants, weights)
    return fit(source, weights, need, gpus) if gpus else [cpu_replica(need)]


async def _start(
    stack: AsyncExitStack, variants: Sequence[Variant], options: ServingOptions
) -> list[ManagedServer]:
    source, revision = variants[0].source, variants[0].revision
    replicas = replicas_for(variants)
    speculate = users_choice() if options.speculate is None else options.speculate
    launcher = choose_launcher(options.launcher)
    program = local_vllm() if launcher == "local" else "vllm"
    model, image = await fetch(source, revision, launcher)
    launch: Callable[[ProcessSpec], Process] = LocalProcess
    if image:
        launch = partial(ContainerProcess, stack.enter_context(closing(docker_client())), image)
    starter = Starter(variants, model, need_of(variants, weights_of(source, revision)), program, launch)
    stack.push_async_callback(starter.stop)
    starts = [asyncio.create_task(starter.start(replica, speculate)) for replica in replicas]
    stack.push_async_callback(_cancel, *starts)
    servers = await asyncio.gather(*starts)
    stack.push_async_callback(_cancel, *(asyncio.create_task(server.watch()) for server in servers))
    return servers


async def _cancel(*tasks: asyncio.Task[object]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
