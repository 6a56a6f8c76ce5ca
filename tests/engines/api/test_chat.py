"""Chat Completions endpoints, which may take a setting, refuse it, or silently ignore it."""

import json
from contextlib import ExitStack, asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from repro.core.errors import ReproError
from repro.engines.base import SampleError
from tests.engines.api.drawing import LABELS, draw, requests, variants
from tests.engines.api.providers import KEYS, in_thread

CORE = {"model", "messages", "max_tokens", "temperature", "top_p", "seed"}


class Endpoint:
    """A model that would think for 2,000 tokens of four characters each."""

    def __init__(self, takes=(), strict=False, thinks=True, shows="field", context=None, says="rather easy"):
        self.takes, self.strict, self.thinks, self.shows = set(takes), strict, thinks, shows
        self.context, self.says = context, says
        self.bodies, self.keys = [], set()

    async def complete(self, request):
        body = await request.json()
        self.bodies.append(body)
        self.keys.add(request.headers.get("Authorization"))
        if self.strict and body.keys() - CORE - self.takes:
            return web.json_response({"error": {"message": "Unknown field"}}, status=400)
        if self.context and body.get("max_tokens", 0) > self.context:
            return web.json_response({"message": "This model's maximum context length is short"}, status=400)
        taken = {name: value for name, value in body.items() if name in self.takes}
        off = taken.get("chat_template_kwargs") == {"enable_thinking": False}
        off |= taken.get("reasoning") == {"effort": "none"}
        budget = taken.get("thinking_token_budget") or taken.get("reasoning", {}).get("max_tokens") or 2000
        cap = body.get("max_tokens", self.context)
        thinking = min(budget, cap) if self.thinks and not off else 0
        answer = self.says
        if "response_format" in taken:
            schema = taken["response_format"]["json_schema"]["schema"]
            answer = json.dumps({"answer": schema["properties"]["answer"]["enum"][1]})
        return web.json_response(self.reply(thinking, "" if thinking == cap else answer))

    def reply(self, thinking, answer):
        thought, closing = "hmm " * thinking, "</think>" if answer else ""
        usage = {"prompt_tokens": 9, "completion_tokens": thinking + len(answer) // 4}
        message = {"content": answer}
        if thinking and self.shows == "field":
            message["reasoning_content"] = thought
        elif thinking and self.shows == "count":
            usage["completion_tokens_details"] = {"reasoning_tokens": thinking}
        elif thinking:
            message["content"] = f"{'<think>' * (self.shows == 'inline')}{thought}{closing}{answer}"
        choice = {"message": message, "finish_reason": "stop" if answer else "length"}
        return {"model": "/models/mine.gguf", "choices": [choice], "usage": usage}

    @asynccontextmanager
    async def serving(self):
        app = web.Application()
        app.router.add_post("/v1/chat/completions", self.complete)
        async with Server(app) as server:
            yield str(server.make_url("/v1"))


@pytest.fixture
def run(journal):
    with ExitStack() as stack:

        def run(endpoint, budgets, labels=None):
            url = stack.enter_context(in_thread(endpoint.serving()))
            efforts = variants("mine", endpoints={"mine": url}, budgets=budgets)
            return draw([requests(variant, labels=labels)[0] for variant in efforts], journal)

        yield run


@pytest.mark.parametrize("shows", ["field", "count", "inline", "opened by the prompt"])
@pytest.mark.parametrize("takes", [("chat_template_kwargs", "thinking_token_budget"), ("reasoning",)])
def test_budgets_bind_in_whichever_way_the_endpoint_takes_them(run, takes, shows):
    replies = run(Endpoint(takes, shows=shows), [0, 100, 1024])
    assert [reply.thinking_tokens for reply in replies] == pytest.approx([0, 100, 1024], abs=1)
    assert {(reply.response, reply.served_model) for reply in replies} == {
        ("rather easy", "/models/mine.gguf")
    }


@pytest.mark.parametrize(
    ("endpoint", "budgets", "cause"),
    [
        (Endpoint(), [1024], "does not think within a budget"),
        (Endpoint(shows="opened by the prompt"), [1024], "does not think within a budget"),
        (Endpoint(thinks=False), [0, 1024], "does not think within a budget"),
        (Endpoint(["chat_template_kwargs"]), [0, 1024], "does not think within a budget"),
        (Endpoint(), [0], "can't turn thinking off"),
        (Endpoint(shows="opened by the prompt"), [0], "can't turn thinking off"),
        (Endpoint(thinks=False), [39_999], "would not think differently"),
        (Endpoint(), [39_000, 39_999], "would not think differently"),
    ],
)
def test_a_budget_is_never_silently_ignored(run, endpoint, budgets, cause):
    with pytest.raises(ReproError, match=cause):
        run(endpoint, budgets)
    assert not any("question" in body["messages"][0]["content"] for body in endpoint.bodies)


def test_a_model_may_think_without_limit(run):
    [reply] = run(Endpoint(), [39_999])
    assert reply.thinking_tokens == pytest.approx(2000, abs=1) and reply.thinking.startswith("hmm")


def test_a_strict_endpoint_is_sent_only_what_it_takes_and_the_user_is_told(run, capsys):
    [reply] = run(Endpoint(strict=True, thinks=False, says="Hard."), [0], LABELS)
    told = capsys.readouterr().err
    assert reply.response == "hard" and "refuses top_k" in told and "does not constrain labels" in told


def test_labels_are_constrained_where_they_can_be_and_never_guessed(run):
    assert run(Endpoint(["response_format"], thinks=False), [0], LABELS)[0].response == "easy"
    assert isinstance(run(Endpoint(thinks=False), [0], LABELS)[0], SampleError)


def test_a_short_context_lowers_the_cap(run):
    endpoint = Endpoint(thinks=False, context=4096)
    assert run(endpoint, [0])[0].response == "rather easy" and "max_tokens" not in endpoint.bodies[-1]


@pytest.mark.parametrize("own", [None, "for-the-endpoint"])
def test_a_providers_key_never_goes_to_an_endpoint(run, monkeypatch, own):
    monkeypatch.setenv("OPENAI_API_KEY", KEYS["openai"])
    monkeypatch.setenv("REPRO_ENDPOINT_KEY", own or "")
    endpoint = Endpoint(thinks=False)
    run(endpoint, [0])
    assert endpoint.keys == {own and f"Bearer {own}"}


def test_a_real_vllm_server_gives_a_constrained_label(vllm_server, journal, capsys):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    [plain] = variants(name, endpoints={name: f"{vllm_server}/v1"}, budgets=[0], max_tokens=32)
    [reply] = draw(requests(plain, labels=LABELS), journal)
    assert reply.response in LABELS and reply.thinking_tokens == 0 and reply.served_model == name
    assert not capsys.readouterr().err
