"""The order of the work and the handling of failures, on engines that a test controls."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager

import pytest

from repro.core.console import progress
from repro.core.errors import ReproError
from repro.core.records import Dataset, Problem, Reply
from repro.engines.base import Engine, SampleError
from repro.protocol.allocation import Series
from repro.protocol.profile import load_profile
from repro.protocol.study import design_study
from repro.protocol.targets import Ask, find_targets
from repro.run.dispatcher import RunProgress
from repro.run.scheduler import Scheduler
from repro.store.database import write_run
from repro.store.recorder import Recorder
from repro.store.samples import register_study
from repro.store.status import failure_reasons, run_status


class Obliging(Engine):
    concurrency = 8

    def __init__(self, fault=lambda request: None):
        self.requests, self.opened, self.fault = [], [], fault
        self.in_flight = self.most_in_flight = 0

    async def draw(self, request):
        self.requests.append(request)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        await asyncio.sleep(0.001)
        self.in_flight -= 1
        response = self.fault(request) or (request.labels[0] if request.labels else f"answer {request.key}")
        return Reply(response, "hidden thinking", 1, 1, 1, "stop", "obliging")

    @asynccontextmanager
    async def open(self, variants, samples):
        self.opened.append(variants[0].source)
        yield self


@pytest.fixture
def store(tmp_path):
    with write_run(tmp_path) as opened:
        yield opened


def schedule(store, engine, target="table1", problems=2, look=None, **changes):
    dataset = Dataset("d", "user", tuple(Problem("d", str(n), "math", f"Q{n}") for n in range(problems)), {})
    profile = load_profile("own", **{"models": ["a"], "budgets": [0]} | changes)
    study = design_study(find_targets([target]), profile, [dataset])
    scheduler = Scheduler(study, register_study(store, study), engine.open, literal=False)
    with Recorder(store) as recorder, progress("", scheduler.owed) as meter:
        run_progress = RunProgress(recorder, meter)
        asyncio.run(scheduler.run(run_progress, look and (lambda each: recorder.flush() or look(each))))
    return run_progress


def test_problems_go_in_order_and_the_engine_is_kept_full(store):
    engine = Obliging()
    schedule(store, engine, problems=30)
    order = [int(request.group.split("/")[1]) for request in engine.requests]
    assert (order, engine.most_in_flight) == (sorted(order), engine.concurrency)


def test_models_take_turns_in_growing_rounds_and_shared_weights_load_once(store):
    engine = Obliging()
    schedule(store, engine, problems=70, models=["a", "b"], budgets=[0, 5, 9], trials=1, ratings=1)
    assert engine.opened == ["a", "b", "a"]
    first_of_b = next(n for n, request in enumerate(engine.requests) if request.variant.model == "b")
    assert len({request.group for request in engine.requests[:first_of_b]}) == 40
    assert Counter(request.variant.model for request in engine.requests) == {"a": 630, "b": 630}


@pytest.mark.parametrize(("problems", "models", "starts"), [(165, "abcd", 7), (658, "abcdef", 16)])
def test_the_papers_profiles_start_few_servers(store, problems, models, starts):
    engine = Obliging()
    engine.concurrency = 256
    schedule(store, engine, "figure2", problems, models=list(models), ratings=1)
    assert len(engine.opened) == starts


@pytest.mark.parametrize("solved_earlier", [False, True])
def test_an_after_solving_rating_sees_the_visible_answer_of_its_trial(store, solved_earlier):
    engine = Obliging()
    if solved_earlier:
        schedule(store, engine, problems=1, trials=3)
    schedule(store, engine, "figure4", problems=1, trials=3)
    answers = [f"answer {request.key}" for request in engine.requests if not request.labels]
    shown = [request.messages[1].content for request in engine.requests if len(request.messages) == 3]
    assert Counter(shown) == Counter([*answers, answers[0]])


def test_a_failure_is_retried_then_missing_then_drawn_by_the_next_run(store):
    def fault(request):
        if request.group == "d/0" and not request.labels:
            raise SampleError("overloaded")

    engine = Obliging(fault)
    assert schedule(store, engine).failed == 4
    assert sorted(Counter(r.key for r in engine.requests).values())[-5:] == [1, 3, 3, 3, 3]
    assert (run_status(store)["missing"].sum(), failure_reasons(store)) == (4, {"overloaded": 4})
    assert schedule(store, Obliging()).drawn == 4
    assert (run_status(store)["missing"].sum(), failure_reasons(store)) == (0, {})


def test_a_rating_outside_its_labels_is_never_stored(store):
    schedule(store, Obliging(lambda request: request.labels and "very"))
    assert store.query("SELECT count(*), count(rating) FROM samples") == [(8, 0)]
    assert failure_reasons(store) == {"the rating 'very' is none of the labels": 32}


def test_an_engine_that_fails_everything_stops_the_run(store):
    def fault(request):
        raise SampleError("broken")

    engine = Obliging(fault)
    with pytest.raises(ReproError, match=r"failed in a row.*broken"):
        schedule(store, engine, problems=100)
    assert len(engine.requests) < 700


def test_a_stop_keeps_what_was_in_flight(store):
    def fault(request):
        if request is engine.requests[2]:
            raise ReproError("no credit")

    engine = Obliging(fault)
    with pytest.raises(ReproError, match="no credit"):
        schedule(store, engine, problems=50)
    assert store.query("SELECT count(*) FROM samples") == [(len(engine.requests) - 1,)]
    assert len(engine.requests) <= 2 * engine.concurrency


def test_until_decided_draws_whole_problems_for_a_table_and_stops_when_told(store):
    engine, looks = Obliging(), []

    def look(allocation):
        looks.append(allocation.problems)
        return None if allocation.problems == 60 else allocation.advanced([])

    schedule(store, engine, problems=200, trials=2, ratings=1, budgets=[8192], look=look)
    assert (looks, engine.opened) == ([40, 60], ["a"])
    assert Counter(request.group for request in engine.requests) == {f"d/{n}": 4 for n in range(60)}


def test_until_decided_draws_for_a_takeaway_only_what_is_wanted_and_nothing_twice(store):
    engine, hard = Obliging(), Ask("solve", cue=5)
    wanted = [{Series("a", effort, hard) for effort in ("none", "medium")}]
    after = []

    def look(allocation):
        after.append(len(engine.requests))
        return allocation.advanced(wanted)

    schedule(store, engine, "takeaway3", 70, look, budgets=[0, 1024, 8192], ratings=1)
    first = 40 * (6 * (4 + 2 + 1) + 3)
    assert after == [first, first + 30 * (4 + 1), first + 30 * 5 + 70, first + 30 * 5 + 70 + 140]
    assert len({request.key for request in engine.requests}) == len(engine.requests)


def test_until_decided_does_not_try_a_failed_sample_at_every_look(store):
    def fault(request):
        if request.group == "d/0":
            raise SampleError("it broke")

    engine = Obliging(fault)
    ended = schedule(store, engine, "figure2", 100, lambda allocation: allocation.advanced([]), ratings=1)
    assert (ended.failed, ended.drawn) == (1, 99)


def test_models_add_up_under_one_profile_and_not_across_profiles(store):
    schedule(store, Obliging())
    schedule(store, Obliging(), models=["b"])
    assert list(run_status(store)["model"]) == ["a", "b"]
    schedule(store, Obliging(), models=["c"], name="other")
    assert list(run_status(store)["model"]) == ["c"]
