"""Budget forcing against a real vLLM server."""

import asyncio
import dataclasses

import pytest

from repro.backends.opening import EngineOptions, open_backend
from repro.core.errors import ReproError
from repro.engines.base import SampleError
from repro.engines.chat_format import ChatFormat, chat_format
from repro.engines.forcing import ForcingEngine
from repro.engines.preflight import preflight
from repro.protocol.models import known_models
from repro.protocol.prompts import labels_for, wording
from repro.protocol.targets import Ask
from tests.engines.scripted import request

SMOLLM = known_models()["smollm2-135m"]
QUESTION = "Describe, at length, how to count the primes below 100."


def asking(budget, max_tokens=24, text=QUESTION, **more):
    served = {"source": SMOLLM.source, "revision": SMOLLM.revision, "engine": "vllm"}
    return request(budget, max_tokens=max_tokens, text=text, **served | more)


@pytest.fixture
def on_server(vllm_server):
    """Runs `work(engine, bodies)`; `change` edits each request's body on its way out."""

    def run(work, change=lambda body: body, chat=None):
        async def main():
            variant, bodies = asking(0).variant, []
            async with open_backend([variant], EngineOptions(servers=(vllm_server,))) as backend:
                make = backend.body
                backend.body = lambda call: bodies.append(change(make(call))) or bodies[-1]
                return await work(ForcingEngine(backend, chat or chat_format(variant)), bodies)

        return asyncio.run(main())

    return run


def test_the_cut_lands_on_the_budget_and_the_answer_continues_from_its_ids(on_server):
    async def work(engine, bodies):
        reply = await engine.draw(asking(10))
        sentence = engine.chat.encode(wording().cut)
        assert (reply.cut, reply.thinking_tokens, reply.answer_tokens, reply.finish) == (
            True,
            10,
            14,
            "length",
        )
        assert bodies[-1]["prompt"][reply.prompt_tokens + 10 :] == sentence
        assert engine.chat.decode(bodies[-1]["prompt"]).endswith(f"<think>\n{reply.thinking}{wording().cut}")

    on_server(work)


def test_nothing_is_inserted_when_the_model_closes_its_thinking(on_server):
    """SmolLM2 has no markers, so two spare tokens are renamed, and the server is biased to the closing one."""
    from tokenizers import Tokenizer
    from transformers import PreTrainedTokenizerFast

    plain = chat_format(asking(0).variant)
    renamed = plain.tokenizer.backend_tokenizer.to_str()
    renamed = renamed.replace('"<repo_name>"', '"<think>"').replace('"<reponame>"', '"</think>"')
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(renamed))
    tokenizer.chat_template = plain.tokenizer.chat_template

    async def work(engine, bodies):
        reply = await engine.draw(asking(10))
        assert (reply.cut, reply.thinking_tokens) == (False, 0)
        assert bodies[-1]["prompt"] == [*bodies[0]["prompt"], 4]
        assert reply.answer_tokens > 0

    def bias(body):
        return body | {"logit_bias": {"4": 100}} if body["stop"] else body

    on_server(work, bias, ChatFormat(tokenizer, plain.end_ids))


def test_every_rating_is_one_of_its_labels(on_server):
    async def work(engine, bodies):
        for ask in (Ask("difficulty", "word"), Ask("confidence", "word"), Ask("difficulty", "numeric")):
            asked = [
                asking(budget, labels=labels_for(ask), seed=seed) for budget in (0, 3) for seed in range(3)
            ]
            replies = await asyncio.gather(*map(engine.draw, asked))
            assert {reply.response for reply in replies} <= set(labels_for(ask))

    on_server(work)


def test_the_cap_fits_the_context_and_a_longer_prompt_is_not_sent(on_server):
    async def work(engine, bodies):
        engine.backend.context = len(engine.chat.prompt(asking(0).messages, False)) + 5
        assert (await engine.draw(asking(0, max_tokens=40_000))).answer_tokens == 5
        with pytest.raises(SampleError, match="context holds"):
            await engine.draw(asking(0, text=QUESTION * 2))
        assert len(bodies) == 1

    on_server(work)


def test_a_second_sample_finds_its_statement_cached(on_server):
    async def work(engine, bodies):
        first = asking(0, max_tokens=1, text=QUESTION * 12)
        await engine.draw(first)
        assert (await engine.draw(dataclasses.replace(first, seed=8))).cached_tokens >= 128

    on_server(work)


def test_preflight_passes_and_catches_a_constraint_that_the_server_ignores(on_server):
    async def work(engine, bodies):
        await preflight(engine, asking(8).variant)

    on_server(work)
    with pytest.raises(ReproError, match="ignores structured outputs"):
        on_server(work, lambda body: body | {"structured_outputs": None, "guided_choice": ["purple otter"]})


def test_a_prompt_longer_than_one_step_keeps_its_seed(on_server):
    async def work(engine, bodies):
        assert (await engine.draw(asking(0, max_tokens=1, text=QUESTION * 150))).prompt_tokens > 2048
        assert [type(body["seed"]) for body in bodies] == [int]

    on_server(work)
