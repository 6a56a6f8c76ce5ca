"""Every fault of a single request, and the cap."""

import asyncio
import socket

import pytest
from aiohttp import web

from repro.core.errors import ReproError
from repro.core.records import Reply
from repro.engines.api import direct, retry, silence
from repro.engines.api.rehearsal.script import ScriptedReply, event_stream
from repro.engines.api.spending import spent, unconfirmed
from repro.engines.base import SampleError
from tests.engines.api.drawing import MODELS, abandon, draw, low, requests, variants
from tests.engines.api.providers import KEYS


def openai_error(kind, code, message="No."):
    return {"error": {"type": kind, "code": code, "message": message}}


def gemini_error(status, name, message, *details):
    return {"error": {"code": status, "status": name, "message": message, "details": details}}


async def hang(request, handler):
    await asyncio.sleep(30)


async def drop(request, handler):
    request.transport.close()
    return web.Response()


async def page(request, handler):
    return web.Response(text="<html>Sign in</html>", content_type="text/html")


def begun_event(request):
    if "responses" in request.path:
        return {"type": "response.output_text.delta", "delta": "So"}
    return {
        "candidates": [{"content": {"parts": [{"text": "So"}]}}],
        "usageMetadata": {"promptTokenCount": 9},
    }


async def open_stream(request):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    await response.write(event_stream(begun_event(request)).body)
    return response


async def stall_midway(request, handler):
    response = await open_stream(request)
    for _ in range(3000):
        await response.write(b": keep-alive\n\n")
        await asyncio.sleep(0.01)


async def drop_midway(request, handler):
    return await open_stream(request) and await drop(request, handler)


async def end_midway(request, handler):
    return await open_stream(request)


async def limit_midway(request, handler):
    return event_stream(begun_event(request), gemini_error(429, "RESOURCE_EXHAUSTED", "Rate limit"))


def failing(status):
    async def fail(request, handler):
        return web.Response(status=status, text="upstream reset the connection")

    return fail


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(silence, "SHORTEST_SECONDS", 0.3)
    monkeypatch.setattr(silence, "LONGEST_SECONDS", 0.3)


def test_refusals_before_generation_are_waited_out_at_no_cost(provider, journal):
    async def limit_in_stream(request, handler):
        return event_stream(gemini_error(429, "RESOURCE_EXHAUSTED", "Rate limit"))

    provider.answer(503, gemini_error(503, "UNAVAILABLE", "The model is overloaded"))
    provider.answer(200, gemini_error(429, "RESOURCE_EXHAUSTED", "Rate limit"))
    provider.interrupts.append(limit_in_stream)
    provider.plays = [ScriptedReply(status=429)]
    [reply] = draw(requests(low(provider)), journal)
    assert (len(provider.seen), spent(journal), unconfirmed(journal)) == (5, reply.dollars, 0)


@pytest.mark.parametrize(
    ("status", "words"), [(400, "You must be verified to stream"), (404, "No such path")]
)
def test_a_server_that_refuses_to_stream_is_asked_for_whole_replies(provider, journal, capsys, status, words):
    provider.answer(status, gemini_error(status, "INVALID_ARGUMENT", words))
    replies = draw(requests(low(provider), 2), journal, concurrency=1)
    assert [reply.response for reply in replies] == ["On question 0", "On question 1"]
    assert ["stream" in f"{path} {body}" for path, _, body in provider.seen] == [True, False, False]
    assert capsys.readouterr().err.count("not streamed") == 1


def test_the_pause_that_a_server_asks_for_is_kept(openai, gemini, journal, monkeypatch):
    pauses = []

    async def pause(seconds):
        pauses.append(seconds)

    monkeypatch.setattr(retry, "pause", pause)
    openai.answer(429, openai_error("tokens", "rate_limit_exceeded"), headers={"Retry-After": "40"})
    gemini.answer(429, gemini_error(429, "RESOURCE_EXHAUSTED", "Slow down", {"retryDelay": "20s"}))
    draw(requests(low(openai)), journal)
    draw(requests(low(gemini)), journal)
    assert 40 <= pauses[0] <= 50 and 20 <= pauses[1] <= 25


def test_a_rate_limit_that_never_lifts_stops_the_run(provider, journal):
    provider.plays = [ScriptedReply(status=429)] * 100
    [error] = draw(requests(low(provider)), journal)
    assert isinstance(error, ReproError) and "--concurrency" in str(error)


def test_server_errors_make_a_sample_missing_and_an_outage_stops_the_run(provider, journal, monkeypatch):
    monkeypatch.setattr(direct, "FAILURES_IN_A_ROW", 3)
    provider.plays = [ScriptedReply(status=500)] * 100
    errors = draw(requests(low(provider), 6), journal, concurrency=1)
    assert [type(error) for error in errors] == [SampleError] * 2 + [ReproError] * 4
    assert len(provider.seen) == 3


