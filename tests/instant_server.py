"""A loopback server that speaks vLLM's API and answers at once. Replies depend only on the request's seed.

python -m tests.instant_server MODEL_FOLDER [SECONDS_A_REPLY]      prints its URL
"""

import asyncio
import random
import socket
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from pathlib import Path

import orjson
from aiohttp import web
from tokenizers import Tokenizer

AGREEMENT = 0.8
"""How often a rating is the middle label, and not one picked at random."""


def make_app(folder, delay=0.0):
    tokenizer = Tokenizer.from_file(str(Path(folder) / "tokenizer.json"))
    seeds = []

    @cache
    def encode(text):
        return tokenizer.encode(text, add_special_tokens=False).ids

    def say(dice, labels):
        if labels:
            return labels[len(labels) // 2] if dice.random() < AGREEMENT else dice.choice(labels)
        return f"So it is \\boxed{{{dice.randrange(1, 4)}}}"

    async def completions(request):
        body = orjson.loads(await request.read())
        dice, end = random.Random(body["seed"]), encode("<end>")
        seeds.append(body["seed"])
        if body["stop"]:
            ids = encode("m") * dice.randrange(40) + encode("</think>")
        else:
            ids = encode(say(dice, (body["structured_outputs"] or {}).get("choice"))) + end
        if delay:
            await asyncio.sleep(delay)
        finish, ids = "length" if len(ids) > body["max_tokens"] else "stop", ids[: body["max_tokens"]]
        if not body.get("stream"):
            return reply({"choices": [{"token_ids": ids}], "usage": {}})
        cuts = [0, *range(1, len(ids), body["stream_interval"]), None]  # vLLM sends the first token by itself
        choices = ({"token_ids": ids[a:b], "finish_reason": None if b else finish} for a, b in pairwise(cuts))
        events = b"".join(b"data: %b\n\n" % orjson.dumps({"choices": [each]}) for each in choices)
        return web.Response(body=events + b"data: [DONE]\n\n", content_type="text/event-stream")

    async def chat(request):
        body = orjson.loads(await request.read())
        text = say(random.Random(body.get("seed")), (body.get("structured_outputs") or {}).get("choice"))
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        kind = {"id": "1", "object": "chat.completion", "created": 0, "model": body["model"]}
        return reply(kind | {"choices": [choice], "usage": usage})

    async def models(request):
        return reply({"data": [{"id": str(folder), "root": str(folder), "max_model_len": 65536}]})

    async def seen(request):
        return reply(seeds)

    app = web.Application(client_max_size=1 << 26)
    app.add_routes([web.post("/v1/completions", completions), web.post("/v1/chat/completions", chat)])
    app.add_routes([web.get("/v1/models", models), web.get("/health", models), web.get("/seeds", seen)])
    return app


def reply(value):
    return web.Response(body=orjson.dumps(value), content_type="application/json")


@contextmanager
def instant_server(folder, delay=0.0):
    """Yields the URL of a server in a process of its own. `folder` holds a tokenizer from `tiny_model`."""
    command = [sys.executable, "-m", "tests.instant_server", str(folder), str(delay)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[1]
    ) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


if __name__ == "__main__":
    app = make_app(sys.argv[1], *map(float, sys.argv[2:]))
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    web.run_app(app, sock=listener, print=None, access_log=None, backlog=1024)
