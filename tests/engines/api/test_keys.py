"""Each key goes only where it belongs."""

import dataclasses

import pytest

from repro.core.errors import ReproError
from repro.core.records import Reply
from repro.engines.api.access import access_for, check_endpoints, keys_set
from repro.engines.api.opening import ApiOptions, check_api
from tests.engines.api.drawing import MODELS, draw, low, requests, variants
from tests.engines.api.providers import KEYS

SECRET = "secret-0123456789abcdefghij"


def headers_sent(provider):
    return " ".join(f"{name}: {value}" for _, headers, _ in provider.seen for name, value in headers.items())


def refusal(models, **options):
    with pytest.raises(ReproError) as caught:
        check_api(models, ApiOptions(**options))
    return str(caught.value)


def test_the_providers_key_follows_its_sdks_own_variable(provider, journal):
    draw(requests(low(provider)), journal)
    assert KEYS[provider.engine] in headers_sent(provider)


def test_a_named_endpoint_gets_its_own_key_and_nothing_of_the_providers(provider, journal, monkeypatch):
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, SECRET)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway: {SECRET}\nAuthorization: {SECRET}")
    monkeypatch.setenv("REPRO_ENDPOINT_KEY", "for-the-endpoint")
    variant = dataclasses.replace(low(provider), endpoint=provider.url)
    assert all(isinstance(reply, Reply) for reply in draw(requests(variant, 2), journal, batch=True))
    sent = headers_sent(provider)
    assert "for-the-endpoint" in sent and SECRET not in sent and KEYS[provider.engine] not in sent


def test_a_redirect_is_not_followed_with_the_key(provider, journal):
    provider.answer(307, {}, headers={"Location": f"{provider.url}/elsewhere"}, times=2)
    [result] = draw(requests(low(provider)), journal)
    assert "HTTP 307" in str(result) and not any("elsewhere" in path for path, _, _ in provider.seen)


def test_a_rehearsal_ignores_the_users_keys_and_addresses(provider, journal, monkeypatch):
    for name in ("HTTP_PROXY", "http_proxy"):
        monkeypatch.setenv(name, provider.url)
    variant = variants(MODELS[provider.engine], rehearsal=True)[0]
    [reply] = draw(requests(variant), journal)
    assert "stand-in" in reply.response and not provider.seen


@pytest.mark.parametrize(
    "url",
    [
        f"https://user:{SECRET}@example.invalid/v1",
        f"https://example.invalid/v1?key={SECRET}",
        f"https://example.invalid/{SECRET}/v1",
        f"https://example.invalid:{SECRET}/v1",
        f"example.invalid/{SECRET}",
    ],
)
def test_a_url_with_a_key_is_refused_without_being_repeated(monkeypatch, url):
    monkeypatch.setenv("REPRO_ENDPOINT_KEY", SECRET)
    message = refusal(variants("mine", endpoints={"mine": url}))
    assert "The endpoint for mine" in message and SECRET not in message


def test_missing_keys_are_named_together(monkeypatch):
    models = variants("gpt-6.1-terra", "gemini-3.5-flash-lite")
    assert "OPENAI_API_KEY and GEMINI_API_KEY" in refusal(models)
    monkeypatch.setenv("GOOGLE_API_KEY", SECRET)
    assert keys_set() == {"OPENAI_API_KEY": False, "GEMINI_API_KEY": True}


def test_a_pasted_line_end_is_dropped_and_a_broken_key_is_refused(monkeypatch):
    [variant, *_] = variants("gpt-6.1-terra")
    monkeypatch.setenv("OPENAI_API_KEY", f"{SECRET}\r\n")
    assert access_for(variant).key == SECRET and SECRET not in repr(access_for(variant))
    monkeypatch.setenv("OPENAI_API_KEY", f"{SECRET}\nmore")
    assert SECRET not in refusal([variant])


def test_one_key_is_not_sent_to_two_hosts(monkeypatch):
    endpoints = {"a": "https://a.invalid/v1", "b": "https://b.invalid/v1"}
    models = variants("a", "b", endpoints=endpoints)
    monkeypatch.setenv("REPRO_ENDPOINT_KEY", SECRET)
    with pytest.raises(ReproError, match="REPRO_ENDPOINT_KEY_A_INVALID, REPRO_ENDPOINT_KEY_B_INVALID"):
        check_endpoints(endpoints)
    monkeypatch.setenv("REPRO_ENDPOINT_KEY_B_INVALID", "b's")
    check_endpoints(endpoints)
    assert {access_for(variant).key for variant in models} == {SECRET, "b's"}


def test_a_cap_that_cannot_be_kept_is_refused(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    assert "price of openai:unheard-of is not known" in refusal(variants("openai:unheard-of"), max_dollars=5)


def test_a_budget_for_a_model_that_cannot_think_is_refused():
    assert "--budgets 0" in refusal(variants("gpt-4.1"))


def test_an_endpoint_that_the_run_does_not_use_is_checked_before_it_is_stored(cli, tmp_path):
    unused = f"gpt-4.1=https://b.invalid/v1?api-key={SECRET}"
    ended = cli(
        "reproduce",
        "table1",
        "--profile",
        "paper",
        "--model",
        "gpt-6.1-terra",
        "--data",
        "mini",
        "--endpoint",
        unused,
        "--run",
        tmp_path,
    )
    assert ended.returncode == 2 and "The endpoint for gpt-4.1" in ended.stderr
    assert SECRET not in ended.stderr and all(
        SECRET.encode() not in f.read_bytes() for f in tmp_path.iterdir()
    )
