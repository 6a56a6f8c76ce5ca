import asyncio
import dataclasses
from collections import Counter
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from scipy.stats import chisquare
from transformers import AutoModelForCausalLM, PreTrainedModel

from repro.core.errors import ReproError
from repro.engines.base import Completion
from repro.engines.embedded import model, widening
from repro.engines.embedded.backend import EmbeddedBackend
from tests.engines.scripted import variant
from tests.tiny_model import save_tiny_model, tiny_tokenizer

ARCHITECTURES = [("llama", {}), ("qwen3", {}), ("mistral", {"sliding_window": 16})]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    """Tokens can be compared exactly only in float32."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


def complete(calls, together=True):
    async def run(backend):
        if together:
            return await asyncio.gather(*map(backend.complete, calls))
        return [await backend.complete(call) for call in calls]

    with EmbeddedBackend(calls[0].variant) as backend:
        return asyncio.run(run(backend))


def branching_calls(settings, count=12):
    """Prompts that share a long start, or part of it, or nothing."""
    dice = np.random.default_rng(0)
    stem = dice.integers(2, 250, 600).tolist()
    prompts = [
        stem[: dice.choice([0, 40, 600])] + dice.integers(2, 250, 1 + n).tolist() for n in range(count)
    ]
    return [Completion(prompt, 10 + n, settings, n, "group") for n, prompt in enumerate(prompts)]


@pytest.mark.parametrize(("architecture", "settings"), ARCHITECTURES)
def test_packed_batches_give_the_tokens_of_transformers_own_generate(tmp_path, architecture, settings):
    save_tiny_model(tmp_path, architecture, **settings)
    calls = branching_calls(variant(0, source=tmp_path, top_k=1), count=6)
    plain = AutoModelForCausalLM.from_pretrained(tmp_path)
    for call, drawn in zip(calls, complete(calls), strict=True):
        prompt = torch.tensor([call.prompt])
        wanted = plain.generate(prompt, max_new_tokens=call.max_tokens, do_sample=False, eos_token_id=None)
        assert drawn.ids == wanted[0, len(call.prompt) :].tolist()


def test_a_seeded_sample_is_the_same_alone_in_a_batch_and_in_a_cache_that_overflows(folder, monkeypatch):
    calls = branching_calls(variant(0, source=folder))
    alone = [drawn.ids for drawn in complete(calls, together=False)]
    assert [drawn.ids for drawn in complete(calls)] == alone
    monkeypatch.setattr(model, "MOST_SLOTS", 650)
    assert [drawn.ids for drawn in complete(calls)] == alone


def test_a_statement_is_computed_once(folder):
    statement = list(range(2, 250)) * 3
    calls = [Completion([*statement, 5 + n], 3, variant(0, source=folder), n, "group") for n in range(8)]
    assert [drawn.cached for drawn in complete(calls)] == [0] + [len(statement)] * 7


def test_tokens_are_drawn_as_temperature_top_k_and_top_p_say(folder):
    prompt, settings = [0, 30, 31], variant(0, source=folder, temperature=0.7, top_k=10, top_p=0.8)
    counts = Counter(
        d.ids[0] for d in complete([Completion(prompt, 1, settings, n, "g") for n in range(1000)])
    )
    plain = AutoModelForCausalLM.from_pretrained(folder)
    wanted = plain.generate(
        torch.tensor([prompt]), max_new_tokens=1, do_sample=True, temperature=0.7, top_k=10, top_p=0.8,
        output_scores=True, return_dict_in_generate=True,
    ).scores[0][0].double().softmax(0)  # fmt: skip
    assert set(counts) == set(wanted.nonzero().flatten().tolist())
    assert chisquare(list(counts.values()), [1000 * wanted[token].item() for token in counts]).pvalue > 0.01


def test_temperature_0_is_greedy_and_top_k_0_sets_no_limit(folder):
    def drawn(**settings):
        calls = [Completion([0, 30], 1, variant(0, source=folder, **settings), n, "g") for n in range(100)]
        return {each.ids[0] for each in complete(calls)}

    assert drawn(temperature=0) == drawn(top_k=1)
    assert len(drawn(temperature=2, top_p=1, top_k=0)) > 40


def test_label_mass_is_transformers_own_probability_before_any_sampling_setting(folder):
    call = Completion([0, 30, 31], 1, variant(0, source=folder), 0, "g", label_starts=(40, 41, 99))
    wanted = (
        AutoModelForCausalLM.from_pretrained(folder)(torch.tensor([call.prompt])).logits[0, -1].softmax(0)
    )
    weighed, plain = complete([call, dataclasses.replace(call, label_starts=())])
    assert (weighed.label_mass, plain.label_mass) == (
        pytest.approx(wanted[[40, 41, 99]].sum().item(), 1e-4),
        None,
    )


@pytest.mark.parametrize(
    ("architecture", "settings"), [("qwen2", {}), ("llama", {"tie_word_embeddings": True})]
)
def test_weights_kept_in_16_bits_give_float32s_logits(tmp_path, monkeypatch, architecture, settings):
    save_tiny_model(tmp_path / "wide", architecture, **settings)
    AutoModelForCausalLM.from_pretrained(tmp_path / "wide", dtype=torch.bfloat16).save_pretrained(tmp_path)
    monkeypatch.setattr(model, "WIDENED_FROM", 0)
    monkeypatch.setattr(widening, "BLOCK", 700)
    packed, tokens = model.PackedModel(variant(0, source=tmp_path)), np.arange(20, 60)
    assert packed._model.lm_head.narrow.dtype == torch.bfloat16
    wanted = AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)(torch.tensor(tokens)[None])
    torch.testing.assert_close(packed.logits([(tokens, tokens)])[0], wanted.logits[0, -1], atol=1e-4, rtol=0)


def test_closing_ends_a_step_at_its_next_layer(folder):
    packed, tokens = model.PackedModel(variant(0, source=folder)), np.arange(20, 60)
    packed._model.model.layers[0].register_forward_hook(lambda *_: packed.interrupt())
    with pytest.raises(InterruptedError):
        packed.logits([(tokens, tokens)])


def test_labels_come_whole_and_in_several_tokenizations(folder):
    labels, tokenizer = ("very easy", "easy", "very hard"), tiny_tokenizer()
    settings = variant(0, source=folder, temperature=5.0)
    drawn = complete([Completion([0, 30], 10, settings, seed, "g", labels=labels) for seed in range(80)])
    assert {tokenizer.decode(each.ids) for each in drawn} == set(labels)
    assert len({tuple(each.ids) for each in drawn if tokenizer.decode(each.ids) == "easy"}) > 1


def test_an_architecture_that_packing_would_get_wrong_is_refused(tmp_path):
    save_tiny_model(tmp_path, "gemma2", attn_logit_softcapping=0.05, attn_implementation="eager")
    with pytest.raises(ReproError, match="can't run the architecture"):
        EmbeddedBackend(variant(0, source=tmp_path))


def test_weights_that_do_not_fit_are_refused_with_the_cause(folder, monkeypatch):
    monkeypatch.setattr(PreTrainedModel, "to", Mock(side_effect=torch.OutOfMemoryError))
    with pytest.raises(ReproError, match="don't fit in the GPU's free memory"):
        EmbeddedBackend(variant(0, source=folder))
