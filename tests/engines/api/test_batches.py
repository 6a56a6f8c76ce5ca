"""Batch jobs. A variant's first sample always goes singly, so a job holds one request fewer than are drawn."""

import copy
from collections import Counter

import pytest

from repro.core.errors import ReproError
from repro.core.records import Reply
from repro.engines.api import batch, opening
from repro.engines.api.rehearsal.script import ScriptedReply
from repro.engines.api.spending import spent, unconfirmed
from repro.engines.base import SampleError
from tests.engines.api.drawing import abandon, draw, low, requests
from tests.engines.api.providers import Notes
from tests.engines.api.test_faults import drop, openai_error


def assert_paid_once_each(provider, asked, replies):
    assert [reply.response for reply in replies] == [f"On {r.messages[0].content}" for r in asked]
    assert set(Counter(call.prompt for call in provider.billed).values()) == {1}


def creating(request):
    return request.method == "POST" and "batch" in request.path


def test_results_reach_their_own_requests_at_half_price(provider, journal, monkeypatch):
    monkeypatch.setattr(batch, "JOB_REQUESTS", 4)
    asked = requests(low(provider), 11)
    single, *batched = replies = draw(asked, journal, batch=True)
    assert_paid_once_each(provider, asked, replies)
    assert len(provider.stage.jobs) == 3
    assert [reply.dollars for reply in batched] == [pytest.approx(single.dollars / 2)] * 10
    assert (spent(journal), unconfirmed(journal)) == (pytest.approx(single.dollars * 6), 0)


@pytest.mark.parametrize(("count", "choice", "jobs"), [(5, None, 1), (4, None, 0), (5, False, 0)])
def test_large_runs_are_batched_by_default(openai, journal, monkeypatch, count, choice, jobs):
    monkeypatch.setattr(opening, "BATCH_FROM", 5)
    draw(requests(low(openai), count), journal, batch=choice)
    assert len(openai.stage.jobs) == jobs


def test_a_job_stays_within_the_size_limit(gemini, journal, monkeypatch):
    monkeypatch.setattr(batch, "JOB_BYTES", 600)
    draw(requests(low(gemini), 7), journal, batch=True)
    assert [len(job["results"]) for job in gemini.stage.jobs.values()] == [2, 2, 2]


class Snapshots(Notes):
    """Keeps what a kill after each write would leave, here and at the provider."""

    def __init__(self, provider):
        super().__init__()
        self.provider, self.moments = provider, []

    def put(self, topic, key, value):
        self.keep()
        super().put(topic, key, value)
        self.keep()

    def keep(self):
        moment = copy.deepcopy((self.topics, self.provider.stage.jobs, self.provider.billed))
        if moment not in self.moments and self.provider.billed:
            self.moments.append(moment)


def test_a_kill_at_any_write_pays_for_no_job_twice(provider):
    asked, watched = requests(low(provider), 6), Snapshots(provider)
    draw(asked, watched, batch=True)
    assert len(watched.moments) >= 7
    for topics, provider.stage.jobs, provider.billed in watched.moments[1:]:
        journal = Notes()
        journal.topics = topics
        replies = draw(asked[1:], journal, batch=True)
        assert_paid_once_each(provider, asked[1:], replies)
        singly = sum(not call.batch for call in provider.billed)
        assert spent(journal) == pytest.approx(spent(watched) / 3.5 * (singly + (6 - singly) / 2))
        assert unconfirmed(journal) == 0


def test_a_running_job_is_collected_even_without_batching(provider, journal):
    asked, provider.holding = requests(low(provider), 5), True
    abandon(asked[:4], journal, lambda: provider.stage.jobs, batch=True)
    assert unconfirmed(journal) > 0.1
    provider.holding = False
    assert_paid_once_each(provider, asked[1:], draw(asked[1:], journal, batch=False))
    assert (len(provider.stage.jobs), unconfirmed(journal)) == (1, 0)


def test_a_job_whose_creation_was_not_confirmed_is_found_and_not_repeated(provider, journal):
    async def create_then_drop(request, handler):
        return await handler(request) and await drop(request, handler) if creating(request) else None

    provider.interrupts, asked = [create_then_drop], requests(low(provider), 4)
    assert_paid_once_each(provider, asked, draw(asked, journal, batch=True))
    assert not provider.interrupts and len(provider.stage.jobs) == 1


def test_an_outage_while_waiting_loses_nothing(provider, journal):
    provider.answer(503, {"error": {"code": 503, "message": "Down"}}, times=6, path="batches/job0")
    asked = requests(low(provider), 3)
    assert_paid_once_each(provider, asked, draw(asked, journal, batch=True))
    assert not provider.interrupts


