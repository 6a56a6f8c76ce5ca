"""vLLM servers, through the completions API on token ids."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import aiohttp
import orjson

from repro.engines.base import SampleError
from repro.engines.replicas import Router
from repro.engines.tokens import Completion, Tokens
from repro.errors import ReproError
from repro.protocol.variant import Variant
from repro.serving.fleet import Fleet

SAMPLES_PER_REPLICA = 128
REVIVALS = 3


class VllmBackend:
    def __init__(
        self, fleet: Fleet, sessions: dict[str, aiohttp.ClientSession], card: dict[str, Any]
    ) -> None:
        """`card` is the model's entry in the servers' list of models."""
        self._fleet, self._sessions = fleet, sessions
        self._router: Router[str] = Router()
        self.served_model: str = card["id"]
        self.context: int = card["max_model_len"]
        self.concurrency = SAMPLES_PER_REPLICA * len(sessions)

    async def complete(self, call: Completion) -> Tokens:
        body = orjson.dumps(self.body(call))
        with self._router.route(call.group, self._fleet.addresses) as address:
            for _ in range(REVIVALS):
                try:
                    async with self._sessions[address].post("v1/completions", data=body) as response:
                        status, content = response.status, await response.read()
                except aiohttp.ClientError as error:
                    status, content = 503, str(error).encode()
                if status < 500:
                    return _tokens(status, content)
                await self._fleet.revive(address)
        raise SampleError(f"the server failed {REVIVALS} times: {content[:200].decode(errors='replace')}")

    def body(self, call: Completion) -> dict[str, Any]:
        """Every sampling field is set, or the server would fill it from the model's generation config."""
        variant = call.variant
        return {
            "model": variant.adapter.digest if variant.adapter else self.served_model,
            "prompt": call.prompt,
            "max_tokens": call.max_tokens,
            "seed": call.seed,
            "temperature": variant.temperature,
            "top_p": variant.top_p,
            "top_k": variant.top_k,
            "min_p": 0.0,
            "repetition_penalty": 1.0,
            "stop_token_ids": call.stop_ids,
            "stop": [call.stop_text] if call.stop_text else [],
            "skip_special_tokens": False,
            "structured_outputs": {"choice": call.labels} if call.labels else None,
            "return_token_ids": True,
        }


def _tokens(status: int, content: bytes) -> Tokens:
    if status != 200:
        complaint = f"the vLLM server answered {status}: {content[:300].decode(errors='replace')}"
        if status in (401, 403, 404):
            raise ReproError(
                f"{complaint}. Check that it serves this model and its adapters, and VLLM_API_KEY."
            )
        raise SampleError(complaint, retry=status == 429)
    try:
        answer = orjson.loads(content)
        details = answer["usage"].get("prompt_tokens_details") or {}
        return Tokens(list(answer["choices"][0]["token_ids"]), details.get("cached_tokens") or 0)
    except (ValueError, LookupError, TypeError) as error:
        raise SampleError("the server's reply holds no token ids") from error


def _session(address: str) -> aiohttp.ClientSession:
    headers = {"Content-Type": "application/json"}
    connector: aiohttp.BaseConnector
    if address.startswith("unix:"):
        connector, base = aiohttp.UnixConnector(address.removeprefix("unix:"), limit=0), "http://vllm"
    else:
        connector, base = aiohttp.TCPConnector(limit=0), address.rstrip("/").removesuffix("/v1")
        if key := os.environ.get("VLLM_API_KEY"):
            headers["Authorization"] = f"Bearer {key}"
    # One reply can take an hour on a busy server, so only connecting has a time limit.
    timeout = aiohttp.ClientTimeout(total=None, sock_connect=60)
    return aiohttp.ClientSession(f"{base}/", connector=connector, headers=headers, timeout=timeout)


@asynccontextmanager
async def connect(fleet: Fleet, variants: Sequence[Variant]) -> AsyncIterator[VllmBackend]:
    async with AsyncExitStack() as stack:
        sessions = {
            address: await stack.enter_async_context(_session(address)) for address in fleet.addresses
        }
        cards = [await _card(session, variants[0].source) for session in sessions.values()]
        yield VllmBackend(fleet, sessions, min(cards, key=lambda card: card["max_model_len"]))


async def _card(session: aiohttp.ClientSession, source: str) -> dict[str, Any]:
    async with session.get("v1/models") as response:
        cards: list[dict[str, Any]] = (await response.json())["data"]
    for card in cards:
        if source in (card["id"], card.get("root")) and card.get("max_model_len"):
            return card
    raise ReproError(
        f"The server doesn't list {source} as vLLM does. For another kind of server, use --endpoint."
    )
