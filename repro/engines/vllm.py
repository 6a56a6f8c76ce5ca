"""vLLM servers, through the completions API on token ids, and which replica each request goes to."""

import math
from collections import Counter, OrderedDict
from collections.abc import AsyncIterator, Hashable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any

import aiohttp
import orjson

from repro.core.errors import ReproError
from repro.engines.base import Completion, SampleError, Tokens
from repro.serving.fleet import Fleet
from repro.serving.probe import connect

SAMPLES_PER_REPLICA = 128
REVIVALS = 3

REMEMBERED_GROUPS = 4096


class VllmBackend:
    def __init__(self, fleet: Fleet, sessions: dict[str, aiohttp.ClientSession]) -> None:
        self._fleet, self._sessions = fleet, sessions
        self._router: Router[str] = Router()
        self.context = min(served.context for served in fleet.served.values())
        self.served_model = f"{fleet.served[fleet.addresses[0]].name} (context {self.context})"
        self.concurrency = SAMPLES_PER_REPLICA * len(sessions)

    async def complete(self, call: Completion) -> Tokens:
        with self._router.route(call.group, self._fleet.addresses) as address:
            model = call.variant.adapter.digest if call.variant.adapter else self._fleet.served[address].name
            body = orjson.dumps(self.body(call) | {"model": model})
            for _ in range(REVIVALS):
                try:
                    async with self._sessions[address].post("v1/completions", data=body) as response:
                        status, content = response.status, await response.read()
                except aiohttp.ClientError as error:
                    status, content = 503, str(error).encode()
                if status < 500:
                    return _tokens(call, status, content)
                await self._fleet.revive(address)
        raise SampleError(f"the server failed {REVIVALS} times: {content[:200].decode(errors='replace')}")

    def body(self, call: Completion) -> dict[str, Any]:
        """Every sampling field is set, or the server would fill it from the model's generation config."""
        variant = call.variant
        weighing = {"logprobs": 1, "logprob_token_ids": call.label_starts, "return_tokens_as_token_ids": True}
        return (weighing if call.label_starts else {}) | {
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
            "priority": call.priority,
        }


def _tokens(call: Completion, status: int, content: bytes) -> Tokens:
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
        choice = answer["choices"][0]
        mass = None
        if call.label_starts:
            logprobs = choice["logprobs"]["top_logprobs"][0]
            mass = sum(math.exp(logprobs[f"token_id:{token}"]) for token in call.label_starts)
        return Tokens(list(choice["token_ids"]), details.get("cached_tokens") or 0, mass)
    except (ValueError, LookupError, TypeError) as error:
        raise SampleError("the server's reply holds no token ids") from error


@asynccontextmanager
async def vllm_backend(fleet: Fleet) -> AsyncIterator[VllmBackend]:
    async with AsyncExitStack() as stack:
        sessions = {address: await stack.enter_async_context(connect(address)) for address in fleet.addresses}
        yield VllmBackend(fleet, sessions)


class Router[Replica: Hashable]:
    """A new group goes to the least busy replica and stays there, where its statement is cached."""

    def __init__(self) -> None:
        self._homes: OrderedDict[str, Replica] = OrderedDict()
        self._busy: Counter[Replica] = Counter()

    @contextmanager
    def route(self, group: str, replicas: Sequence[Replica]) -> Iterator[Replica]:
        if self._homes.get(group) not in replicas:
            self._homes[group] = min(replicas, key=self._busy.__getitem__)
            if len(self._homes) > REMEMBERED_GROUPS:
                self._homes.popitem(last=False)
        home = self._homes[group]
        self._busy[home] += 1
        try:
            yield home
        finally:
            self._busy[home] -= 1
