"""A Chat Completions endpoint that can be given the habits of real ones."""

import json
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from repro.engines.api.rehearsal.script import event_stream

CORE = {"model", "messages", "max_tokens", "temperature", "top_p", "seed"}


class Endpoint:
    """A model that would think for 2,000 tokens of four characters each.

    `refuses` gives the complaint about a body, if any. `alters` changes a reply, or gives a response in its place.
    """

    def __init__(
        self,
        takes=(),
        strict=False,
        thinks=True,
        shows="field",
        context=None,
        says="rather easy",
        streams=True,
        refuses=lambda body: None,
        alters=lambda body, reply: None,
    ):
        self.takes, self.strict, self.thinks, self.shows = set(takes), strict, thinks, shows
        self.context, self.says, self.streams, self.refuses, self.alters = (
            context,
            says,
            streams,
            refuses,
            alters,
        )
        self.bodies, self.keys, self.connections = [], set(), set()

    @property
    def samples(self):
        return [body for body in self.bodies if "question" in body["messages"][0]["content"]]

    async def complete(self, request):
        body = await request.json()
        self.bodies.append(body)
        self.connections.add(request.transport)
        self.keys.add(request.headers.get("Authorization"))
        if complaint := self.refuses(body) or (self.strict and body.keys() - CORE - self.takes and "Unknown"):
            return web.json_response({"error": {"message": complaint}}, status=400)
        if self.context and body.get("max_tokens", 0) > self.context:
            return web.json_response({"message": "This model's maximum context length is short"}, status=400)
        reply = self.reply(*self.generate(body))
        if (response := self.alters(body, reply)) is not None:
            return response
        if not (self.streams and body.get("stream")):
            return web.json_response(reply)
        response = event_stream(*chunks(reply, with_usage="stream_options" in body))
        response.body += b"data: [DONE]\n\n"
        return response

    def generate(self, body):
        taken = {name: value for name, value in body.items() if name in self.takes}
        off = taken.get("chat_template_kwargs") == {"enable_thinking": False}
        off |= taken.get("reasoning") == {"effort": "none"} or taken.get("enable_thinking") is False
        off |= taken.get("thinking") == {"type": "disabled"}
        budget = taken.get("thinking_token_budget") or taken.get("reasoning", {}).get("max_tokens")
        budget = budget or taken.get("thinking_budget_tokens") or 2000
        cap = body.get("max_tokens") or body.get("max_completion_tokens") or self.context
        thinking = min(budget, cap) if self.thinks and not off else 0
        answer = self.says
        if "response_format" in taken:
            schema = taken["response_format"]["json_schema"]["schema"]
            answer = json.dumps({"answer": schema["properties"]["answer"]["enum"][1]})
        return thinking, "" if thinking == cap else answer

    def reply(self, thinking, answer):
        thought, closed = "hmm " * thinking, bool(answer)
        output = thinking + len(answer) // 4
        usage = {"prompt_tokens": 9, "completion_tokens": output, "total_tokens": 9 + output}
        message = {"content": answer}
        parts = [{"type": "thinking", "thinking": [{"type": "text", "text": thought}]}]
        match thinking and self.shows:
            case "field":
                message["reasoning_content"] = thought
            case "parts":
                message["content"] = [*parts, {"type": "text", "text": answer}]
            case "count":
                usage["completion_tokens_details"] = {"reasoning_tokens": thinking}
            case "flat count":
                usage["reasoning_tokens"] = thinking
            case "total":
                usage["completion_tokens"] -= thinking
            case "count apart":
                usage |= {"completion_tokens": output - thinking, "reasoning_tokens": thinking}
            case "inline":
                message["content"] = f"<think>{thought}{'</think>' * closed}{answer}"
            case "other markers":
                message["content"] = f"[THINK]{thought}{'[/THINK]' * closed}{answer}"
            case "opened by the prompt":
                message["content"] = f"{thought}{'</think>' * closed}{answer}"
        choice = {"message": message, "finish_reason": "stop" if answer else "length"}
        return {"model": "/models/mine.gguf", "choices": [choice], "usage": usage}

    @asynccontextmanager
    async def serving(self):
        app = web.Application()
        app.router.add_post("/v1/chat/completions", self.complete)
        async with Server(app) as server:
            yield str(server.make_url("/v1"))


def chunks(reply, with_usage=True):
    [choice] = reply["choices"]
    yield {"model": "", "choices": []}
    for name, value in reversed(choice.get("message", {}).items()):
        for half in value[: len(value) // 2], value[len(value) // 2 :]:
            yield {"model": reply["model"], "choices": [{"delta": {name: half}}], "usage": None}
    yield {"model": reply["model"], "choices": [choice | {"message": None, "delta": {}}]}
    if with_usage:
        yield {"choices": [], "usage": reply["usage"]}
