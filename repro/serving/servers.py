"""A vLLM server that the kit starts, watches and restarts, or one that the user runs and the kit waits for."""

import asyncio
import dataclasses
import re
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from repro.core.console import say
from repro.core.errors import ReproError
from repro.core.redaction import holds_key
from repro.protocol.tuning import MOST_RANK
from repro.protocol.variant import Variant
from repro.serving.overrides import require_overrides, serve_command
from repro.serving.probe import (
    Activity,
    Served,
    activity,
    find_served,
    healthy,
    model_cards,
    with_measurements,
)
from repro.serving.process import Process, ProcessSpec, explain_failure

START_SECONDS = 1800.0
"""Reading 66 GB from a network disk and compiling the model can take this long."""
HUNG_SECONDS = 300.0
POLL_SECONDS = 0.25
RESTARTS, RESTART_WINDOW_SECONDS = 5, 3600
PROMISED_PART = 0.98
"""The most of its cache that one request may count on, since a restart can measure a little less."""

PATIENCE_SECONDS = 600.0
WAITING_POLL_SECONDS = 1.0


class StartError(ReproError):
    """vLLM ended before it was ready, so other settings may do better."""


class ManagedServer:
    served: Served
    """As it was at the first start."""

    def __init__(self, source: str, spec: ProcessSpec, launch: Callable[[ProcessSpec], Process]) -> None:
        self._source, self._launch = source, launch
        self._socket = spec.folder / "vllm.sock"
        self._spec = dataclasses.replace(spec, command=[*spec.command, "--uds", str(self._socket)])
        self._process: Process | None = None
        self._ready = False
        self._restarts: list[float] = []
        self.address = f"unix:{self._socket}"

    async def start(self) -> None:
        served = await with_measurements(await self._run(), self.address)
        promised = int(PROMISED_PART * served.cache_tokens) if served.cache_tokens else served.context
        self.served = dataclasses.replace(served, context=min(served.context, promised))

    async def _run(self) -> Served:
        self._socket.unlink(missing_ok=True)
        process = self._process = self._launch(self._spec)
        deadline = time.monotonic() + START_SECONDS
        while not await healthy(self.address):
            if not process.running():
                raise StartError(str(self._failure("stopped while starting")))
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready after {START_SECONDS / 60:.0f} minutes")
            await asyncio.sleep(POLL_SECONDS)
        served = find_served(await model_cards(self.address), self._source)
        if not served:
            raise self._failure("lists another model; remove --served-model-name from REPRO_VLLM_ARGS")
        self._ready = True
        return served

    async def stop(self) -> None:
        self._ready = False
        if self._process:
            await asyncio.to_thread(self._process.stop)

    async def revive(self) -> None:
        if self._ready and await healthy(self.address):
            return
        await self.stop()
        now = time.monotonic()
        self._restarts = [then for then in self._restarts if now - then < RESTART_WINDOW_SECONDS] + [now]
        if len(self._restarts) > RESTARTS:
            raise self._failure(f"died again after {RESTARTS} restarts in an hour")
        say(f"Restarting. {self._failure('died')}")
        # The command stays as it was, because vLLM would compile the model anew for another context.
        if (context := (await self._run()).context) < self.served.context:
            await self.stop()
            raise ReproError(
                f"vLLM came back with a context of {context:,} tokens for {self._source}, where requests count "
                f"on {self.served.context:,}. Free the GPUs, and run the same command to resume."
            )

    async def watch(self) -> None:
        """Stop the server when it is hung. Its requests then fail, and their senders revive it.

        A stuck engine still answers /health, and a busy one can keep a request waiting for an hour, so the
        sign is that requests are there and no token moves.
        """
        before: Activity | None = None
        moved = time.monotonic()
        while True:
            await asyncio.sleep(HUNG_SECONDS / 10)
            now = await activity(self.address)
            if not self._ready or (now and (not now.requests or not before or now.tokens != before.tokens)):
                before, moved = now, time.monotonic()
            elif time.monotonic() - moved > HUNG_SECONDS:
                say(f"vLLM has moved no token of {self._source} for {HUNG_SECONDS:.0f} seconds. Stopping it.")
                await self.stop()

    def _failure(self, what: str) -> ReproError:
        assert self._process
        return ReproError(explain_failure(f"vLLM, serving {self._source}, {what}", self._process))


class NamedServer:
    def __init__(self, address: str, variant: Variant, served: Served) -> None:
        self.address, self.served, self._source = address, served, variant.source
        self._variant = variant

    async def revive(self) -> None:
        """It isn't ours to restart, so wait for its owner."""
        if await self._answers():
            return
        say(f"{self.address} stopped answering. Waiting up to {PATIENCE_SECONDS / 60:.0f} minutes for it.")
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            await asyncio.sleep(WAITING_POLL_SECONDS)
            if await self._answers():
                return
        raise ReproError(f"{self.address} stopped answering. Start it, and run the same command to resume.")

    async def _answers(self) -> bool:
        cards = None
        with suppress(ReproError):
            cards = await model_cards(self.address) if await healthy(self.address) else None
        if cards is None:
            return False
        served = find_served(cards, self._source)
        if not served or served.name != self.served.name or served.context < self.served.context:
            raise ReproError(
                f"{self.address} no longer serves {self._source} with a context of {self.served.context:,}. "
                "Start it as before, and run the same command to resume."
            )
        await require_overrides(self.address, self._variant)
        return True


def plain_address(given: str) -> str:
    """`unix:/path` or `http://host:port`, from the ways in which people write them."""
    given = given.strip()
    if given.lower().startswith("unix:") or given.startswith("/"):
        if not hasattr(socket, "AF_UNIX"):
            raise ReproError("This system has no Unix sockets. Give --server as http://host:port.")
        return "unix:" + re.sub(r"(?i)^unix:(//(?=/))?", "", given)
    address = given.rstrip("/").removesuffix("/v1")
    address = address if "://" in address else f"http://{address}"
    if not re.fullmatch(r"(?i)https?://[^\s@?#/][^\s@?#]*", address) or holds_key(address):
        # The address isn't repeated, since it may hold a password.
        raise ReproError("--server takes http://host:port or unix:/path. A key goes in VLLM_API_KEY.")
    return address


async def find_servers(variants: Sequence[Variant], given: Sequence[str]) -> list[NamedServer]:
    """Those that serve these weights, and every adapter of the variants."""
    source = variants[0].source
    addresses = list(dict.fromkeys(map(plain_address, given)))
    lists = dict(zip(addresses, await asyncio.gather(*map(model_cards, addresses)), strict=True))
    servers = [
        NamedServer(address, variants[0], await with_measurements(served, address))
        for address, cards in lists.items()
        if (served := find_served(cards, source))
    ]
    if not servers:
        offered = "; ".join(
            f"{address} has {', '.join(str(card.get('id')) for card in cards)}"
            for address, cards in lists.items()
        )
        raise ReproError(
            f"No server serves {source}: {offered}. Start `{serve_command(variants[0])}` and add it with --server."
        )
    for server in servers:
        await require_overrides(server.address, variants[0])
    adapters = {variant.adapter for variant in variants if variant.adapter}
    if complete := [one for one in servers if {a.digest for a in adapters} <= one.served.adapters]:
        return complete
    modules = " ".join(sorted(f"{adapter.digest}={adapter.path}" for adapter in adapters))
    raise ReproError(
        f"The server of {source} lacks the fine-tuned adapters. Start it with "
        f"`--enable-lora --max-lora-rank {MOST_RANK} --lora-modules {modules}`."
    )
