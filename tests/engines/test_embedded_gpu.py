"""In bfloat16 a near tie can fall either way, so each token is checked against transformers' scores for it."""

import asyncio

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from repro.engines.chat_format import chat_format
from repro.engines.embedded.backend import EmbeddedBackend
from repro.engines.embedded.model import PackedModel
from repro.engines.forcing import ForcingEngine
from tests.engines.scripted import request, variant
from tests.engines.test_embedded import ARCHITECTURES, branching_calls, complete
from tests.tiny_model import save_tiny_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize(("architecture", "settings"), ARCHITECTURES)
def test_greedy_tokens_are_the_best_ones_up_to_rounding(tmp_path, architecture, settings):
    save_tiny_model(tmp_path, architecture, **settings)
    calls = branching_calls(variant(0, source=tmp_path, top_k=1))
    plain = AutoModelForCausalLM.from_pretrained(tmp_path)
    for call, drawn in zip(calls, complete(calls), strict=True):
        scores = plain(torch.tensor([call.prompt + drawn.ids])).logits[0, len(call.prompt) - 1 : -1]
        shortfall = scores.max(dim=1).values - scores[range(len(drawn.ids)), drawn.ids]
        assert shortfall.max() < 0.25 * scores.std()  # a token picked blindly falls short by about 2.8


@pytest.mark.parametrize(("architecture", "settings"), ARCHITECTURES)
@torch.inference_mode()
def test_packed_logits_are_as_near_to_float32_as_transformers_own(tmp_path, architecture, settings):
    save_tiny_model(tmp_path, architecture, **settings)
    prompts = [np.array(call.prompt) for call in branching_calls(None, count=24)]
    slots = np.split(np.arange(sum(map(len, prompts))), np.cumsum([len(each) for each in prompts[:-1]]))
    packed = PackedModel(variant(0, source=tmp_path)).logits(list(zip(prompts, slots, strict=True)))

    def plain(dtype):
        model = AutoModelForCausalLM.from_pretrained(tmp_path, dtype=dtype).cuda()
        return torch.stack([model(torch.tensor(each).cuda()[None]).logits[0, -1].float() for each in prompts])

    exact = plain(torch.float32)
    assert (packed - exact).norm() < 1.5 * (plain(torch.bfloat16) - exact).norm()


def test_thinking_is_cut_at_its_budget_and_a_rating_is_a_label(tmp_path):
    save_tiny_model(tmp_path)
    labels, budgets = ("very easy", "easy", "very hard"), (0, 3, 17)

    async def draw(engine, seed):
        nested = [request(budget, labels, seed, source=tmp_path) for budget in budgets[1:]]
        direct = engine.draw(request(0, labels, seed, source=tmp_path))
        return await asyncio.gather(direct, *engine.draw_nested(nested))

    async def run(engine):
        return await asyncio.gather(*(draw(engine, seed) for seed in range(30)))

    settings = variant(0, source=tmp_path)
    with EmbeddedBackend(settings) as backend:
        samples = asyncio.run(run(ForcingEngine(backend, chat_format(settings))))
    for budget, replies in zip(budgets, zip(*samples, strict=True), strict=True):
        assert {reply.thinking_tokens for reply in replies if reply.cut} == ({budget} if budget else set())
        assert max(reply.thinking_tokens for reply in replies) == budget
        assert {reply.response for reply in replies} <= set(labels)
        assert replies[0].served_model.endswith("(cuda, bfloat16)")


def test_a_closed_engine_leaves_its_memory_to_the_next_one_and_to_the_trainer(tmp_path):
    save_tiny_model(tmp_path, head_dim=128)  # which makes a cache of 2 GiB
    torch.cuda.empty_cache()
    before = torch.cuda.memory_reserved()
    complete(branching_calls(variant(0, source=tmp_path), count=2))
    assert torch.cuda.memory_reserved() - before < 1 << 28
