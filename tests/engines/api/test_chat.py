"""Chat Completions endpoints, which may take a setting, refuse it, or silently ignore it."""

import json
from contextlib import ExitStack
from dataclasses import replace

import pytest
from aiohttp import web

from repro.core.errors import ReproError
from repro.core.records import Message, Reply
from repro.engines.api.notices import notices
from repro.engines.api.rehearsal.script import event_stream
from repro.engines.base import SampleError
from tests.engines.api.drawing import LABELS, draw, requests, variants
from tests.engines.api.endpoint import Endpoint, chunks
from tests.engines.api.providers import KEYS, in_thread

BUDGETS = ("chat_template_kwargs", "thinking_token_budget")
SHOWS = [
    "field",
    "parts",
    "count",
    "flat count",
    "count apart",
    "total",
    "inline",
    "other markers",
    "opened by the prompt",
]


@pytest.fixture
def run(journal):
    with ExitStack() as stack:

        def run(endpoint, budgets, labels=None, **settings):
            url = stack.enter_context(in_thread(endpoint.serving()))
            efforts = variants("mine", endpoints={"mine": url}, budgets=budgets, **settings)
            return draw([requests(variant, labels=labels)[0] for variant in efforts], journal)

        yield run


@pytest.mark.parametrize("shows", SHOWS)
@pytest.mark.parametrize(("takes", "streams"), [(BUDGETS, True), (["reasoning"], False)])
def test_budgets_bind_in_whichever_way_the_endpoint_takes_them(run, takes, streams, shows):
    replies = run(Endpoint(takes, shows=shows, streams=streams), [0, 100, 1024])
    assert [reply.thinking_tokens + reply.answer_tokens for reply in replies] == [2, 102, 1026]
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
        (Endpoint(shows="flat count"), [0], "can't turn thinking off"),
        (Endpoint(shows="total"), [0], "can't turn thinking off"),
        (Endpoint(thinks=False), [39_999], "would not think differently"),
        (Endpoint(), [39_000, 39_999], "would not think differently"),
    ],
)
def test_a_budget_is_never_silently_ignored(run, endpoint, budgets, cause):
    with pytest.raises(ReproError, match=cause):
        run(endpoint, budgets)
    assert not endpoint.samples


def test_no_request_is_sent_on_a_connection_that_the_server_may_be_closing(run):
    run(endpoint := Endpoint(thinks=False), [0])
    assert len(endpoint.connections) == len(endpoint.bodies) > 1


def test_llama_cpps_budget_field_is_tried(run):
    assert run(Endpoint(["thinking_budget_tokens"], shows="count"), [100])[0].thinking_tokens == 100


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


@pytest.mark.parametrize(
    ("refuses", "sent", "notice"),
    [
        (lambda body: "seed" in body, {"top_k", "stream"}, "refuses seed"),
        (lambda body: "max_tokens" in body, {"max_completion_tokens", "seed"}, None),
        (lambda body: body.get("enable_thinking") is not False, {"enable_thinking"}, None),
        (lambda body: "stream" in body, {"seed", "top_k"}, "not streamed"),
        (lambda body: "stream_options" in body, {"seed", "top_k"}, "not streamed"),
        (lambda body: "stream" not in body, {"stream"}, None),
        (
            lambda body: body.keys() & {"seed", "max_tokens", "top_k"},
            {"max_completion_tokens"},
            "refuses top_k",
        ),
    ],
)
def test_a_refused_field_is_worked_around_and_the_settings_stay(run, journal, refuses, sent, notice):
    takes = ["enable_thinking", "thinking", "response_format"]
    endpoint = Endpoint(takes, thinks=False, refuses=lambda body: refuses(body) and "No")
    assert run(endpoint, [0])[0].response == "rather easy"
    [body] = endpoint.samples
    assert sent <= body.keys() and (body["temperature"], body["top_p"]) == (0.7, 0.8)
    assert notice in str(notices(journal)) if notice else not notices(journal)


def only_defaults(body):
    if body.get("max_tokens", 0) > 8192:
        return "The range of max_tokens is [1, 8192]"
    return (body.get("temperature", 1) != 1 or "top_p" in body) and "Unsupported value"


