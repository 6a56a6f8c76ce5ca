"""Asking a vLLM server what it serves, and whether it is getting anywhere."""

import dataclasses
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp

from repro.core.errors import ReproError
from repro.core.keys import read_key

PROBE_SECONDS = 30
IDLE_SECONDS = 2
"""vLLM closes a connection that is idle for 5 seconds, and a request sent just then would be lost."""
NO_ANSWER = (aiohttp.ClientError, TimeoutError)


@dataclass(frozen=True)
class Served:
    name: str
    """What a request for the base weights puts in `model`."""
    context: int
    adapters: frozenset[str]
    cache_tokens: int | None = None
    """What its key-value cache holds, over all requests. None where it doesn't say."""
    speculates: bool = False


@dataclass(frozen=True)
class Activity:
    requests: float
    """Running or waiting."""
    tokens: float
    """Read and written since the start."""
    generated: float
    drafted: float
    """Tokens that speculation proposed."""
    accepted: float


def connect(address: str) -> aiohttp.ClientSession:
    """For `unix:/path` or `http://host:port`."""
    headers = {"Content-Type": "application/json"}
    if key := read_key("VLLM_API_KEY"):
        headers["Authorization"] = f"Bearer {key}"
    connector: aiohttp.BaseConnector
    if address.startswith("unix:"):
        path, base = address.removeprefix("unix:"), "http://vllm"
        connector = aiohttp.UnixConnector(path, limit=0, keepalive_timeout=IDLE_SECONDS)
    else:
        connector, base = aiohttp.TCPConnector(limit=0, keepalive_timeout=IDLE_SECONDS), address
    # One reply can take an hour on a busy server, so only connecting has a time limit.
    timeout = aiohttp.ClientTimeout(total=None, sock_connect=60)
    return aiohttp.ClientSession(f"{base}/", connector=connector, headers=headers, timeout=timeout)


async def healthy(address: str) -> bool:
    try:
        await get_text(address, "health")
    except NO_ANSWER:
        return False
    return True


async def activity(address: str) -> Activity | None:
    """None where the server doesn't answer."""
    try:
        metrics = await get_text(address, "metrics")
    except NO_ANSWER:
        return None
    return Activity(
        _total(metrics, "num_requests_(?:running|waiting)"),
        _total(metrics, "(?:prompt|generation)_tokens_total"),
        _total(metrics, "generation_tokens_total"),
        _total(metrics, "spec_decode_num_draft_tokens_total"),
        _total(metrics, "spec_decode_num_accepted_tokens_total"),
    )


async def with_measurements(served: Served, address: str) -> Served:
    """Adds what only the server's metrics tell. A proxy may hide them."""
    try:
        metrics = await get_text(address, "metrics")
    except NO_ANSWER:
        return served
    caches = re.findall(r'^vllm:cache_config_info{.*\bkv_cache_size_tokens="(\d+)"', metrics, re.MULTILINE)
    speculates = "vllm:spec_decode_num_drafts" in metrics
    return dataclasses.replace(served, cache_tokens=sum(map(int, caches)) or None, speculates=speculates)


async def model_cards(address: str) -> list[dict[str, Any]]:
    """The server's list of models. Raises ReproError where it gives none."""
    try:
        return [dict(card) for card in json.loads(await get_text(address, "v1/models"))["data"]]
    except aiohttp.ClientResponseError as error:
        remedy = "Set VLLM_API_KEY to its key" if error.status in (401, 403) else "Check the address"
        raise ReproError(f"{address} answers {error.status} when asked for its models. {remedy}.") from error
    except NO_ANSWER as error:
        raise ReproError(f"No server answers at {address}. Start it, or check the address.") from error
    except (ValueError, LookupError, TypeError) as error:
        raise ReproError(f"{address} doesn't list its models as vLLM does. Check the address.") from error


def find_served(cards: list[dict[str, Any]], source: str) -> Served | None:
    def names_it(name: object) -> bool:
        return (
            Path(str(name)).resolve() == Path(source).resolve() if Path(source).is_dir() else name == source
        )

    for card in cards:
        if not card.get("parent") and (names_it(card.get("id")) or names_it(card.get("root"))):
            if not card.get("max_model_len"):
                raise ReproError(f"The server of {source} is not vLLM. For another kind, use --endpoint.")
            root = str(card.get("root"))
            if re.fullmatch(r"[\w-]+/[\w.-]+", root) and not names_it(root):
                raise ReproError(
                    f"A server offers the weights {root} under the name {source}. Serve {source} itself, "
                    f"or run the study with --model {root}."
                )
            adapters = frozenset(other["id"] for other in cards if other.get("parent"))
            return Served(card["id"], card["max_model_len"], adapters)
    return None


async def get_text(address: str, path: str) -> str:
    timeout = aiohttp.ClientTimeout(total=PROBE_SECONDS)
    async with (
        connect(address) as session,
        session.get(path, timeout=timeout, raise_for_status=True) as reply,
    ):
        return await reply.text(errors="replace")


def _total(metrics: str, name: str) -> float:
    return sum(map(float, re.findall(rf"^vllm:{name}{{.*}} (\S+)$", metrics, re.MULTILINE)))
