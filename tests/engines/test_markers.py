"""Thinking markers on the publishers' own chat templates, which TRL ships."""

import asyncio
import dataclasses
import re
from datetime import datetime
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

from repro.core.errors import ReproError
from repro.core.markers import known_markers, markers_of
from repro.core.records import Message
from repro.engines.base import Tokens
from repro.engines.chat_format import ChatFormat
from repro.engines.forcing import ForcingEngine
from repro.engines.preflight import preflight
from repro.grading.thinking import visible_answer
from tests.engines.scripted import Scripted, request, variant
from tests.tiny_model import tiny_tokenizer

TEMPLATES = {
    file.stem: file.read_text(encoding="utf-8")
    for file in Path(find_spec("trl").origin).with_name("chat_templates").glob("*.jinja")
    if not file.stem.endswith("_training")
}
# Seed-OSS's template is not among them, so this one has only its switch.
TEMPLATES["seed"] = (
    "{{ messages[0].content }}<seed:bos>assistant\n{{ '' }}"
    "{% if thinking_budget == 0 %}<seed:think>No budget.</seed:think>{% endif %}"
)
CONTROLS = ["<|channel|>", "<|message|>", "<|start|>", "<|end|>", "<|return|>", "<|channel>", "<channel|>"]
CONTROLS += ["[THINK]", "[/THINK]", "<|content_thinking|>"]
WORDS = "Considering the limited time by the user, I have to give the solution based on the thinking directly now."
PAPER = "\n</think>.\n\n"
FINAL = "<|start|>assistant<|channel|>final<|message|>"
MISTRAL = "[/MODEL_SETTINGS][INST]Q[/INST]"
ASKED = (Message("user", "Q"),)


@cache
def tokenizer_with(marker_tokens):
    tokenizer = tiny_tokenizer(marker_tokens=marker_tokens)
    tokenizer.add_tokens(CONTROLS, special_tokens=True)
    return tokenizer


def chat_of(name, markers=None):
    tokenizer = tokenizer_with(not re.search("phi|gptoss|gemma|mistral|seed|inkling", name))
    tokenizer.chat_template = TEMPLATES[name]
    return ChatFormat(tokenizer, [1], markers)


def drawn(name, budget, thinking="", answer="42<end>", **more):
    """The reply, and the prompt from which its answer was drawn."""
    chat = chat_of(name)
    engine = ForcingEngine(Scripted(chat, thinking, answer, 10_000), chat)
    reply = asyncio.run(engine.draw(dataclasses.replace(request(budget), **more)))
    return reply, chat.decode(engine.backend.calls[-1].prompt)


@pytest.mark.parametrize(
    ("name", "thinking", "cut", "off"),
    [
        ("qwen3", "assistant\n<think>\n", PAPER, "assistant\n<think>\n\n</think>\n\n"),
        ("deepseek_r1_distill", "<｜Assistant｜><think>\n", PAPER, "<｜Assistant｜><think>\n\n</think>\n\n"),
        ("deepseekv3_v5", "<｜Assistant｜><think>", PAPER, "Q<｜Assistant｜></think>"),
        ("deepseekv4_1_flash_1017", "<｜Assistant｜><think>", PAPER, "Q<｜Assistant｜></think>"),
        ("phi4_mini_reasoning", "<|assistant|><think>\n", PAPER, "<|assistant|><think>\n\n</think>\n\n"),
        ("gptoss", "<|start|>assistant<|channel|>analysis<|message|>", "<|end|>" + FINAL, "<|message|><|end|>" + FINAL),
        ("gemma4_v5", "model\n<|channel>thought\n", "<channel|>", "<|turn>model\n"),
        ("gemma4_v10", "model\n<|channel>thought\n", "<channel|>", "model\n<|channel>thought\n<channel|>"),
        ("mistral_medium_3_5", '"high"}' + MISTRAL + "[THINK]", "[/THINK]", '"none"}' + MISTRAL),
        ("mistral_large_4", "[/INST][THINK]", "[/THINK]", "[/INST][THINK][/THINK]"),
        ("seed", "assistant\n<seed:think>", "</seed:think>", "assistant\n<seed:think>No budget.</seed:think>"),
    ],
)  # fmt: skip
def test_each_family_is_cut_and_switched_off_with_its_own_markers(name, thinking, cut, off):
    reply, prompt = drawn(name, 6, "0123456789")
    assert prompt.endswith(f"{thinking}012345{WORDS}{cut}")
    assert (reply.thinking, reply.thinking_tokens, reply.cut, reply.answer_tokens) == ("012345", 6, True, 2)
    assert visible_answer(prompt[prompt.rindex(thinking) :] + "42").strip() == "42"
    assert drawn(name, 0)[1].endswith(off)


@pytest.mark.parametrize(
    ("name", "written", "end"),
    [
        ("gptoss", "0123<|end|>", "<|return|>"),
        ("gemma4_v10", "0123\n<channel|>", "<end>"),
        ("mistral_large_4", "0123[/THINK]", "<end>"),
    ],
)
def test_a_whole_turn_is_what_the_template_itself_writes_for_it(name, written, end):
    reply, prompt = drawn(name, 50, written, "42" + end)
    assert (reply.thinking.strip(), reply.response, reply.answer_tokens) == ("0123", "42", 2)
    assert (reply.thinking_tokens, reply.cut, reply.finish) == (len(reply.thinking), False, "stop")
    turn = {"role": "assistant", "content": "42", "thinking": "0123", "reasoning_content": "0123"}
    whole = chat_of(name).tokenizer.apply_chat_template(
        [ASKED[0]._asdict(), turn], tokenize=False, enable_thinking=True
    )
    assert whole[whole.rindex("Q") :].startswith(prompt[prompt.rindex("Q") :] + "42")


