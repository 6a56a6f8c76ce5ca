"""vLLM servers, through the completions API on token ids, and which replica each request goes to.

Replies are streamed. One that breaks off is continued from its tokens, which leaves its distribution as it was.
To start it afresh would favour short replies, so that is left to the dispatcher, which counts it.
"""

import asyncio
import dataclasses
import random
from collections import Counter, OrderedDict
from collections.abc import AsyncIterator, Hashable, Iterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager
from typing import Any

import aiohttp
import orjson

from repro.core.console import say, waiting_for
from repro.core.errors import ReproError
from repro.core.redaction import excerpt
from repro.engines.base import Completion, SampleError, Tokens
from repro.engines.drafts import Draft, draft_of
from repro.engines.silence import SilenceWatch
from repro.engines.vllm_stream import Break, Chunk, Refusal, chunks
from repro.serving.fleet import Fleet
from repro.serving.probe import connect, healthy
from repro.serving.servers import HUNG_SECONDS

SAMPLES_PER_REPLICA = 128
STREAM_INTERVAL = 16
"""Tokens in a chunk. Fewer would cost both ends CPU time, and more would be lost in a break."""
LONGEST_PIECE, SHORTEST_PIECE = 1024, 128
"""Tokens asked for at once, after a reply was lost whole."""
REFUSALS = 12
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1.0, 30.0

REMEMBERED_GROUPS = 4096


