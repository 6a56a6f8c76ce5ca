import resource
import signal
import subprocess
import sys
import time
from collections import Counter

import pandas as pd
import pytest

from repro.backends.opening import EngineOptions
from repro.core.errors import ReproError
from repro.protocol.profile import load_profile
from repro.protocol.vote import winner
from repro.run.pipeline import RunOptions, plan_study, run_study
from repro.store.database import FILE_NAME, holds_run, read_run, write_run
from repro.store.loading import load_run_data
from repro.store.provenance import read_steps
from repro.store.samples import register_study
from repro.store.status import run_status

SLOT = ["model", "effort", "dataset", "problem_id", "probe", "scale", "cue", "trial"]


@pytest.fixture
def run(tmp_path, tokenizer_folder, server):
    def go(problems, target="table1", folder="run", literal=False, **changes):
        settings = {"models": [str(tokenizer_folder)], "problems": problems, "budgets": [0, 8, 30]} | changes
        engines = EngineOptions(servers=(server,))
        study = plan_study([target], load_profile("own", **settings), engines)
        return run_study(study, tmp_path / folder, RunOptions(engines, literal=literal))

    return go


@pytest.fixture
def command(tmp_path, tokenizer_folder, server, sums):
    words = ["reproduce", "table1", "--model", tokenizer_folder, "--server", server, "--budgets", "0,8,30"]
    return [sys.executable, "-m", "repro", *words, "--problems", sums(40), "--run", tmp_path / "run"]


def samples(folder):
    with read_run(folder) as store:
        return load_run_data(store).samples.astype(dict.fromkeys(SLOT[:6], str)).set_index(SLOT).sort_index()


def stored(folder, columns="*"):
    with read_run(folder) as store:
        return store.query(f"SELECT {columns} FROM samples JOIN texts ON sample = id ORDER BY id")


def test_a_literal_run_draws_every_trial_with_its_own_seed_and_grades_it(run, sums, tmp_path):
    assert run(sums(), literal=True) == 3 * 3 * (4 + 8 + 8)
    assert len(set(stored(tmp_path / "run", "seed"))) == 180
    found, texts = samples(tmp_path / "run"), dict(stored(tmp_path / "run", "id, response"))
    solves = found.xs("solve", level="probe")
    assert list(solves["correct"]) == [texts[id_].endswith("{1}") for id_ in solves["sample_id"]]
    assert 0 < solves["correct"].mean() < 1
    assert found.groupby("effort")["thinking_tokens"].max().to_dict() == {"none": 0, "low": 8, "medium": 30}


def test_a_second_run_sends_nothing_and_another_target_only_what_is_new(run, sums, requests_seen):
    run(sums())
    requests_seen()
    assert (run(sums()), requests_seen()) == (0, [])
    assert run(sums(), "table2") == 3 * 3 * 5 * 4


def test_the_savings_leave_every_vote_and_every_unshared_sample_as_in_a_literal_run(run, sums, tmp_path):
    assert run(sums(10)) < 0.8 * run(sums(10), folder="literal", literal=True)
    quick, literal = (samples(tmp_path / name).drop(columns="sample_id") for name in ("run", "literal"))

    def votes(found):
        rated = found["rating"].dropna()
        return {key: winner(dict(enumerate(each))) for key, each in rated.groupby(SLOT[:-1])}

    assert votes(quick) == votes(literal)
    unshared = quick.query("not (effort == 'low' and probe == 'solve')")
    pd.testing.assert_frame_equal(unshared, literal.loc[unshared.index])
    low, medium = (quick.xs((effort, "solve"), level=["effort", "probe"]) for effort in ("low", "medium"))
    assert list(low["thinking_tokens"]) == list(medium["thinking_tokens"].clip(upper=8))


@pytest.mark.parametrize("change", [{"seed": 1}, {"max_tokens": 100}, {"budgets": [0, 9, 31]}])
def test_changed_settings_reuse_no_sample_and_lose_none(run, sums, tmp_path, change):
    run(sums())
    before = samples(tmp_path / "run")
    run(sums(), **change)
    shared = samples(tmp_path / "run").merge(before, on="sample_id")
    assert len(shared) == (len(before.xs("none", level="effort")) if "budgets" in change else 0)
    assert run(sums()) == 0
    pd.testing.assert_frame_equal(samples(tmp_path / "run"), before)


