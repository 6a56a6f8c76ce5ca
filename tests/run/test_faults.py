"""Whole studies through drops, stalls and kills that depend on a reply's length and on its cue.

Each must end with the clean run's figures, within sampling error, or with no verdict and the cause.
"""

import json
import os
import signal
import subprocess
import sys
import time
from functools import cache
from typing import NamedTuple

import pandas as pd
import pytest

from repro.analysis.analyse import analyse
from repro.backends.opening import EngineOptions
from repro.engines import silence, vllm
from repro.engines.api import retry
from repro.protocol.profile import load_profile
from repro.protocol.targets import find_targets
from repro.report.status import status_lines
from repro.run import watching
from repro.run.pipeline import RunOptions, plan_study, run_study
from repro.store.database import read_run
from repro.store.loading import load_run_data
from repro.store.status import waiting_note
from tests.faulty_server import Faults, faulty_server

PROBLEMS = 30
TOKENS = "hard_cues_cost_more_than_easy"


class Outcome(NamedTuple):
    solutions: pd.DataFrame
    claims: dict
    status: str

    @property
    def unknown(self):
        """How many solutions are redrawn or missing."""
        return PROBLEMS * 6 * 4 - (self.solutions["redrawn"] == 0).sum()


class Rig:
    def __init__(self, folders, tokenizer_folder):
        self.folders, self.tokenizer_folder = folders, tokenizer_folder
        self.problems = folders.mktemp("problems") / "sums.jsonl"
        rows = [{"id": n, "kind": "math", "question": f"Problem {n}", "answer": "1"} for n in range(PROBLEMS)]
        self.problems.write_text("".join(json.dumps(row) + "\n" for row in rows))
        self.clean = cache(lambda way, factor: self.study(way, Faults(hard_cue_factor=factor)))

    def draw(self, way, url, folder, concurrency=16):
        settings = {"models": [str(self.tokenizer_folder)]}
        if way == "endpoint":
            settings = {"models": ["m"], "endpoints": {"m": f"{url}/v1"}}
        engines = EngineOptions(servers=(url,) * (way == "server"), concurrency=concurrency)
        profile = load_profile("own", problems=self.problems, budgets=[0], **settings)
        run_study(plan_study(["takeaway3"], profile, engines), folder, RunOptions(engines, confirm=bool))

    def study(self, way, faults):
        folder = self.folders.mktemp("run")
        with faulty_server(self.tokenizer_folder, faults) as url:
            self.draw(way, url, folder)
        return outcome(folder)


def outcome(folder):
    with read_run(folder) as store:
        run_data, status = load_run_data(store), "\n".join(status_lines(store))
    claims = analyse(run_data, find_targets(["takeaway3"]))[0].claims
    solutions = run_data.samples.query("probe == 'solve'")
    return Outcome(solutions, {claim.name: claim for claim in claims}, status)


