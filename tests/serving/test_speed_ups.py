"""One real vLLM, started by the kit with an adapter and every speed-up: speculation, priorities and prefix caching.

On a CPU, speculation runs in Triton's interpreter, so every token here is dear.
"""

import asyncio
import copy
import dataclasses
from contextlib import AsyncExitStack

import numpy as np
import psutil
import pytest

from repro.backends.opening import EngineOptions, open_backend
from repro.core.records import Message
from repro.engines.base import Completion, Request
from repro.engines.chat_format import chat_format
from repro.engines.forcing import ForcingEngine
from repro.protocol.variant import Adapter
from repro.serving import speculation
from repro.serving.probe import activity
from tests.serving.rig import SETTINGS, alive, variant, wait_until
from tests.serving.stammering_model import chances, fit_of, raw_logits, save_adapter, save_stammering_model

PROMPT = [0, 70, 71, 72]
LEVEL = 0.001


class Server:
    def __init__(self, run, backend, tuned, processes):
        from transformers import AutoModelForCausalLM

        self.run, self.backend, self.tuned, self.processes = run, backend, tuned, processes
        self.settings = dataclasses.replace(tuned, adapter=None)
        self.reference = AutoModelForCausalLM.from_pretrained(tuned.source)

    def together(self, calls):
        async def gather():
            return await asyncio.gather(*calls)

        return self.run(gather())

    def counters(self):
        return self.run(activity(self.backend._fleet.addresses[0]))


@pytest.fixture(scope="module")
def server(vllm_venv, tmp_path_factory):
    settings = variant(save_stammering_model(tmp_path_factory.mktemp("stammering")))
    adapter = save_adapter(settings.source, tmp_path_factory.mktemp("adapter"))
    tuned = dataclasses.replace(settings, adapter=Adapter(str(adapter), "abc123"))
    others = set(psutil.Process().children(recursive=True))
    environment = {
        "VLLM_TARGET_DEVICE": "cpu",
        "VLLM_CPU_OMP_THREADS_BIND": "nobind",
        "TRITON_INTERPRET": "1",
        "REPRO_SPECULATION": "on",
        "REPRO_VLLM": str(vllm_venv / "bin" / "vllm"),
        "REPRO_VLLM_ARGS": "--kv-cache-memory-bytes 8M --dtype float32 --max-model-len 255",
    }
    with pytest.MonkeyPatch.context() as patch, asyncio.Runner() as runner:
        for name in SETTINGS:
            patch.delenv(name, raising=False)
        for name, value in environment.items():
            patch.setenv(name, value)
        patch.setattr(speculation, "STEP_TOKENS", 24)  # so that a batch of 16 meets every length of draft
        stack = AsyncExitStack()
        backend = runner.run(stack.enter_async_context(open_backend([settings, tuned], EngineOptions())))
        processes = set(psutil.Process().children(recursive=True)) - others
        try:
            yield Server(runner.run, backend, tuned, processes)
        finally:
            runner.run(stack.aclose())
    wait_until(lambda: not any(alive(process.pid) for process in processes))


@pytest.fixture(scope="module")
def drawn(server):
    """Replies in batches of several sizes, and how vLLM's counters moved."""
    before, replies = server.counters(), []
    for size in (14, 12, 8, 4, 2):
        seeds = range(len(replies), len(replies) + size)
        calls = [
            Completion(PROMPT, 12, server.settings, seed, "group", priority=-(seed % 2)) for seed in seeds
        ]
        replies += [tokens.ids for tokens in server.together(map(server.backend.complete, calls))]
    after = server.counters()
    return replies, after.drafted - before.drafted, after.accepted - before.accepted


def fit(server, replies, settings):
    wanted = np.vstack([chances(server.reference, PROMPT, reply, settings) for reply in replies])
    return fit_of(np.concatenate(replies), wanted)


def test_the_kit_reads_what_vllm_measured(server):
    fleet = server.backend._fleet
    assert fleet.speculates
    slots = (8 << 20) // (2 * 2 * 32 * 4)  # a key and a value in each of two heads
    assert fleet.cache_tokens == slots // 256 * 255  # vLLM counts whole contexts, each in whole blocks


def test_it_opens_no_port(server):
    assert len(server.processes) >= 3
    listening = [
        c.laddr.ip for one in server.processes for c in one.net_connections() if c.status == "LISTEN"
    ]
    assert set(listening) <= {"127.0.0.1", "::1"}


def test_an_adapter_is_applied_to_its_own_requests_alone(server):
    from peft import PeftModel

    before, letter = server.counters(), chat_format(server.settings).encode("a")[0]
    calls = [
        Completion(PROMPT, 1, one, 0, "group", label_starts=(letter,))
        for one in (server.settings, server.tuned)
    ]
    got = [tokens.label_mass for tokens in server.together(map(server.backend.complete, calls))]
    adapted = PeftModel.from_pretrained(copy.deepcopy(server.reference), server.tuned.adapter.path)
    wanted = [
        raw_logits(model, PROMPT, [])[0].softmax(-1)[letter].item() for model in (server.reference, adapted)
    ]
    assert got == pytest.approx(wanted, abs=1e-3)
    assert abs(wanted[0] - wanted[1]) > 0.01
    assert server.counters().tokens - before.tokens == 2 * (len(PROMPT) + 1)


def test_token_frequencies_are_the_models_own(server, drawn):
    replies, drafted, accepted = drawn
    assert accepted > 20
    assert drafted - accepted > 200
    assert fit(server, replies, server.settings) > LEVEL


@pytest.mark.parametrize("temperature", [0.4, 1.5])
def test_the_same_replies_fail_that_test_for_another_temperature(server, drawn, temperature):
    assert fit(server, drawn[0], dataclasses.replace(server.settings, temperature=temperature)) < LEVEL


def draw_until(server, enough, labels=None, **changes):
    """Four replies at a time, until a draft has been accepted in one and they are varied `enough`."""
    settings, messages = dataclasses.replace(server.settings, **changes), (Message("user", "Think."),)
    engine, before, replies = ForcingEngine(server.backend, chat_format(settings)), server.counters(), []
    while not (enough(replies) and server.counters().accepted > before.accepted):
        assert len(replies) < 40
        seeds = range(len(replies), len(replies) + 4)
        replies += server.together(
            engine.draw(Request(str(n), settings, messages, labels, n, "group")) for n in seeds
        )
    return replies, engine.chat.prompt(messages, settings.budget > 0)


def test_thinking_ends_at_its_marker_or_exactly_at_its_budget(server, drawn):
    replies, _ = draw_until(server, lambda some: len({one.cut for one in some}) == 2, budget=6, max_tokens=7)
    for reply in replies:
        assert reply.thinking_tokens == len(reply.thinking)  # a letter is a token
        assert reply.thinking_tokens == 6 if reply.cut else reply.thinking_tokens < 6
        assert reply.thinking_tokens + reply.answer_tokens == 7


def test_labels_stay_constrained_and_their_mass_arrives(server, drawn):
    """They begin as the model likes to, so drafts lead into them and then astray."""
    labels = ("aeaz", "eeaz", "aazz", "ezaa")
    replies, prompt = draw_until(
        server, lambda some: len({one.response for one in some}) > 1, labels, budget=0
    )
    assert {reply.response for reply in replies} <= set(labels)
    first = raw_logits(server.reference, prompt, [])[0].softmax(-1)
    wanted = first[chat_format(server.settings).encode("ae")].sum().item()
    assert [reply.label_mass for reply in replies[:4]] == pytest.approx([wanted] * 4, abs=1e-4)
