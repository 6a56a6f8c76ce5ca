"""The vLLM servers of one set of weights, for as long as its samples are drawn."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial
from pathlib import Path

from repro.core.console import say
from repro.core.errors import ReproError
from repro.protocol.models import PAPER_MODELS
from repro.protocol.variant import Variant
from repro.serving.container import ContainerProcess
from repro.serving.fetching import fetch
from repro.serving.fit import (
    MOST_OF_A_CARD,
    Replica,
    adapters_of,
    describe,
    fit,
    least_context,
    need_of,
    serve_arguments,
)
from repro.serving.gpus import required_gpus
from repro.serving.launcher import ServingOptions, choose_launcher, docker_client, local_vllm
from repro.serving.process import LocalProcess, Process, ProcessSpec
from repro.serving.servers import ManagedServer, NamedServer, find_servers
from repro.serving.weights import files_in, weights_of


class Fleet:
    def __init__(self, servers: Sequence[ManagedServer | NamedServer]) -> None:
        self._servers = {server.address: server for server in servers}
        self._revivals: dict[str, asyncio.Task[None]] = {}
        self.addresses = list(self._servers)
        """`unix:/path` or `http://host:port`. A server keeps its address over a restart."""
        self.served = {server.address: server.served for server in servers}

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
    """For variants that share a source and a revision."""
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
        if context < variants[0].max_tokens:
            say(
                f"{variants[0].source} is served with a context of {context:,} tokens, so its longest replies "
                f"end there and not at {variants[0].max_tokens:,}. They are counted as truncated."
            )
        yield fleet


async def _start(
    stack: AsyncExitStack, variants: Sequence[Variant], options: ServingOptions
) -> list[ManagedServer]:
    source, revision = variants[0].source, variants[0].revision
    weights, gpus = weights_of(source, revision), required_gpus()
    need = need_of(variants, weights)
    replicas = fit(source, weights, need, gpus) if gpus else [Replica((), MOST_OF_A_CARD, need.context)]
    launcher = choose_launcher(options.launcher)
    program = local_vllm() if launcher == "local" else "vllm"
    model, image = await fetch(source, revision, launcher)
    launch: Callable[[ProcessSpec], Process] = LocalProcess
    if image:
        launch = partial(ContainerProcess, stack.enter_context(closing(docker_client())), image)
    read = files_in(model) + [file for one in adapters_of(variants) for file in files_in(Path(one.path))]
    servers = []
    for replica in replicas:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="repro-")))
        arguments = serve_arguments(variants, model, need, replica)
        # On a CPU, vLLM would compile its sampler, and die where there is no C++ compiler.
        environment = {} if replica.gpus else {"TORCHDYNAMO_DISABLE": "1"}
        task = ProcessSpec([program, *arguments], folder, replica.gpus, read, environment=environment)
        servers.append(ManagedServer(source, task, launch))
        say(f"Starting vLLM for {source} on {describe(replica.gpus) or 'the CPU'}.")
    stack.push_async_callback(_stop, servers)
    starts = [asyncio.create_task(server.start()) for server in servers]
    stack.push_async_callback(_cancel, *starts)
    await asyncio.gather(*starts)
    stack.push_async_callback(_cancel, *(asyncio.create_task(server.watch()) for server in servers))
    return servers


async def _stop(servers: list[ManagedServer]) -> None:
    await asyncio.gather(*(server.stop() for server in servers))


async def _cancel(*tasks: asyncio.Task[None]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