def test_refused_settings_are_named_together_and_then_work(run):
    endpoint = Endpoint(thinks=False, refuses=only_defaults)
    with pytest.raises(ReproError, match="Run it with --max-tokens 8192 --temperature 1 --top-p 1,"):
        run(endpoint, [0])
    assert not endpoint.samples
    assert run(endpoint, [0], max_tokens=8192, temperature=1, top_p=1)[0].response == "rather easy"


def test_a_setting_that_is_refused_only_while_thinking_is_found_too(run):
    def refuses(body):
        return "thinking_token_budget" in body and body.get("temperature", 1) != 1 and "Only 1"

    with pytest.raises(ReproError, match="Run it with --temperature 1,"):
        run(Endpoint(BUDGETS, refuses=refuses), [0, 100])


@pytest.mark.parametrize("takes_it", [True, False])
def test_a_system_prompt_is_sent_or_stops_the_run(journal, takes_it):
    turns = (Message("system", "rules"), Message("user", "q"))
    endpoint = Endpoint(
        thinks=False, refuses=lambda body: not takes_it and len(body["messages"]) > 1 and "No"
    )
    with in_thread(endpoint.serving()) as url:
        [request] = requests(variants("mine", endpoints={"mine": url})[0])
        [result] = draw([replace(request, messages=turns)], journal)
    assert [turn._asdict() for turn in turns] in [body["messages"] for body in endpoint.bodies]
    assert isinstance(result, Reply) if takes_it else "--system-prompt" in str(result)


def test_the_cap_goes_in_the_field_that_binds(run):
    def rambles(body, reply):
        reply["usage"] = {
            "prompt_tokens": 9,
            "completion_tokens": min(500, body.get("max_completion_tokens", 500)),
        }

    endpoint = Endpoint(thinks=False, alters=rambles)
    run(endpoint, [0])
    assert endpoint.samples[0]["max_completion_tokens"] == 40_000


@pytest.mark.parametrize("says", ["Hard", "I would call it easy, not hard."])
@pytest.mark.parametrize("skips", ["always", "in the study", "into the thinking's field"])
def test_a_rating_keeps_its_thinking_where_a_constraint_would_skip_it(run, journal, says, skips):
    def skipping(body, reply):
        if "response_format" in body and (skips != "in the study" or body in endpoint.samples):
            reply.update(endpoint.reply(0, endpoint.generate(body)[1]))
            if skips == "into the thinking's field":
                message = reply["choices"][0]["message"]
                message |= {"reasoning_content": message["content"], "content": ""}

    endpoint = Endpoint([*BUDGETS, "response_format"], says=says, alters=skipping)
    [reply] = run(endpoint, [100], LABELS)
    assert reply.response == ("hard" if says == "Hard" else "easy")
    assert reply.thinking_tokens == pytest.approx(100, abs=1) and "drawn freely" in str(notices(journal))


def in_the_study(change):
    return lambda body, reply: change(reply) if "question" in body["messages"][0]["content"] else None


def ending(**fields):
    return lambda reply: reply["choices"][0].update(fields)


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        ending(finish_reason="network_error"),
        ending(finish_reason="never_seen_before"),
        ending(finish_reason=None),
        ending(native_finish_reason="network_error"),
        ending(error={"code": 429, "message": "Upstream limit"}),
        lambda reply: event_stream(*list(chunks(reply))[:2]),
        lambda reply: event_stream(*chunks(reply, with_usage=False)),
        lambda reply: web.Response(text=json.dumps(reply)[:-9]),
    ],
)
def test_a_reply_that_broke_off_is_no_sample_and_is_not_redrawn_unseen(run, streams, change):
    endpoint = Endpoint(thinks=False, streams=streams, alters=in_the_study(change))
    [error] = run(endpoint, [0])
    assert isinstance(error, SampleError) and error.begun and error.retry and len(endpoint.samples) == 1


@pytest.mark.parametrize(
    ("status", "error", "begun"),
    [
        (400, {"code": "data_inspection_failed", "message": "Output data may be inappropriate"}, True),
        (400, {"code": "content_filter", "message": "Filtered"}, True),
        (400, {"message": "The context length is exceeded"}, False),
        (429, {"message": "Provider returned error"}, True),
        (503, {"message": "The model is overloaded"}, True),
    ],
)
def test_a_filters_refusal_or_a_late_one_may_have_followed_generation(run, monkeypatch, status, error, begun):
    monkeypatch.setattr("repro.engines.api.direct.LATE_SECONDS", 0)
    refusal = in_the_study(lambda _: web.json_response({"error": error}, status=status))
    [failure] = run(Endpoint(thinks=False, alters=refusal), [0])
    assert isinstance(failure, SampleError) and failure.begun == begun


