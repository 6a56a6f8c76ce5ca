"""Servers that the user names."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from repro.core.errors import ReproError
from repro.protocol.variant import Adapter
from repro.serving import servers
from repro.serving.checks import check_serving
from repro.serving.fleet import open_fleet
from repro.serving.launcher import ServingOptions
from repro.serving.servers import plain_address
from tests.serving.rig import variant


def card(name, root=None, **more):
    return {"id": name, "root": root or name, "max_model_len": 4096} | more


@asynccontextmanager
async def server(path, *cards, status=200):
    async def answer(_):
        return web.json_response({"data": cards}, status=status)

    app = web.Application()
    app.add_routes([web.get("/v1/models", answer), web.get("/health", answer)])
    runner = web.AppRunner(app)
    await runner.setup()
    await web.UnixSite(runner, path).start()
    try:
        yield f"unix:{path}"
    finally:
        await runner.cleanup()


@pytest.fixture(autouse=True)
def short_socket_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(servers, "WAITING_POLL_SECONDS", 0.01)


def test_only_the_servers_of_this_source_are_used():
    async def main():
        async with (
            server("a", card("org/model")) as a,
            server("b", card("org/other"), card("org/model", parent="org/other")) as b,
            server("c", card("alias", "org/model")) as c,
            open_fleet([variant("org/model")], ServingOptions(servers=(a, b, c, a))) as fleet,
        ):
            assert {address: fleet.served[address].name for address in fleet.addresses} == {
                a: "org/model",
                c: "alias",
            }

    asyncio.run(main())


@pytest.mark.parametrize(
    ("cards", "status", "changes", "words"),
    [
        ([card("org/other")], 200, {}, "No server serves org/model: unix:a has org/other"),
        ([card("org/model", "org/small-awq")], 200, {}, "offers the weights org/small-awq"),
        ([], 401, {}, "VLLM_API_KEY"),
        (["org/model"], 200, {}, "doesn't list its models as vLLM does"),
        ([{"id": "org/model"}], 200, {}, "--endpoint"),
        ([card("org/model")], 200, {"adapter": Adapter("/tuned", "abc")}, "--lora-modules abc=/tuned"),
    ],
)
def test_a_server_that_cannot_do_says_why(cards, status, changes, words):
    async def main():
        async with server("a", *cards, status=status) as a:
            await asyncio.to_thread(
                check_serving, [variant("org/model", **changes)], ServingOptions(servers=(a,))
            )

    with pytest.raises(ReproError, match=words):
        asyncio.run(main())


def test_an_absent_server_is_named_even_from_inside_an_event_loop():
    async def main():
        check_serving([variant("org/model")], ServingOptions(servers=("unix:absent",)))

    with pytest.raises(ReproError, match="No server answers at unix:absent"):
        asyncio.run(main())


@pytest.mark.parametrize(
    ("returns_as", "words"),
    [
        (card("org/model"), None),
        (card("org/other"), "no longer serves org/model"),
        (card("org/model", max_model_len=100), "context of 4,096"),
        (None, "run the same command to resume"),
    ],
)
def test_a_server_that_goes_away_is_waited_for(returns_as, words, monkeypatch):
    monkeypatch.setattr(servers, "PATIENCE_SECONDS", 60 if returns_as else 0.1)

    async def main():
        first = server("a", card("org/model"))
        address = await first.__aenter__()
        async with open_fleet([variant("org/model")], ServingOptions(servers=(address,))) as fleet:
            await first.__aexit__(None, None, None)
            waiting = asyncio.gather(*(fleet.revive(address) for _ in range(5)), return_exceptions=True)
            await asyncio.sleep(0.05)
            if not returns_as:
                return await waiting
            assert not waiting.done()
            async with server("a", returns_as):
                return await waiting

    for outcome in asyncio.run(main()):
        assert words in str(outcome) if words else outcome is None


@pytest.mark.parametrize(
    ("given_", "wanted"),
    [
        ("gpu1:8000", "http://gpu1:8000"),
        (" http://gpu1:8000/v1/ ", "http://gpu1:8000"),
        ("https://example.org/team/v1", "https://example.org/team"),
        ("unix:///run/vllm.sock", "unix:/run/vllm.sock"),
        ("/run/vllm.sock", "unix:/run/vllm.sock"),
    ],
)
def test_addresses_as_people_write_them(given_, wanted):
    assert plain_address(given_) == wanted


@given(st.text("abc123:", min_size=1))
def test_a_password_in_an_address_is_refused_and_not_repeated(password):
    with pytest.raises(ReproError) as caught:
        plain_address(f"http://me:pw{password}@gpu1:8000")
    assert f"pw{password}" not in str(caught.value)


def test_a_short_context_is_refused_for_the_papers_models_alone():
    async def context(key):
        long = replace(variant("org/model", max_tokens=40_000), model=key)
        async with (
            server("a", card("org/model")) as a,
            open_fleet([long], ServingOptions(servers=(a,))) as fleet,
        ):
            return fleet.served[a].context

    assert asyncio.run(context("mine")) == 4096
    with pytest.raises(ReproError, match="Serve at least 20,000"):
        asyncio.run(context("qwen3-32b"))
