"""No model passes as another."""

from datetime import date

import pytest

from repro.core.errors import ReproError
from repro.core.records import Reply
from repro.engines.api import opening
from repro.engines.api.account import shutdown_of
from repro.engines.api.opening import ApiOptions, check_api
from repro.engines.api.rehearsal.script import ScriptedReply
from repro.protocol.models import known_models
from tests.engines.api.drawing import MODELS, draw, low, requests, variants


def on(day, monkeypatch):
    monkeypatch.setattr(opening, "date", type("Calendar", (), {"today": lambda: day}))
    monkeypatch.setenv("OPENAI_API_KEY", "set")
    monkeypatch.setenv("GEMINI_API_KEY", "set")


def test_the_papers_models_are_refused_after_their_shutdown_with_the_choices(monkeypatch):
    on(date(2026, 11, 30), monkeypatch)
    check_api(variants(*MODELS.values(), "qwen3-14b"), ApiOptions())
    on(date(2027, 1, 2), monkeypatch)
    with pytest.raises(ReproError) as caught:
        check_api(variants(*MODELS.values()), ApiOptions())
    for model in MODELS.values():
        successor = known_models()[shutdown_of(variants(model)[0]).successor]
        assert f"--endpoint {model}=URL" in str(caught.value)
        assert f"--substitute {model}={successor.key}" in str(caught.value)
        check_api(variants(model, substitutes={model: successor.key}), ApiOptions())
        check_api(variants(model, endpoints={model: "https://example.invalid/v1"}), ApiOptions())
    assert "--profile open" in str(caught.value)


@pytest.mark.parametrize(
    ("model", "endpoint"),
    [
        ("openai:gpt-5-mini-2025-08-07", None),
        ("gemini:gemini-2.5-flash", None),
        ("gemini-2.5-flash", "https://generativelanguage.googleapis.com/"),
    ],
)
def test_another_spelling_does_not_get_round_a_shutdown(monkeypatch, model, endpoint):
    on(date(2027, 1, 2), monkeypatch)
    with pytest.raises(ReproError, match="shutdown"):
        check_api(variants(model, endpoints=endpoint and {model: endpoint}), ApiOptions())


@pytest.mark.parametrize("batch", [False, True])
def test_another_models_reply_stops_the_run_before_more_is_paid(provider, journal, batch):
    provider.plays = [ScriptedReply("answer", 0, 1, 1, served=f"{low(provider).source}-lite")]
    errors = draw(requests(low(provider), 5), journal, batch=batch, concurrency=1)
    assert all(isinstance(error, ReproError) and "-lite, not by" in str(error) for error in errors)
    assert len(provider.billed) == 1


def test_the_snapshot_is_recorded_and_checked_inside_a_job_too(openai, journal):
    openai.plays = [
        ScriptedReply("a", 0, 1, 1, served=name) for name in ("gpt-5-mini-2025-08-07", "gpt-6.1-terra")
    ]
    reply, error = draw(requests(low(openai), 2), journal, batch=True)
    assert reply.served_model == "gpt-5-mini-2025-08-07" and isinstance(error, ReproError)


def test_azures_header_outweighs_the_deployments_name(openai, journal):
    async def relabel(request, handler):
        response = await handler(request)
        response.headers["x-ms-served-model"] = "gpt-5.4-mini-2026-03-17"
        return response

    openai.interrupts = [relabel]
    assert "gpt-5.4-mini" in str(draw(requests(low(openai)), journal)[0])


def test_a_model_that_gemini_calls_retired_is_refused(gemini, journal):
    candidate = {"content": {"parts": [{"text": "a"}]}, "finishReason": "STOP"}
    reply = {"candidates": [candidate], "usageMetadata": {}, "modelVersion": "gemini-2.5-flash"}
    gemini.answer(200, reply | {"modelStatus": {"modelStage": "RETIRED"}})
    [error] = draw(requests(low(gemini)), journal)
    assert isinstance(error, ReproError) and "retired" in str(error)


def test_an_alias_that_moves_between_two_invocations_stops_the_run(openai, journal):
    openai.plays = [
        ScriptedReply("a", 0, 1, 1, served=f"gpt-6.1-terra-{day}") for day in ("2026-10-01", "2027-01-01")
    ]
    asked = requests(variants("gpt-6.1-terra")[0])
    assert isinstance(draw(asked, journal)[0], Reply)
    assert "as earlier in this run" in str(draw(asked, journal)[0])


def test_a_job_of_another_models_replies_is_not_paid_for_again(openai, journal):
    names = ["gpt-5-mini-2025-08-07", *["gpt-6.1-terra"] * 4]
    openai.plays = [ScriptedReply("a", 0, 1, 1, served=name) for name in names]
    asked = requests(low(openai), 5)
    draw(asked, journal, batch=True)
    errors = draw(asked[1:], journal, batch=True)
    assert all("--no-batch" in str(error) for error in errors) and len(openai.billed) == 5
    assert all(isinstance(reply, Reply) for reply in draw(asked[1:], journal, batch=False))
