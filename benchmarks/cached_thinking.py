"""How much of a cut reply's thinking is still in vLLM's cache when its answer is drawn.

    python -m benchmarks.cached_thinking MODEL [--budget 1024] [--samples 256]

The kit starts vLLM twice: as in a run, and without priority scheduling. Each server draws with a run's number of
samples in flight, and then with no more than its cache holds. On a CPU, make the cache small with REPRO_VLLM_ARGS.
"""

import argparse
import asyncio
import os

from repro.core.records import Message
from repro.engines.base import Completion, Request, TokenBackend, Tokens
from repro.engines.chat_format import chat_format
from repro.engines.forcing import ForcingEngine
from repro.engines.vllm import vllm_backend
from repro.protocol.models import THINKING_SAMPLING
from repro.protocol.variant import Variant
from repro.serving.fleet import open_fleet
from repro.serving.launcher import ServingOptions

ANSWER_TOKENS = 16
OTHER_TOKENS = 200
"""At most, for the prompt and the sentence that follows a cut."""


class Watched:
    """Notes how many tokens were cached at each group's last call, which draws its answer."""

    def __init__(self, backend: TokenBackend) -> None:
        self._backend = backend
        self.context, self.concurrency = backend.context, backend.concurrency
        self.served_model = backend.served_model
        self.cached: dict[str, int] = {}

    async def complete(self, call: Completion) -> Tokens:
        drawn = await self._backend.complete(call)
        self.cached[call.group] = drawn.cached
        return drawn


async def measure(backend: TokenBackend, variant: Variant, numbers: range, in_flight: int) -> str:
    watched, gate = Watched(backend), asyncio.Semaphore(in_flight)
    engine = ForcingEngine(watched, chat_format(variant))

    async def cached_thinking(number: int) -> int | None:
        question = Message("user", f"{number + 1000}: in how many ways is that a sum of distinct primes?")
        async with gate:
            reply = await engine.draw(Request(str(number), variant, (question,), None, number, str(number)))
        return max(0, watched.cached[str(number)] - reply.prompt_tokens) if reply.cut else None

    cut = [n for n in await asyncio.gather(*map(cached_thinking, numbers)) if n is not None]
    if not cut:
        return "no reply was cut, so give a lower --budget"
    return f"{sum(cut) / (len(cut) * variant.budget):.0%} of the thinking of {len(cut)} cut replies was still cached"


async def measure_server(policy: str, variant: Variant, samples: int) -> None:
    async with open_fleet([variant], ServingOptions()) as fleet, vllm_backend(fleet) as backend:
        fitting = max(1, (fleet.cache_tokens or 0) // (variant.max_tokens + OTHER_TOKENS))
        for start, in_flight in ((0, backend.concurrency), (samples, fitting)):
            result = await measure(backend, variant, range(start, start + samples), in_flight)
            print(f"{policy}, {in_flight} in flight: {result}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--budget", type=int, default=1024)
    parser.add_argument("--samples", type=int, default=256)
    given = parser.parse_args()
    variant = Variant(
        "model", "low", "vllm", given.model, given.budget, given.budget + ANSWER_TOKENS, *THINKING_SAMPLING
    )
    asyncio.run(measure_server("With priorities", variant, given.samples))
    os.environ["REPRO_VLLM_ARGS"] = f"{os.environ.get('REPRO_VLLM_ARGS', '')} --scheduling-policy fcfs"
    asyncio.run(measure_server("Without", variant, given.samples))


if __name__ == "__main__":
    main()