@pytest.mark.parametrize("thinking", ["0123<|end|>", "0123456789"])
def test_a_solution_is_continued_from_where_it_stood(thinking):
    reply, prompt = drawn("gptoss", 6, thinking)
    assert drawn("gptoss", 6, start=reply)[1] == prompt + "42"


def test_phi_s_end_of_turn_is_no_part_of_its_answer():
    reply, _ = drawn("phi4_mini_reasoning", 50, "01</think>", "42<|end|>")
    assert (reply.thinking_tokens, reply.response, reply.answer_tokens) == (2, "42", 2)


def test_samples_change_their_identity_just_where_the_usual_markers_would_differ():
    def sent(chat, budget):
        return chat.prompt(ASKED, budget > 0), chat.end_ids, budget and chat.markers.closer

    found = set()
    for name, template in TEMPLATES.items():
        if (markers := markers_of(template)).name != "think":
            found.add(markers.name)
            for budget in (0, 8):
                differs = sent(chat_of(name), budget) != sent(chat_of(name, "think"), budget)
                assert differs == bool(markers.identity(budget)), (name, budget)
    assert found == known_markers().keys() - {"think"}
    for name in (
        "qwen3",
        "smollm2",
        "smollm3",
        "llama3_1",
        "deepseek_r1_distill",
        "deepseekv3_v4",
        "phi4_mini",
    ):
        assert markers_of(TEMPLATES[name]).identity(8) is None


def test_no_prompt_depends_on_the_day(monkeypatch):
    def on(name, *day):
        clock = type("Clock", (), {"now": staticmethod(lambda: datetime(*day))})
        monkeypatch.setattr("transformers.utils.chat_template_utils.datetime", clock)
        return chat_of(name).render(ASKED, True)

    dated = [name for name, template in TEMPLATES.items() if "strftime_now" in template]
    assert {"smollm3", "gptoss"} <= set(dated)
    assert [name for name in dated if on(name, 2031, 3, 4) != on(name, 2032, 5, 6)] == []
    assert "01 September 2025" in on("smollm3", 2031, 3, 4)


def test_unknown_markers_are_refused_by_name():
    with pytest.raises(ReproError, match=r"no thinking markers 'harmony'.*gpt-oss"):
        chat_of("gptoss", "harmony")


def test_a_template_that_refuses_a_system_prompt_says_why():
    with pytest.raises(ReproError, match="fails: System role not supported"):
        chat_of("gemma").prompt((Message("system", "Be brief."), *ASKED), False)


class Habit:
    """A model that begins each turn with `start`, and after a closed block with `then`."""

    concurrency, served_model, context = 4, "habit", 10_000

    def __init__(self, chat, start, then):
        self.chat, self.start, self.then = chat, start, then

    async def complete(self, call):
        ending = self.chat.decode(call.prompt).rpartition("with care.")[2]
        start = self.then if self.chat.markers.closer in ending else self.start
        text = call.labels[0] if call.labels else ("" if call.stop_text else start) + "m" * 20
        return Tokens(self.chat.encode(text)[: call.max_tokens])


def check(chat, start, budgets=(0, 8), then=""):
    asyncio.run(preflight(ForcingEngine(Habit(chat, start, then), chat), *map(variant, budgets)))


@pytest.mark.parametrize(
    ("name", "start"), [("gptoss", "<|channel|>analysis<|message|>"), ("phi4_mini_reasoning", "<think>")]
)
def test_the_preflight_passes_a_model_s_own_markers_and_refuses_the_usual_ones(name, start):
    check(chat_of(name), start)
    with pytest.raises(ReproError, match="thinks at a budget of 0"):
        check(chat_of(name, "think"), start)


def test_the_preflight_refuses_markers_that_it_does_not_know():
    with pytest.raises(ReproError, match=r"begins its turn with '<\|content_thinking\|>"):
        check(chat_of("inkling"), "<|content_thinking|>", [8])
    with pytest.raises(ReproError, match="closes the thinking even when told to think"):
        check(chat_of("deepseekv3_v5", "think"), "")
    chat = chat_of("qwen2")
    chat.tokenizer.chat_template += "<|open|>think<|sep|>"
    with pytest.raises(ReproError, match="in a way that the kit doesn't know"):
        check(chat, "", [0])


def test_a_model_that_thinks_again_after_the_marker_is_refused_only_where_that_matters():
    with pytest.raises(ReproError, match="after its thinking was cut, it began again"):
        check(chat_of("qwen3"), "<think>", [8], then="<think>")
    check(chat_of("phi4_mini"), "<think>", [8])
    with pytest.raises(ReproError, match="thinks at a budget of 0"):
        check(chat_of("phi4_mini"), "<think>")
    check(chat_of("phi4_mini", "think-as-text"), "<think>")


def test_a_model_without_thinking_of_its_own_passes():
    check(chat_of("smollm2"), "Well")