def test_an_endpoint_that_changes_its_model_stops_the_run_even_for_the_name_asked_for(journal):
    def rename(body, reply):
        reply["model"] = body["model"] if len(endpoint.samples) > 1 else "another"

    endpoint = Endpoint(thinks=False, alters=rename)
    with in_thread(endpoint.serving()) as url:
        asked = requests(*variants("mine", endpoints={"mine": url}, budgets=[0]))[:1]
        [first], [error] = draw(asked, journal), draw(asked, journal)
    assert first.served_model == "another"
    assert isinstance(error, ReproError) and "as earlier in this run" in str(error)


@pytest.mark.parametrize("word", ["eos", "STOP", "finished", None])
def test_a_servers_own_word_for_stop_is_taken(run, word):
    [reply] = run(Endpoint(thinks=False, alters=lambda _, reply: ending(finish_reason=word)(reply)), [0])
    assert reply.finish == "stop"


@pytest.mark.parametrize("wrap", [web.json_response, event_stream])
@pytest.mark.parametrize(
    "error",
    [
        {"error": {"code": 429, "message": "Slow"}},
        {"error": {"type": "rate_limit_error", "code": None, "message": "Slow"}},
        {"error": "Too many requests"},
        {"object": "error", "message": "Rate limit reached"},
        {"choices": None, "base_resp": {"status_code": 1002, "status_msg": "rate limit"}},
    ],
)
def test_a_rate_limit_under_status_200_is_waited_out(run, wrap, error):
    limited = in_the_study(lambda _: wrap(error) if len(endpoint.samples) < 3 else None)
    endpoint = Endpoint(thinks=False, alters=limited)
    assert run(endpoint, [0])[0].response == "rather easy" and len(endpoint.samples) == 3


@pytest.mark.parametrize("streams", [True, False])
def test_a_reply_cut_off_while_thinking_needs_no_message(run, journal, streams):
    def cut(reply):
        reply |= {
            "choices": [{"finish_reason": "length"}],
            "usage": {"prompt_tokens": 9, "completion_tokens": 8192},
        }

    [reply] = run(Endpoint(streams=streams, alters=in_the_study(cut)), [39_999])
    assert (reply.response, reply.finish, reply.thinking_tokens, reply.answer_tokens) == (
        "",
        "length",
        8192,
        0,
    )
    assert "below --max-tokens" in str(notices(journal))


@pytest.mark.parametrize(("says", "stored"), [("ab\ud83d\ude00cd", "ab😀cd"), ("so \ud83d 4", "so \ufffd 4")])
def test_surrogates_are_joined_across_events_or_replaced(run, says, stored):
    assert run(Endpoint(thinks=False, says=says), [0])[0].response == stored


def test_a_cut_off_answer_is_not_taken_for_thinking_where_the_server_keeps_them_apart(run):
    def cut(reply):
        reply["choices"] = [{"message": {"content": "and " * 900}, "finish_reason": "length"}]
        reply["usage"] = {"prompt_tokens": 9, "completion_tokens": 900}

    [reply] = run(Endpoint(BUDGETS, alters=in_the_study(cut)), [100])
    assert (reply.thinking_tokens, reply.answer_tokens, reply.finish) == (0, 900, "length")


def test_uncounted_thinking_is_measured_by_the_streams_tokens(run):
    def by_token(reply):
        deltas = [{"reasoning_content": "therefore "}] * 100 + [{"content": "1"}] * 900
        end = {
            "choices": [{"finish_reason": "stop"}],
            "usage": {"prompt_tokens": 9, "completion_tokens": 1000},
        }
        return event_stream(*({"model": "m", "choices": [{"delta": delta}]} for delta in deltas), end)

    [reply] = run(Endpoint(BUDGETS, alters=in_the_study(by_token)), [100])
    assert (reply.thinking_tokens, reply.answer_tokens) == (100, 900)


def test_with_thinking_off_a_tag_that_the_prompt_asks_for_is_part_of_the_answer(run):
    text = "<reasoning>2 + 2</reasoning> 4"
    endpoint = Endpoint(thinks=False, alters=in_the_study(ending(message={"content": text})))
    assert run(endpoint, [0])[0].response == text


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