def test_a_reworded_problem_is_drawn_again_and_a_corrected_answer_only_graded_again(run, sums, tmp_path):
    run(sums())
    ones = samples(tmp_path / "run")["correct"].dropna()
    assert run(sums(answer="2")) == 0
    twos = samples(tmp_path / "run")["correct"].dropna()
    assert twos.any() and not (ones * twos).any()
    assert run(sums(question="And {n}?")) == len(samples(tmp_path / "run"))


def test_other_cues_replace_only_the_cued_samples(run, sums):
    run(sums(), "table2")
    assert run(sums(), "table2", cues=list("abcde")) == 3 * 3 * 5 * 4


def test_provenance(run, sums, tmp_path, tokenizer_folder):
    run(sums(), seed=5)
    with read_run(tmp_path / "run") as store:
        [step] = read_steps(store).values()
    assert (step["profile"]["seed"], step["profile"]["budgets"]) == (5, [0, 8, 30])
    assert len(step["revisions"][str(tokenizer_folder)]) == 40
    assert [len(digest) for digest in step["data"]["sums"].values()] == [64]
    assert step["versions"]["pandas"] == pd.__version__
    assert {file.name for file in (tmp_path / "run").iterdir()} - {".lock"} == {FILE_NAME}


def wait_for_samples(folder, count, process):
    while not (
        holds_run(folder) and (folder / f"{FILE_NAME}-wal").exists() and len(stored(folder, "id")) >= count
    ):
        assert process.poll() is None
        time.sleep(0.01)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_resumes_without_losing_or_repeating_a_sample(
    command, run, sums, tmp_path, requests_seen, stop
):
    folder = tmp_path / "run"
    with subprocess.Popen([*command, "--concurrency", "4"], stderr=subprocess.PIPE, text=True) as process:
        wait_for_samples(folder, 100, process)
        with pytest.raises(ReproError, match="Another process"), write_run(folder):
            pass
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    before, seeds = stored(folder), {seed for (seed,) in stored(folder, "seed")}
    with read_run(folder) as store:
        assert run_status(store)["missing"].sum() > 0
    requests_seen()
    assert run(sums(40)) == len(stored(folder)) - len(before) > 0
    assert stored(folder)[: len(before)] == before
    assert len(seeds & set(requests_seen())) == 0
    run(sums(40), folder="whole")
    resumed, whole = samples(folder).index, samples(tmp_path / "whole").index
    # A vote goes on for longer if one of its ratings was redrawn.
    assert whole.isin(resumed).all() and "solve" not in resumed.difference(whole).get_level_values("probe")
    with read_run(folder) as store:
        assert run_status(store)[["missing", "ungraded"]].to_numpy().sum() == 0


def test_a_full_disk_stops_the_run_with_a_message_and_loses_nothing(command, run, sums, tmp_path):
    run(sums(3))
    sums(40)
    before = stored(tmp_path / "run")

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    ended = subprocess.run(command, capture_output=True, text=True, preexec_fn=small_disk)
    assert ended.returncode == 2
    assert "Free some disk space" in ended.stderr and "Traceback" not in ended.stderr
    assert stored(tmp_path / "run")[: len(before)] == before
    run(sums(40))
    assert Counter(samples(tmp_path / "run").index.get_level_values("probe"))["solve"] == 40 * 3 * 4


def test_what_is_not_a_run_of_this_format_is_refused_untouched(tmp_path):
    with pytest.raises(ReproError, match="holds no run"), read_run(tmp_path):
        pass
    with write_run(tmp_path) as store:
        store.query("PRAGMA user_version = 99")
    with pytest.raises(ReproError, match="store format 99"), write_run(tmp_path):
        pass
    (tmp_path / FILE_NAME).write_text("some notes of mine\n" * 50)
    with pytest.raises(ReproError, match="not a run"), write_run(tmp_path):
        pass
    assert (tmp_path / FILE_NAME).read_text() == "some notes of mine\n" * 50


def test_a_target_that_needs_another_data_set_is_refused(run, sums):
    with pytest.raises(ReproError, match="need problems from e2h-arc or e2h-codeforces"):
        run(sums(), "figure_a1")


def test_a_trial_under_other_settings_gives_way_to_the_papers_model(sums, tmp_path):
    with write_run(tmp_path) as store:
        for cap in (9000, 40_000):
            profile = load_profile("own", models=["qwen3-14b"], problems=sums(), max_tokens=cap)
            register_study(store, plan_study(["table1"], profile, EngineOptions()))
        assert set(run_status(store)["model"]) == {"qwen3-14b"}