@pytest.fixture(scope="module")
def rig(tmp_path_factory, tokenizer_folder):
    return Rig(tmp_path_factory, tokenizer_folder)


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(vllm, "FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(retry, "SECOND", 0.001)
    monkeypatch.setattr(silence, "TICK_SECONDS", 0.05)


def assert_same_means(found, clean):
    for column in ("answer_tokens", "correct"):
        ours, theirs = found.solutions[column], clean.solutions[column]
        assert abs(ours.mean() - theirs.mean()) < 2.5 * theirs.sem(), column


def assert_unbiased(found, clean):
    if not found.unknown:
        assert_same_means(found, clean)
        assert found.claims[TOKENS].verdict == clean.claims[TOKENS].verdict
        return
    assert "by cue" in found.status
    for name, claim in found.claims.items():
        truth = clean.claims[name]
        assert claim.low <= truth.value <= claim.high, name
        # Pieces have seeds of their own, so a claim that the clean run left open can be decided by luck.
        if claim.verdict != truth.verdict and (name == TOKENS or truth.verdict != "undecided"):
            assert claim.verdict == "undecided", name
            assert "redrawn" in claim.note or "missing" in claim.note, name


@pytest.mark.parametrize(
    ("way", "kind", "only_hard"),
    [
        ("server", "cut", False),
        ("server", "stall", True),
        ("server", "429", False),
        ("endpoint", "429", True),
    ],
)
def test_faults_that_lose_no_draw_leave_the_figures_and_the_verdict(rig, monkeypatch, way, kind, only_hard):
    monkeypatch.setattr(silence, "BETWEEN_TOKENS_SECONDS", 0.2)
    found = rig.study(way, faults := Faults(kind, only_hard))
    assert faults.struck > 50
    assert (found.unknown, found.claims[TOKENS].verdict) == (0, "confirmed")
    assert_unbiased(found, rig.clean(way, 1.6))


@pytest.mark.parametrize(
    ("way", "kind", "only_hard"),
    [
        ("server", "drop", False),
        ("server", "504", True),
        ("server", "silence", True),
        ("endpoint", "cut", False),
        ("endpoint", "504", True),
        ("endpoint", "stall", True),
    ],
)
def test_draws_that_are_lost_for_their_length_decide_nothing(rig, monkeypatch, capfd, way, kind, only_hard):
    """The model whose hard cues alone fail has no cue effect, and seems to save tokens if those are drawn afresh."""
    if kind == "silence":
        monkeypatch.setattr(silence, "FIRST_TOKEN_SECONDS", 0.5)
    if kind == "stall":
        monkeypatch.setattr("repro.engines.api.silence.SHORTEST_SECONDS", 0.1)
    factor = 1 if only_hard else 1.6
    found = rig.study(way, Faults(kind, only_hard, hard_cue_factor=factor))
    assert found.unknown
    assert_unbiased(found, rig.clean(way, factor))
    redrawn = found.solutions.query("redrawn > 0")
    by_cue = f"very hard {(redrawn['cue'] == 5).sum()}"
    assert by_cue in found.status and by_cue in capfd.readouterr().err
    if way == "server":  # where pieces get through, only the first few are lost
        assert found.unknown <= 32
        assert_same_means(found, rig.clean(way, factor))


def test_a_run_that_is_interrupted_during_long_replies_continues_them(rig, tmp_path, capfd):
    faults = Faults("kill", most=0, kill=lambda: os.kill(os.getpid(), signal.SIGINT))
    with faulty_server(rig.tokenizer_folder, faults) as url:
        for faults.most in range(1, 6):
            with pytest.raises(KeyboardInterrupt):
                rig.draw("server", url, tmp_path, concurrency=1)
        said = capfd.readouterr().err
        rig.draw("server", url, tmp_path)
    assert said.count(watching.STOPPING) == 5 and "kept to be continued: 1." in said
    found = outcome(tmp_path)
    assert not found.unknown
    assert_unbiased(found, rig.clean("server", 1.6))


@pytest.mark.parametrize("way", ["server", "endpoint"])
def test_what_a_kill_catches_in_flight_is_missing_and_then_redrawn(rig, tmp_path, way):
    """The long replies hang, so in the end they are all that is in flight."""
    faults = Faults("stall", only_hard=True, most=4)
    with faulty_server(rig.tokenizer_folder, faults) as url:
        model = (
            [rig.tokenizer_folder, "--server", url] if way == "server" else ["m", "--endpoint", f"{url}/v1"]
        )
        words = [
            "takeaway3",
            "--model",
            *model,
            "--problems",
            rig.problems,
            "--budgets",
            "0",
            "--run",
            tmp_path,
        ]
        command = [sys.executable, "-m", "repro", "reproduce", *words, "--concurrency", "4", "--yes"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            while faults.struck < 4 or unfinished(tmp_path) != 4:
                assert process.poll() is None
                time.sleep(0.1)
            process.kill()
        rig.draw(way, url, tmp_path)
    found = outcome(tmp_path)
    assert set(found.solutions.query("redrawn > 0")["cue"]) <= {4, 5}
    assert found.unknown == 4 and found.claims[TOKENS].verdict == "confirmed"
    assert_unbiased(found, rig.clean(way, 1.6))


def unfinished(folder):
    time.sleep(0.5)
    with read_run(folder) as store:
        return len(load_run_data(store).unfinished)


@pytest.mark.parametrize("way", ["server", "endpoint"])
def test_a_stalled_run_says_what_it_waits_for(rig, tmp_path, monkeypatch, capfd, way):
    monkeypatch.setattr(watching, "TICK_SECONDS", 0.05)
    monkeypatch.setattr(watching, "QUIET_SECONDS", 0.5)
    seen = []

    def look_and_stop():
        while "In flight" not in "".join(seen[-1:]):
            time.sleep(0.05)
            with read_run(tmp_path) as store:
                seen.append(status_lines(store)[-1])
        os.kill(os.getpid(), signal.SIGINT)

    faults = Faults("kill", most=1, kill=look_and_stop)
    with faulty_server(rig.tokenizer_folder, faults) as url, pytest.raises(KeyboardInterrupt):
        rig.draw(way, url, tmp_path, concurrency=1)
    assert "In flight: 1, the oldest on sums/" in seen[-1]
    assert way == "endpoint" or f"Waiting for {url}, which has sent no token" in seen[-1]
    assert "In flight: 1, the oldest on sums/" in capfd.readouterr().err
    with read_run(tmp_path) as store:
        assert not waiting_note(store)


@pytest.fixture(autouse=True)
def interruptible():
    """A shell starts its background jobs with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
