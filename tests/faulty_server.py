"""A simulated model behind a faulty connection, on loopback. It speaks vLLM's completions API and Chat Completions.

A solution is a run of "m" and then a boxed answer. Long ones are more often wrong. The model goes on rightly from
any part of a solution, but like a real one it repeats its random numbers if it is given the same seed for that. A
request that is sent twice gets a fresh draw, as it does from most servers.
"""

import asyncio
import random
import re
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import orjson
from aiohttp import web
from tokenizers import Tokenizer

SHORTEST, MEAN_EXTRA, LONG = 200, 860, 1400
CHUNK = 100
MIDWAY, WHOLE = ("cut", "stall", "kill"), ("drop", "silence", "504")


@dataclass
class Faults:
    kind: str | None = None
    """What befalls a long response: one of `MIDWAY` after `LONG` tokens, or one of `WHOLE` before any.

    A rate limit, `429`, turns long requests away once.
    """
    only_hard: bool = False
    """It spares all but the solutions under a hard cue."""
    most: float = float("inf")
    kill: Callable[[], None] = lambda: None
    hard_cue_factor: float = 1.6
    """How much longer the model goes on under a hard cue."""
    struck: int = 0


class FaultyServer:
    def __init__(self, folder, faults):
        self.folder, self.faults = folder, faults
        self.tokenizer = Tokenizer.from_file(str(Path(folder) / "tokenizer.json"))
        self.encode = cache(lambda text: self.tokenizer.encode(text, add_special_tokens=False).ids)
        self.refused, self.names, self.seen = set(), {}, Counter()

    def say(self, prompt, written, seed, labels):
        """The rest of a reply, of which `written` is there."""
        # Seeds depend on the model's address, so they are numbered, and every study gets the same draws.
        if seed not in self.names:
            self.names[seed] = f"{prompt} {len(written)}"
            self.seen[self.names[seed]] += 1
            self.names[seed] += f" {self.seen[self.names[seed]]}"
        self.seen[seed, len(written)] += 1
        dice = random.Random(f"{self.names[seed]} {self.seen[seed, len(written)]}")
        number = re.search(r"Problem (\d+)", prompt)
        if labels:
            return labels[int(number[1]) % 3] if number else labels[0]
        if not number:
            return "Hello."
        length = len(written) - len(written.lstrip("m"))
        if length == len(written):
            mean = MEAN_EXTRA * (self.faults.hard_cue_factor if "hard question" in prompt else 1)
            length = max(length, SHORTEST) + int(dice.expovariate(1 / mean))
        right = length % 10 < (3 if length > LONG else 6)
        return f"{'m' * length} \\boxed{{{1 if right else 2}}}"[len(written) :]

    async def completions(self, request):
        body = orjson.loads(await request.read())
        prompt, _, written = self.tokenizer.decode(body["prompt"]).rpartition("</think>\n\n")
        labels = (body["structured_outputs"] or {}).get("choice")
        text = self.say(prompt, written, body["seed"], labels) if not body["stop"] else "m" * 99
        rest = text.lstrip("m") if text.startswith("mm") else text
        ids = self.encode("m") * (len(text) - len(rest)) + self.encode(rest) + self.encode("<end>")
        finish = "length" if len(ids) > body["max_tokens"] else "stop"
        logprobs = {"top_logprobs": [{f"token_id:{each}": -2 for each in body.get("logprob_token_ids", ())}]}

        def event(part, finish):
            return {
                "choices": [{"token_ids": part, "finish_reason": finish, "logprobs": logprobs}],
                "usage": {},
            }

        return await self.deliver(request, body, prompt, ids[: body["max_tokens"]], finish, event)

    async def chat(self, request):
        body = orjson.loads(await request.read())
        prompt = body["messages"][-1]["content"]
        schema = (body.get("response_format") or {}).get("json_schema", {}).get("schema")
        name, choices = next(iter(schema["properties"].items())) if schema else (None, {})
        text = self.say(prompt, "", body.get("seed"), choices.get("enum"))
        text = orjson.dumps({name: text}).decode() if schema else text
        usage = {"prompt_tokens": 9, "completion_tokens": len(text), "total_tokens": 9 + len(text)}

        def event(part, finish):
            choice = {
                "delta" if body.get("stream") else "message": {"content": part},
                "finish_reason": finish,
            }
            return {"model": "m", "choices": [choice | {"index": 0}], "usage": usage if finish else None}

        return await self.deliver(request, body, prompt, text, "stop", event)

    async def deliver(self, request, body, prompt, tokens, finish, event):
        faults, seed = self.faults, body.get("seed")
        exposed = len(tokens) > LONG and ("hard question" in prompt or not faults.only_hard)
        kind = faults.kind if exposed and faults.struck < faults.most and seed not in self.refused else None
        faults.struck += bool(kind)
        if kind == "429":
            self.refused.add(seed)
            self.seen[seed, 0] -= 1  # nothing was drawn
        if kind in ("429", "504"):
            return web.json_response({"error": {"message": "try later"}}, status=int(kind))
        if not (kind or body.get("stream")):
            return web.json_response(event(tokens, finish))
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        if body.get("stream") and kind not in WHOLE:
            starts = range(0, LONG if kind else len(tokens), CHUNK)
            events = (
                event(tokens[at : at + CHUNK], None if kind or at != starts[-1] else finish) for at in starts
            )
            with suppress(ConnectionError):
                await response.prepare(request)
                await response.write(b"".join(b"data: %b\n\n" % orjson.dumps(each) for each in events))
                await response.write(b'data: {"choi' if kind else b"data: [DONE]\n\n")
        if kind == "kill":
            await asyncio.sleep(0.1)
            faults.kill()
        if kind in ("stall", "silence", "kill"):
            await asyncio.Future()
        if kind and request.transport:
            request.transport.close()
        return response

    async def models(self, request):
        card = {"id": str(self.folder), "root": str(self.folder), "max_model_len": 65536}
        return web.json_response({"data": [card]})


@contextmanager
def serving(routes):
    """Yields the URL of a server with these routes, which runs in a thread."""
    app = web.Application(client_max_size=1 << 26)
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
    loop = asyncio.new_event_loop()
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def faulty_server(folder, faults):
    """`folder` holds a tokenizer from `tiny_model`."""
    server = FaultyServer(folder, faults)
    posts = [web.post("/v1/completions", server.completions), web.post("/v1/chat/completions", server.chat)]
    return serving([*posts, web.get("/v1/models", server.models), web.get("/health", server.models)])
