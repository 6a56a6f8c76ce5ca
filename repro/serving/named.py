"""vLLM servers that the user runs."""

import asyncio
import re
import time
from collections.abc import Sequence
from contextlib import suppress

from repro.console import say
from repro.errors import ReproError
from repro.protocol.tuning import MOST_RANK
from repro.protocol.variant import Variant
from repro.serving.probe import Served, find_served, healthy, model_cards

PATIENCE_SECONDS = 600.0
POLL_SECONDS = 1.0


class NamedServer:
    def __init__(self, address: str, source: str, served: Served) -> None:
        self.address, self.served, self._source = address, served, source

    async def revive(self) -> None:
        """It isn't ours to restart, so wait for its owner."""
        if await self._answers():
            return
        say(f"{self.address} stopped answering. Waiting up to {PATIENCE_SECONDS / 60:.0f} minutes for it.")
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS)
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
        return True


def plain_address(given: str) -> str:
    """`unix:/path` or `http://host:port`, from the ways in which people write them."""
    given = given.strip()
    if given.lower().startswith("unix:") or given.startswith("/"):
        return "unix:" + re.sub(r"(?i)^unix:(//(?=/))?", "", given)
    address = given.rstrip("/").removesuffix("/v1")
    address = address if "://" in address else f"http://{address}"
    if not re.fullmatch(r"(?i)https?://[^\s@?#/][^\s@?#]*", address):
        # The address isn't repeated, since it may hold a password.
        raise ReproError("--server takes http://host:port or unix:/path. A key goes in VLLM_API_KEY.")
    return address


async def find_servers(variants: Sequence[Variant], given: Sequence[str]) -> list[NamedServer]:
    """Those that serve these weights, and every adapter of the variants."""
    source = variants[0].source
    addresses = list(dict.fromkeys(map(plain_address, given)))
    lists = dict(zip(addresses, await asyncio.gather(*map(model_cards, addresses)), strict=True))
    servers = [
        NamedServer(address, source, served)
        for address, cards in lists.items()
        if (served := find_served(cards, source))
    ]
    if not servers:
        offered = "; ".join(
            f"{address} has {', '.join(str(card.get('id')) for card in cards)}"
            for address, cards in lists.items()
        )
        raise ReproError(
            f"No server serves {source}: {offered}. Start `vllm serve {source}` and add it with --server."
        )
    adapters = {variant.adapter for variant in variants if variant.adapter}
    if complete := [one for one in servers if {a.digest for a in adapters} <= one.served.adapters]:
        return complete
    modules = " ".join(sorted(f"{adapter.digest}={adapter.path}" for adapter in adapters))
    raise ReproError(
        f"The server of {source} lacks the fine-tuned adapters. Start it with "
        f"`--enable-lora --max-lora-rank {MOST_RANK} --lora-modules {modules}`."
    )