def test_an_expired_job_keeps_what_it_finished_and_the_rest_is_drawn_again(provider, journal):
    provider.endings, asked = ["expired"], requests(low(provider), 7)
    first = draw(asked, journal, batch=True)
    left = [request for request, reply in zip(asked, first, strict=True) if isinstance(reply, SampleError)]
    assert len(left) == {"openai": 3, "gemini": 6}[provider.engine]
    assert not any(reply.begun for reply in first if isinstance(reply, SampleError))
    assert_paid_once_each(provider, left, draw(left, journal, batch=True))
    assert unconfirmed(journal) == 0


def test_items_fail_singly(provider, journal):
    provider.plays = [
        ScriptedReply("first", 0, 1, 1),
        ScriptedReply(status=500),
        ScriptedReply(status=429),
        ScriptedReply(ending="filtered"),
    ]
    replies = draw(requests(low(provider), 7), journal, batch=True)
    assert Counter(map(type, replies)) == {Reply: 4, SampleError: 3}
    assert sorted(error.begun for error in replies if isinstance(error, SampleError)) == [False, True, True]
    assert spent(journal) > 0.04  # the line that failed counts at its worst case


def test_a_line_that_failed_while_the_run_was_away_is_not_redrawn_unseen(provider, journal):
    asked, provider.holding = requests(low(provider), 2), True
    provider.plays = [ScriptedReply("first", 0, 1, 1), ScriptedReply(status=500)]
    abandon(asked, journal, lambda: provider.stage.jobs, batch=True)
    provider.holding = False
    assert draw(asked[1:], journal, batch=True)[0].begun


@pytest.mark.parametrize(("ending", "word"), [("cancelled", "was cancelled"), ("failed", "failed")])
def test_a_cancelled_or_failed_job_stops_the_run_and_the_next_goes_on(provider, journal, ending, word):
    provider.endings, asked = [ending], requests(low(provider), 5)
    error = draw(asked, journal, batch=True)[-1]
    assert isinstance(error, ReproError) and word in str(error) and len(provider.stage.jobs) == 1
    assert_paid_once_each(provider, asked[1:], draw(asked[1:], journal, batch=True))


def test_jobs_shrink_to_fit_the_accounts_queue(provider, journal):
    provider.queue_limit, asked = 3, requests(low(provider), 14)
    assert_paid_once_each(provider, asked, draw(asked, journal, batch=True))
    assert unconfirmed(journal) == 0


def test_a_queue_without_room_stops_the_run(provider, journal):
    provider.queue_limit = 0
    _, *errors = draw(requests(low(provider), 5), journal, batch=True)
    assert all("--no-batch" in str(error) for error in errors) and unconfirmed(journal) == 0


@pytest.mark.parametrize(
    ("status", "code", "remedy"),
    [(400, "billing_hard_limit_reached", "Add credit"), (404, None, "--no-batch")],
)
def test_a_refused_job_costs_nothing(openai, journal, status, code, remedy):
    openai.answer(status, openai_error("invalid_request_error", code), path="batches")
    single, error = draw(requests(low(openai), 2), journal, batch=True)
    assert isinstance(error, ReproError) and remedy in str(error)
    assert (spent(journal), unconfirmed(journal)) == (single.dollars, 0)


def test_a_job_that_the_provider_does_not_know_stops_the_run_once(provider, journal):
    asked, provider.holding = requests(low(provider), 3), True
    abandon(asked, journal, lambda: provider.seen and "job0" in provider.seen[-1][0], batch=True)
    provider.stage.jobs.clear()
    assert "another account" in str(draw(asked[1:], journal, batch=False)[0]) and len(provider.billed) == 3
    assert all(isinstance(reply, Reply) for reply in draw(asked[1:], journal, batch=False))


def test_a_finished_job_without_results_is_not_paid_for_again(gemini, journal):
    gemini.answer(200, {"name": "batches/job0", "metadata": {"state": "BATCH_STATE_SUCCEEDED"}}, path="job0")
    asked = requests(low(gemini), 3)
    assert "gives no results" in str(draw(asked, journal, batch=True)[-1])
    assert_paid_once_each(gemini, asked[1:], draw(asked[1:], journal, batch=True))


def test_an_item_that_is_called_invalid_is_tried_singly(openai, journal):
    openai.plays = [ScriptedReply("first", 0, 1, 1), ScriptedReply(status=400)]
    assert isinstance(draw(requests(low(openai), 2), journal, batch=True)[1], Reply)
    assert [call.batch for call in openai.billed] == [False, False]
