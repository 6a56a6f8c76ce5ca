"""Which draws count as thrown away, and how that is shown."""

import asyncio
import json
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest
from aiohttp import web

from repro.backends.opening import EngineOptions, open_backend
from repro.core import console
from repro.core.errors import ReproError
from repro.engines.base import SampleError, Tokens
from repro.engines.drafts import draft_of
from repro.engines.forcing import ForcingEngine
from repro.engines.preflight import ODD_LABELS, preflight
from repro.report.status import status_lines
from repro.store.database import read_run, write_run
from repro.store.importing import import_table
from repro.store.status import gaps_by_cue, run_status
from tests.engines.scripted import scripted_engine, variant
from tests.faulty_server import serving
from tests.run.test_scheduler import Obliging, schedule


@pytest.fixture
def store(tmp_path):
    with write_run(tmp_path) as opened:
        yield opened


def redrawn(store):
    rows = store.query(
        "SELECT effort, cue, redrawn FROM current_samples JOIN draws ON sample = id WHERE redrawn"
    )
    return Counter(rows)


def opened_as(engine):
    @asynccontextmanager
    async def opener(variants, samples):
        yield engine

    engine.open = opener
    return engine


@pytest.mark.parametrize("begun", [False, True])
def test_only_draws_that_began_are_counted_and_the_count_survives_a_resume(store, begun):
    def fault(request):
        if "very hard question" in request.messages[0].content:
            raise SampleError("broke", begun=begun)

    schedule(store, Obliging(fault), "cues")
    assert gaps_by_cue(run_status(store)) == ["Missing: 8 (by cue: very hard 8)."]
    schedule(store, Obliging(), "cues")
    assert redrawn(store) == ({("none", 5, 3): 8} if begun else {})
    sentences = ["Redrawn after generation had begun: 8 (by cue: very hard 8)."]
    assert gaps_by_cue(run_status(store)) == sentences * begun
    assert not store.query("SELECT * FROM unfinished")


@pytest.mark.parametrize("repeatable", [False, True])
def test_a_stop_leaves_nothing_redrawn_where_a_seed_fixes_the_reply(store, repeatable):
    def stop(request):
        raise ReproError("stopped")

    engine = Obliging(stop)
    engine.repeatable = repeatable
    with pytest.raises(ReproError, match="stopped"):
        schedule(store, engine, "cues")
    schedule(store, Obliging(), "cues")
    assert redrawn(store).total() == (0 if repeatable else engine.concurrency)


def test_a_vote_goes_on_until_it_is_decided_without_its_redrawn_ratings(store):
    engine = Obliging(
        lambda request: "no label" if len(engine.requests) <= 4 and request is engine.requests[0] else None
    )
    schedule(store, engine, "figure2", problems=1)
    assert store.query("SELECT count(*) FROM samples") == [
        (6,)
    ]  # the first trial breaks ties, so it takes five others


@pytest.mark.parametrize("status", [500, 503, 504])
def test_a_server_is_asked_three_times_for_a_sample(store, status):
    asked = []

    async def fail(request):
        asked.append(request)
        return web.Response(status=status)

    async def models(request):
        return web.json_response({"data": [{"id": "a", "max_model_len": 65536}]})

    @asynccontextmanager
    async def opener(variants, samples):
        async with open_backend(
            [replace(variants[0], engine="vllm")], EngineOptions(servers=(url,))
        ) as backend:
            yield ForcingEngine(backend, scripted_engine().chat)

    (engine := Obliging()).open = opener
    with serving([web.post("/v1/completions", fail), web.get("/{any:.*}", models)]) as url:
        assert schedule(store, engine, "cues", problems=1, trials=1).failed == 6
    assert len(asked) == 6 * 3


@pytest.mark.parametrize(
    ("failure", "keeps", "counts"),
    [
        (SampleError("broke", begun=True), False, 6),
        (ReproError("gone"), False, 6),
        (ReproError("gone"), True, 0),
    ],
)
def test_shared_thinking_that_is_lost_counts_for_every_effort(store, failure, keeps, counts):
    engine, broken = opened_as(scripted_engine("m" * 50, context=50_000)), set()
    engine.concurrency, complete = 6, engine.backend.complete

    async def breaking(call):
        if not call.stop_text:
            return await complete(call)
        draft = draft_of(call)
        if len(broken) < 6:
            broken.add(call.seed)
            draft.ids, draft.unseen = engine.chat.encode("kept"), not keeps
            await asyncio.sleep(0.01)
            raise failure
        return Tokens((draft.ids + engine.chat.encode("m" * 50))[: call.max_tokens])

    engine.backend.complete = breaking
    settings = {"target": "cues", "problems": 1, "trials": 1, "budgets": [8, 30]}
    if isinstance(failure, ReproError):
        with pytest.raises(ReproError):
            schedule(store, engine, **settings)
    schedule(store, engine, **settings)
    assert run_status(store)[["stored", "redrawn"]].to_numpy().tolist() == [[6, counts]] * 2
    assert store.query("SELECT total(thinking LIKE 'kept%') FROM texts") == [(12 * keeps,)]


def test_one_dropped_connection_does_not_fail_the_preflight():
    engine, drops = scripted_engine(answer=ODD_LABELS[0]), [SampleError("broke", begun=True)]
    complete = engine.backend.complete

    async def dropping(call):
        if drops:
            raise drops.pop()
        return await complete(call) if call.labels else Tokens([5] * call.max_tokens)

    engine.backend.complete = dropping
    asyncio.run(preflight(engine, variant(0)))
    assert not drops


def test_status_shows_an_unknown_token_count_as_unknown(tmp_path):
    row = {"dataset": "d", "problem_id": "1", "probe": "solve", "trial": 0, "correct": True, "effort": "none"}
    rows = [row | {"model": "a"}, row | {"model": "b", "answer_tokens": 1200}]
    (tmp_path / "table.jsonl").write_text("\n".join(map(json.dumps, rows)))
    import_table(tmp_path / "table.jsonl", tmp_path / "run")
    with read_run(tmp_path / "run") as store:
        lines = "\n".join(status_lines(store)).splitlines()
    assert [line.split()[-2:] for line in lines[2:4]] == [["unknown", "unknown"], ["0", "1,200"]]
    assert lines[-1] == "Solutions without a token count, which the totals leave out: 1."


def test_progress_counts_neither_as_done_nor_as_left_what_was_not_needed(monkeypatch, capfd):
    monkeypatch.setattr(console, "LOG_LINE_SECONDS", 0)
    with console.progress("Samples", 16) as meter:
        meter.drop(4)
        meter.advance(4)
    assert "Samples: 4 done, up to 8 left" in capfd.readouterr().err