@pytest.mark.parametrize(
    ("engine", "status", "body", "remedy"),
    [
        ("openai", 429, openai_error("insufficient_quota", "credit_balance_exhausted"), "Add credit"),
        ("openai", 401, openai_error("x", "invalid_api_key", f"Bad key: {KEYS['openai']}"), "OPENAI_API_KEY"),
        (
            "openai",
            401,
            openai_error("x", "invalid_api_key", "Bad key: sk-test-0*****ghij"),
            "OPENAI_API_KEY",
        ),
        ("openai", 404, openai_error("x", "model_not_found"), "--substitute gpt-5-mini=gpt-6.1-terra"),
        (
            "openai",
            400,
            openai_error("x", "unsupported_value", "'minimal' is not supported"),
            "'minimal' is not",
        ),
        (
            "gemini",
            429,
            gemini_error(429, "RESOURCE_EXHAUSTED", "No", {"quotaId": "RequestsPerDay"}),
            "quota",
        ),
        ("gemini", 429, gemini_error(429, "RESOURCE_EXHAUSTED", "Your credits are depleted"), "Add credit"),
        (
            "gemini",
            400,
            gemini_error(400, "INVALID_ARGUMENT", f"API key {KEYS['gemini']} not valid"),
            "_API_KEY",
        ),
        ("gemini", 404, gemini_error(404, "NOT_FOUND", "No such model"), "--profile open"),
    ],
)
def test_a_fault_that_cannot_pass_stops_the_run_at_once(request, journal, engine, status, body, remedy):
    provider = request.getfixturevalue(engine)
    provider.answer(status, body, times=10)
    errors = draw(requests(low(provider), 5), journal, concurrency=1)
    assert all(isinstance(error, ReproError) and remedy in str(error) for error in errors)
    assert "ghij" not in str(errors[0])
    assert len(provider.seen) <= 2 and spent(journal) == unconfirmed(journal) == 0


@pytest.mark.parametrize(
    ("engine", "body"),
    [
        ("openai", openai_error("invalid_request_error", "context_length_exceeded")),
        ("openai", openai_error("invalid_request_error", "invalid_prompt")),
        ("openai", openai_error("invalid_request_error", "a_code_not_seen_before")),
        ("gemini", gemini_error(400, "INVALID_ARGUMENT", "The input token count exceeds the maximum")),
    ],
)
def test_a_rejected_prompt_costs_one_sample(request, journal, engine, body):
    provider = request.getfixturevalue(engine)
    provider.answer(400, body)
    error, reply = draw(requests(low(provider), 2), journal, concurrency=1)
    assert isinstance(error, SampleError) and not error.retry and isinstance(reply, Reply)


@pytest.mark.parametrize(
    "fault",
    [
        hang,
        drop,
        page,
        stall_midway,
        drop_midway,
        end_midway,
        limit_midway,
        *map(failing, (500, 502, 503, 504)),
    ],
)
def test_a_lost_reply_is_not_redrawn_unseen_and_counts_at_its_worst_case(request, provider, journal, fault):
    if fault in (hang, stall_midway):
        request.getfixturevalue("impatient")
    provider.interrupts = [fault]
    [error] = draw(requests(low(provider)), journal)
    assert isinstance(error, SampleError) and error.retry and error.begun
    assert len(provider.seen) <= 1 and spent(journal) == 0
    assert 0.08 <= unconfirmed(journal) <= 0.11


@pytest.mark.parametrize("model", MODELS.values())
def test_an_endpoint_that_is_not_there_stops_the_run(journal, model):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        variant = variants(model, endpoints={model: f"http://127.0.0.1:{ours.getsockname()[1]}"})[0]
        [error] = draw(requests(variant), journal)
    assert isinstance(error, ReproError) and "can't be reached" in str(error) and unconfirmed(journal) == 0


@pytest.mark.parametrize("batch", [False, True])
def test_the_cap_holds_when_every_reply_is_as_long_as_it_may_be(provider, journal, batch):
    provider.plays = [ScriptedReply("long", 1000, 39_000, 100)] * 60
    first = draw(requests(low(provider), 30), journal, max_dollars=0.45, batch=batch)
    replies = [reply for reply in first if isinstance(reply, Reply)]
    assert len(replies) == len(provider.billed) >= 4
    assert all("--max-dollars" in str(error) for error in first if error not in replies)
    assert 0.45 - 0.11 < spent(journal) == pytest.approx(sum(reply.dollars for reply in replies))
    assert spent(journal) <= 0.45
    draw(requests(low(provider), 30)[20:], journal, max_dollars=0.45, batch=batch)
    assert len(provider.billed) == len(replies)


@pytest.mark.parametrize("batch", [False, True])
def test_a_cap_below_the_worst_case_only_slows_a_cheap_run(provider, journal, batch):
    replies = draw(requests(low(provider), 12), journal, max_dollars=0.25, batch=batch)
    assert all(isinstance(reply, Reply) for reply in replies)


def test_requests_in_flight_at_an_interruption_count_against_the_cap(openai, journal):
    openai.interrupts = [hang] * 3
    abandon(requests(low(openai), 9), journal, lambda: len(openai.seen) == 3, max_dollars=0.25)
    [error] = draw(requests(low(openai)), journal, max_dollars=0.25)
    assert "up to $0.24 may be billed" in str(error) and len(openai.seen) == 3
