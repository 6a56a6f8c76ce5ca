"""The replay that counts decoding steps, on replies whose counts can be worked out by hand."""

import shutil

import numpy as np
import pytest

from benchmarks.replay import clients
from benchmarks.replay.__main__ import INSPECT, KIT, SPACED, replay
from benchmarks.replay.drafter import Drafter, Sequence
from benchmarks.replay.outputs import Outputs, Solution
from repro.core.records import Problem
from repro.cost.cards import named_machine
from repro.protocol.recordings import SampleKey

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="the replay needs a C compiler")

PROMPT, REPLY = [1, 2, 3], list(range(10, 29))


def steps(drafter, prompt, reply, checked=8):
    sequence = Sequence(np.int32(prompt), np.int32(reply))
    taken = drafter.decode([sequence], 1, checked, room=1000)
    drafter.remember(sequence)
    return taken


def test_a_finished_reply_is_drafted_from_and_only_as_far_as_is_checked():
    drafter = Drafter(1024, 8)
    assert [steps(drafter, PROMPT, REPLY, checked) for checked in (8, 8, 2, 0)] == [19, 3, 7, 19]


def test_without_a_corpus_a_reply_drafts_only_from_itself():
    drafter = Drafter(0, 8)
    assert [steps(drafter, PROMPT, REPLY), steps(drafter, PROMPT, REPLY), steps(drafter, REPLY, REPLY)] == [
        19,
        19,
        3,
    ]


def test_a_reply_that_has_left_the_corpus_is_no_help():
    drafter = Drafter(32, 8)
    others = list(range(50, 69))
    assert [steps(drafter, PROMPT, reply) for reply in (REPLY, others, REPLY)] == [19, 19, 19]


def test_earlier_replies_vote_where_they_differ():
    drafter, rarer = Drafter(1024, 8), [*REPLY[:4], *range(50, 65)]
    for reply in (REPLY, REPLY, rarer):
        steps(drafter, PROMPT, reply)
    assert steps(drafter, PROMPT, REPLY) == 3


@pytest.mark.parametrize(("side", "thinking"), [(INSPECT, 1024 + 2000), (KIT, 2000), (SPACED, 2000)])
def test_each_side_generates_every_recorded_solution_once(monkeypatch, side, thinking):
    monkeypatch.setattr(clients, "encode", lambda text: np.int32([len(text)]))
    problems = [Problem("d", name, "math", f"Question {name}") for name in "abc"]
    fresh = iter(range(1000, 10**7))
    solutions = {
        SampleKey("deepseek-qwen3-8b", effort, problem.id, 0, trial): Solution(
            np.fromiter(fresh, np.int32, length), np.fromiter(fresh, np.int32, 9), cut=True
        )
        for effort, length in (("none", 0), ("low", 1024), ("medium", 2000))
        for problem in problems
        for trial in range(4)
    }
    counts = replay(side, Outputs("deepseek-qwen3-8b", problems, solutions), "table1", named_machine("4090"))
    assert counts.tokens == counts.sequence_steps == 3 * 4 * (thinking + 3 * 10)
    assert 2000 < counts.steps < counts.tokens / 8
