"""What goes over the wire, and what is made of the replies, through the real SDKs."""

import dataclasses
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.core.errors import ReproError
from repro.core.records import Message
from repro.engines.api.account import label_in
from repro.engines.api.rehearsal import openai as stand_in
from repro.engines.api.rehearsal.script import ScriptedReply
from repro.engines.api.spending import spent, unconfirmed
from repro.engines.base import SampleError
from tests.engines.api.drawing import LABELS, draw, low, requests, variants

LIST_PRICES = {"openai": (0.25, 2.00), "gemini": (0.30, 2.50)}


def bodies(provider, models, journal, **settings):
    for variant in variants(models, **settings):
        draw(requests(variant), journal)
    return [body for _, _, body in provider.seen]


def test_openai_gets_the_papers_efforts_and_default_sampling(openai, journal):
    assert bodies(openai, "gpt-5-mini", journal) == [
        {
            "model": "gpt-5-mini",
            "input": [{"role": "user", "content": "question 0"}],
            "max_output_tokens": 40_000,
            "reasoning": {"effort": effort},
            "store": False,
            "stream": True,
        }
        for effort in ("minimal", "low", "medium")
    ]


def test_gemini_gets_the_papers_budgets_and_sampling(gemini, journal):
    assert [body["generationConfig"] for body in bodies(gemini, "gemini-2.5-flash", journal)] == [
        {
            "temperature": temperature,
            "topP": top_p,
            "topK": 20,
            "seed": 7,
            "maxOutputTokens": 40_000,
            "thinkingConfig": {"thinking_budget": budget} | ({"include_thoughts": True} if budget else {}),
        }
        for budget, temperature, top_p in [(0, 0.7, 0.8), (1024, 0.6, 0.95), (8192, 0.6, 0.95)]
    ]


def test_substitutes_get_their_own_efforts(openai, gemini, journal):
    bodies(openai, "gpt-5-mini", journal, substitutes={"gpt-5-mini": "gpt-6.1-terra"})
    bodies(gemini, "gemini-2.5-flash", journal, substitutes={"gemini-2.5-flash": "gemini-3.5-flash-lite"})
    assert [(call.model, call.effort) for call in openai.billed + gemini.billed] == [
        *[("gpt-6.1-terra", effort) for effort in ("none", "low", "medium")],
        *[("gemini-3.5-flash-lite", effort) for effort in ("minimal", "low", "medium")],
    ]


def test_gemini_gets_every_turn_in_its_own_roles(gemini, journal):
    turns = (Message("system", "rules"), Message("user", "q"), Message("assistant", ""), Message("user", "r"))
    draw([dataclasses.replace(requests(low(gemini))[0], messages=turns)], journal)
    [(_, _, body)] = gemini.seen
    assert body["systemInstruction"]["parts"] == [{"text": "rules"}]
    assert [(turn["role"], turn["parts"][0]["text"]) for turn in body["contents"]] == [
        ("user", "q"),
        ("model", " "),
        ("user", "r"),
    ]


def test_tokens_are_counted_once_and_priced(provider, journal):
    [reply] = draw(requests(low(provider)), journal)
    assert (reply.prompt_tokens, reply.thinking_tokens, reply.answer_tokens) == (100, 300, 20)
    assert (reply.response, reply.finish, reply.served_model) == (
        "On question 0",
        "stop",
        low(provider).source,
    )
    prompt, output = LIST_PRICES[provider.engine]
    assert reply.dollars == spent(journal) == pytest.approx((100 * prompt + 320 * output) / 1e6)
    assert unconfirmed(journal) == 0


def test_a_rating_is_constrained_and_comes_back_bare(provider, journal):
    [reply] = draw(requests(low(provider), labels=LABELS), journal)
    assert (provider.billed[0].labels, reply.response) == (LABELS, "easy")


@pytest.mark.parametrize("text", ["So far", ""])
def test_a_cut_off_solution_is_a_sample(provider, journal, text):
    provider.plays = [ScriptedReply(text, 900, 2, 10, ending="length")]
    [reply] = draw(requests(low(provider)), journal)
    assert (reply.response, reply.finish) == (text, "length")


def test_a_refusal_in_the_models_words_is_a_sample(openai, journal):
    openai.plays = [ScriptedReply("I won't.", 0, 3, 10, ending="refusal")]
    [reply] = draw(requests(low(openai)), journal)
    assert (reply.response, reply.finish) == ("I won't.", "refused")