class VllmBackend:
    def __init__(self, fleet: Fleet, sessions: dict[str, aiohttp.ClientSession]) -> None:
        self._fleet, self._sessions = fleet, sessions
        self._router: Router[str] = Router()
        self._piece: int | None = None
        # The kit restarts a server of its own that hangs, which is better than giving its requests up.
        self.watches = {
            each: SilenceWatch(each, 2 * HUNG_SECONDS if fleet.managed else None) for each in sessions
        }
        self.context = min(served.context for served in fleet.served.values())
        self.served_model = f"{fleet.served[fleet.addresses[0]].name} (context {self.context})"
        self.concurrency = SAMPLES_PER_REPLICA * len(sessions)

    async def complete(self, call: Completion) -> Tokens:
        draft, refusals = draft_of(call), 0
        with self._router.route(call.group, self._fleet.addresses) as address:
            watch = self.watches[address]
            while not draft.finished and len(draft.ids) < call.max_tokens:
                heard = watch.heard
                try:
                    await self._extend(address, call, draft)
                except Refusal as refusal:
                    await self._wait_out(address, refusals)
                    # While other requests get tokens, a rate limit is only a queue.
                    refusals = refusals + 1 if watch.heard == heard else 0
                    if refusals >= REFUSALS:
                        raise SampleError(str(refusal), begun=bool(draft.ids)) from None
        return Tokens(draft.ids[: call.max_tokens], draft.cached, draft.label_mass)

    async def _extend(self, address: str, call: Completion, draft: Draft) -> None:
        """Adds tokens to the draft or finishes it. Otherwise it raises."""
        had, piece = len(draft.ids), self._next_piece(call, draft)
        draft.unseen = not self._fleet.managed
        try:
            await self._receive(address, piece, draft)
        except Refusal, ReproError:
            draft.unseen = False
            raise
        except SampleError as error:
            error.begun = bool(draft.ids)
            raise
        except Break as broken:
            if draft.finished:
                return
            fruitless = len(draft.ids) == had
            if fruitless and self._fleet.managed and not await healthy(address):
                raise Refusal(str(broken)) from None  # it died with this request in its queue
            draft.unseen |= fruitless
            draft.broke = True
            with waiting_for(f"{address} to answer again"):
                await self._fleet.revive(address)
            if draft.unseen:
                self._shorten(address, piece)
                raise SampleError(str(broken), begun=True) from None

    def _next_piece(self, call: Completion, draft: Draft) -> Completion:
        left = call.max_tokens - len(draft.ids)
        limit = min(left, self._piece) if self._piece and not call.labels else left
        if not draft.ids:
            return call if limit == left else dataclasses.replace(call, max_tokens=limit)
        # With the same seed, it would use the random numbers of its first tokens a second time.
        seed = random.Random(f"{call.seed} {len(draft.ids)}").getrandbits(31)
        return dataclasses.replace(
            call, prompt=call.prompt + draft.ids, max_tokens=limit, seed=seed, priority=call.priority - 1
        )

    async def _receive(self, address: str, piece: Completion, draft: Draft) -> None:
        """Returns once the piece is whole. Raises Refusal or Break, or what `chunks` raises."""
        watch, had, whole = self.watches[address], len(draft.ids), False
        model = piece.variant.adapter.digest if piece.variant.adapter else self._fleet.served[address].name
        # Each break loses the tokens that were held back, and on a slow server their wait passes for silence.
        interval = 1 if draft.broke else STREAM_INTERVAL
        body = orjson.dumps(self.body(piece) | {"model": model, "stream_interval": interval})
        try:
            async with (
                watch.request(piece.priority) as request,
                self._sessions[address].post("v1/completions", data=body) as response,
                aclosing(chunks(response, piece.label_starts)) as arriving,
            ):
                async for chunk in arriving:
                    if not had:
                        draft.cached = chunk.cached or draft.cached
                    if chunk.ids:
                        watch.got_tokens(request)
                    if chunk.ids or chunk.finish:
                        whole = _take(chunk, piece, draft, had)
                    if draft.finished and not whole:
                        return
        except asyncio.CancelledError:
            draft.unseen &= not watch.is_queued(request)
            raise
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise Refusal(f"{address} took no connection: {excerpt(str(error))}") from None
        except TimeoutError:
            raise Break(f"{address} fell silent") from None
        except (aiohttp.ClientError, OSError) as error:
            raise Break(f"the connection to {address} broke ({type(error).__name__})") from None
        if not whole:
            raise Break(f"{address} ended a reply before it was finished")

    async def _wait_out(self, address: str, refusals: int) -> None:
        with waiting_for(f"{address} to take requests again"):
            await self._fleet.revive(address)
            pause = min(FIRST_PAUSE_SECONDS * 2**refusals, LONGEST_PAUSE_SECONDS)
            await asyncio.sleep(pause * random.uniform(1, 1.25))

    def _shorten(self, address: str, lost: Completion) -> None:
        """A proxy that holds replies back drops the long ones. Short pieces get through it."""
        length = max(SHORTEST_PIECE, min(LONGEST_PIECE, lost.max_tokens // 2))
        if not self._fleet.managed and length < min(lost.max_tokens, self._piece or lost.max_tokens):
            self._piece = length
            say(f"A reply from {address} was lost whole. Replies now come in pieces of {length:,} tokens.")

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
            "stream": True,
            "stream_options": {"include_usage": True},
            "include_stop_str_in_output": True,  # or the text would lag behind the tokens
        }


def _take(chunk: Chunk, piece: Completion, draft: Draft, had: int) -> bool:
    """Adds a chunk to a draft that `had` so many tokens before this piece. Returns whether the piece is whole."""
    draft.ids += chunk.ids
    if chunk.label_mass is not None:
        draft.label_mass = chunk.label_mass
    if whole := chunk.finish in ("stop", "length"):
        at_limit = chunk.finish == "length" and len(draft.ids) - had == piece.max_tokens
        draft.finished = bool(piece.labels) or not at_limit
    if chunk.ids and chunk.ids[-1] in piece.stop_ids:
        draft.finished = True
    if piece.stop_text:
        # The server can't see a stop text that began in an earlier piece.
        text = draft.tail + chunk.text
        draft.finished |= piece.stop_text in text
        draft.tail = text[-len(piece.stop_text) :]
    # A constraint can't be taken up in the middle of a label.
    draft.unseen = not draft.finished and (bool(piece.labels) or (draft.unseen and not chunk.ids))
    return whole


@asynccontextmanager
async def vllm_backend(fleet: Fleet) -> AsyncIterator[VllmBackend]:
    async with AsyncExitStack() as stack:
        sessions = {address: await stack.enter_async_context(connect(address)) for address in fleet.addresses}
        backend = VllmBackend(fleet, sessions)
        for watch in backend.watches.values():
            stack.enter_context(waiting_for(watch))
            stack.callback(asyncio.create_task(watch.run()).cancel)
        yield backend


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
