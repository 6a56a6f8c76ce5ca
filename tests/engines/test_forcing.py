import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.core.errors import ReproError
from repro.engines.base import SampleError
from repro.engines.preflight import preflight
from tests.engines.scripted import request, scripted_engine, variant

SENTENCE = (
    "Considering the limited time by the user, I have to give the solution based on the thinking directly now."
    "\n</think>.\n\n"
)
START = "<s>[user]Q<end>[assistant]"


def draw(engine, *arguments, **settings):
    return asyncio.run(engine.draw(request(*arguments, **settings)))


def last_prompt(engine):
    return engine.chat.decode(engine.backend.calls[-1].prompt)


@pytest.mark.parametrize("template", ["plain", "switch", "opens"])
def test_thinking_is_cut_at_the_budget_and_the_sentence_follows(template):
    engine = scripted_engine("0123456789", template=template)
    reply = draw(engine, 6)
    assert last_prompt(engine) == f"{START}<think>\n012345{SENTENCE}"
    assert (reply.thinking, reply.thinking_tokens, reply.cut) == ("012345", 6, True)
    assert (reply.response, reply.answer_tokens, reply.finish) == ("42", 2, "stop")


@given(length=st.integers(0, 14), budget=st.integers(1, 12), marker_tokens=st.booleans())
def test_the_sentence_is_inserted_only_if_the_marker_had_not_begun(length, budget, marker_tokens):
    engine = scripted_engine("m" * length + "</think> and so on", marker_tokens=marker_tokens)
    reply = draw(engine, budget)
    ending = "</think>" if length < budget else SENTENCE
    assert last_prompt(engine) == f"{START}<think>\n{'m' * min(length, budget)}{ending}"
    assert (reply.thinking_tokens, reply.cut) == (min(length, budget), length >= budget)


def test_a_marker_whose_tokens_hold_other_text_too():
    engine = scripted_engine("so.</think>\n", marker_tokens=False)
    reply = draw(engine, 50)
    assert (reply.thinking, reply.response, reply.cut) == ("so.", "\n42", False)


def test_what_only_looks_like_the_marker_at_the_cut_is_cut():
    engine = scripted_engine("if 1 <2 then more", marker_tokens=False)
    assert draw(engine, 6).thinking == "if 1 <"
    assert last_prompt(engine).endswith(f"if 1 <{SENTENCE}")


def test_generation_goes_on_from_the_ids_that_were_drawn():
    engine = scripted_engine()
    spelled = [engine.chat.encode(letter)[0] for letter in "easy"]
    assert spelled != engine.chat.encode("easy")
    engine.backend.thinking = spelled * 2
    draw(engine, 4)
    first, second = engine.backend.calls
    assert second.prompt[: len(first.prompt) + 4] == first.prompt + spelled
    assert first.seed != second.seed


@pytest.mark.parametrize(
    ("template", "marker_tokens", "ending"),
    [
        ("switch", True, "<think>\n\n</think>\n\n"),
        ("opens", True, "<think>\n\n</think>\n\n"),
        ("plain", True, "<think>\n\n</think>\n\n"),
        ("plain", False, ""),
    ],
)
def test_without_a_budget_the_prompt_ends_outside_thinking_and_has_one_bos(template, marker_tokens, ending):
    engine = scripted_engine(template=template, marker_tokens=marker_tokens)
    reply = draw(engine, 0)
    assert last_prompt(engine) == START + ending
    assert (reply.thinking, reply.thinking_tokens, reply.cut) == (None, 0, False)


def test_the_cap_counts_thinking_and_answer_but_not_the_sentence():
    reply = draw(scripted_engine("m" * 20, "x" * 50), 6, max_tokens=10)
    assert (reply.thinking_tokens, reply.answer_tokens, reply.finish) == (6, 4, "length")


def test_the_cap_is_fitted_to_the_context():
    reply = draw(scripted_engine(answer="x" * 500, context=60), 0, max_tokens=40_000)
    assert (reply.prompt_tokens + reply.answer_tokens, reply.finish) == (60, "length")


def test_thinking_that_fills_the_context_is_truncated_without_an_answer():
    reply = draw(scripted_engine("m" * 500, context=60), 100)
    assert (reply.prompt_tokens + reply.thinking_tokens, reply.response) == (60, "")
    assert (reply.finish, reply.cut) == ("length", False)


def test_a_prompt_is_never_cut():
    with pytest.raises(SampleError, match="context holds 60") as caught:
        draw(scripted_engine(context=60), 0, text="x" * 100)
    assert not caught.value.retry


def test_a_turn_that_ends_while_thinking_has_no_answer_but_still_a_rating():
    solution = draw(scripted_engine("it is 42<end>"), 50)
    assert (solution.thinking, solution.response, solution.cut) == ("it is 42", "", False)
    engine = scripted_engine("hm<end>", "hard<end>")
    assert draw(engine, 50, labels=("easy", "hard")).response == "hard"
    assert last_prompt(engine).endswith("hm\n</think>\n\n")


def test_only_the_label_is_constrained():
    engine = scripted_engine("m" * 9, "hard<end>")
    draw(engine, 3, labels=("easy", "hard"))
    thinking, label, weighing = engine.backend.calls
    assert [call.labels for call in (thinking, label, weighing)] == [None, ("easy", "hard"), None]
    assert (weighing.prompt, weighing.max_tokens) == (label.prompt, 1)


def test_an_engine_that_stops_early_for_no_reason_gives_no_sample():
    with pytest.raises(SampleError, match="no reason"):
        draw(scripted_engine("mm"), 6)


@given(length=st.integers(0, 14), marker_tokens=st.booleans())
def test_branching_gives_each_budget_the_reply_that_it_would_get_alone(length, marker_tokens):
    def engine():
        return scripted_engine("m" * length + "</think> and so on", marker_tokens=marker_tokens)

    async def nested(shared):
        return await asyncio.gather(*shared.draw_nested([request(4), request(10)]))

    shared = engine()
    assert asyncio.run(nested(shared)) == [draw(engine(), 4), draw(engine(), 10)]
    thinks_from_the_start = [c for c in shared.backend.calls if c.prompt == shared.backend.calls[0].prompt]
    answers = [call for call in shared.backend.calls if not call.stop_text]
    assert (len(thinks_from_the_start), len(answers)) == (1, 1 if length < 4 else 2)


def test_preflight_passes_a_sound_engine_and_names_each_fault():
    def check(engine):
        asyncio.run(preflight(engine, variant(8)))

    def engine(thinking="m" * 20, answer="purple otter<end>"):
        return scripted_engine(thinking, answer)

    check(engine())
    with pytest.raises(ReproError, match="ignores structured outputs"):
        check(engine(answer="There are 168<end>"))
    with pytest.raises(ReproError, match="never reached a budget"):
        check(engine(thinking="<end>"))
    spaceless = engine()
    spaceless.chat.tokenizer.backend_tokenizer.decoder = None
    with pytest.raises(ReproError, match="tokenizer turns"):
        check(spaceless)
    doubled = engine()
    doubled.chat.tokenizer.chat_template = "{{ bos_token }}" + doubled.chat.tokenizer.chat_template
    with pytest.raises(ReproError, match="BOS token twice"):
        check(doubled)