@pytest.mark.parametrize(
    ("play", "labels"),
    [
        (ScriptedReply("", 50, 0, 10), None),
        (ScriptedReply("half an ans", 50, 3, 10, ending="filtered"), None),
        (ScriptedReply('{"answer": "very', 50, 3, 10, ending="length"), LABELS),
        (ScriptedReply("easy", 50, 1, 10, ending="length"), LABELS),
        (ScriptedReply("No.", 50, 1, 10, ending="refusal"), LABELS),
        (ScriptedReply("trivial", 50, 1, 10), LABELS),
    ],
)
def test_a_withheld_reply_or_a_rating_without_label_is_missing_but_paid(provider, journal, play, labels):
    provider.plays = [play]
    [error] = draw(requests(low(provider), labels=labels), journal)
    assert isinstance(error, SampleError) and error.retry and error.begun
    assert spent(journal) > 0


def test_gemini_is_sent_the_schema_field_that_its_batch_jobs_obey(gemini, journal):
    draw(requests(low(gemini), 2, labels=LABELS), journal, batch=True)
    sent = json.dumps([body for _, _, body in gemini.seen])
    assert sent.count('"responseSchema"') == 2 and "responseJsonSchema" not in sent


@pytest.mark.parametrize("batch", [False, True])
def test_openais_commentary_is_not_the_answer(openai, journal, monkeypatch, batch):
    plain = stand_in._response

    def with_commentary(call, play):
        reply = plain(call, play)
        aside = {"type": "output_text", "text": r"Perhaps \boxed{7}."}
        reply["output"][-1]["phase"] = "final_answer"
        reply["output"].insert(1, {"type": "message", "phase": "commentary", "content": [aside]})
        return reply

    monkeypatch.setattr(stand_in, "_response", with_commentary)
    reply = draw(requests(low(openai), 2), journal, batch=batch)[1]
    assert (reply.response, reply.thinking) == ("On question 1", r"Perhaps \boxed{7}.")


@pytest.mark.parametrize("batch", [False, True])
def test_half_a_surrogate_pair_loses_no_sample(provider, journal, batch):
    provider.plays = [ScriptedReply("so \ud83d 4", 0, 3, 10)] * 2
    replies = draw(requests(low(provider), 2), journal, batch=batch)
    assert [reply.response for reply in replies] == ["so \ufffd 4"] * 2


def test_a_system_prompt_reaches_openai(openai, journal):
    turns = (Message("system", "rules"), Message("user", "q"))
    draw([dataclasses.replace(requests(low(openai))[0], messages=turns)], journal)
    assert openai.seen[0][2]["input"] == [turn._asdict() for turn in turns]


def test_a_blocked_prompt_is_missing(gemini, journal):
    gemini.answer(200, {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}})
    [error] = draw(requests(low(gemini)), journal)
    assert isinstance(error, SampleError) and "PROHIBITED_CONTENT" in str(error)


def test_a_continuation_is_not_followed(gemini, journal):
    candidate = {
        "content": {"parts": [{"text": "a"}]},
        "finishReason": "CONTINUATION",
        "continuationToken": "YQ==",
    }
    gemini.answer(200, {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 9}})
    [error] = draw(requests(low(gemini)), journal)
    assert isinstance(error, SampleError) and len(gemini.seen) == 1


def test_gemini_may_pass_a_soft_budget_but_not_think_on_none(gemini, journal):
    gemini.plays = [ScriptedReply("answer", 5000, 1, 10), ScriptedReply("answer", 40, 1, 10)]
    assert draw(requests(low(gemini)), journal)[0].thinking_tokens == 5000
    [error] = draw(requests(variants("gemini-2.5-flash")[0]), journal)
    assert isinstance(error, ReproError) and "does not keep to budgets" in str(error)


@given(
    st.sampled_from(LABELS),
    st.sampled_from(
        [
            str,
            str.upper,
            json.dumps,
            lambda x: json.dumps({"answer": x}),
            "**{}**".format,
            '```json\n"{}"\n```'.format,
        ]
    ),
)
def test_a_label_is_read_in_any_wrapping(label, wrap):
    assert label_in(f" {wrap(label)}\n", LABELS) == label


@given(st.text(min_size=1, alphabet="abc[{:,1"), st.sampled_from(LABELS))
def test_a_label_is_never_picked_out_of_other_text(noise, label):
    assert label_in(f"{noise} {label}", LABELS) is None


def test_a_number_is_a_numeric_label():
    assert [label_in(text, tuple("12345")) for text in ("3", '{"answer": 3}', "3.5", "7")] == [
        "3",
        "3",
        None,
        None,
    ]
