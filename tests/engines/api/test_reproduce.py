"""API models through the whole pipeline."""

import json
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing

import pytest

from benchmarks import dollars
from repro.backends.opening import EngineOptions
from repro.core.errors import ReproError
from repro.cost.estimate import estimate
from repro.engines.api.spending import spent
from repro.protocol.profile import load_profile
from repro.run.pipeline import RunOptions, plan_study, run_study
from repro.store.database import read_run
from tests.engines.api.providers import KEYS
from tests.engines.api.test_faults import openai_error


@pytest.fixture
def problems(tmp_path):
    rows = [
        {"id": f"p{n}", "kind": "math", "question": f"What is {n} + 1?", "answer": n + 1} for n in range(2)
    ]
    (tmp_path / "problems.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return tmp_path / "problems.jsonl"


def query(run, sql):
    with closing(sqlite3.connect(run / "run.sqlite")) as db:
        return db.execute(sql).fetchall()


def test_a_run_needs_consent_stops_at_its_cap_and_its_plan_shrinks(openai, problems, tmp_path):
    run, engines = tmp_path / "run", EngineOptions()
    study = plan_study(["table1"], load_profile("own", models=["gpt-5-mini"], problems=problems), engines)
    with pytest.raises(ReproError, match="Nothing was spent"):
        run_study(study, run, RunOptions())
    assert not openai.seen

    with pytest.raises(ReproError, match="stopped at its cap"):
        run_study(study, run, RunOptions(EngineOptions(max_dollars=0.085)))
    with read_run(run) as store:
        assert (
            store.query("SELECT count(*) FROM samples") == [(len(openai.billed),)]
            and 0 < spent(store) < 0.085
        )
        assert (
            0 < estimate(study, store, engines, False).dollars < estimate(study, None, engines, False).dollars
        )

    run_study(study, run, RunOptions(EngineOptions(max_dollars=5)))
    assert len(openai.billed) == 2 * 3 * (4 + 4 + 4)
    with read_run(run) as store:
        assert not estimate(study, store, engines, False).paid


def test_a_tight_cap_does_not_split_a_study_into_rounds(openai, problems, tmp_path, monkeypatch):
    monkeypatch.setattr("repro.engines.api.opening.BATCH_FROM", 5)
    profile = load_profile("own", models=["gpt-5-mini"], problems=problems)
    study = plan_study(["table1"], profile, EngineOptions())
    assert run_study(study, tmp_path / "run", RunOptions(EngineOptions(max_dollars=0.4))) == len(
        openai.billed
    )
    assert openai.billed and not openai.stage.jobs


def test_a_killed_run_collects_its_jobs_and_leaks_no_key(openai, gemini, problems, tmp_path, cli):
    run = tmp_path / "run"
    words = [
        "reproduce",
        "table1",
        "--problems",
        problems,
        "--run",
        run,
        "--budgets",
        "0",
        "--batch",
        "--yes",
    ]
    words += ["--model", "gpt-5-mini", "--model", "gemini-2.5-flash"]
    openai.holding = gemini.holding = True
    # An error that quotes the key, for the first request, which then stays missing.
    openai.answer(400, openai_error("x", "invalid_prompt", f"Flagged for {KEYS['openai']}"))
    with subprocess.Popen(
        [sys.executable, "-m", "repro", *words], stderr=subprocess.PIPE, text=True
    ) as first:
        while first.poll() is None and not all("job0" in str(p.seen[-1:]) for p in (openai, gemini)):
            time.sleep(0.05)
        first.kill()
        said = first.stderr.read()
    assert query(run, "SELECT reason FROM failures") == [("HTTP 400: Flagged for [key]",)], said
    kept = b"".join(file.read_bytes() for file in run.glob("run.sqlite*"))

    openai.holding = gemini.holding = False
    second = cli(*words)
    assert second.returncode == 0 and "picking up" in second.stderr, second.stderr
    assert Counter(dict(query(run, "SELECT served_model, count(*) FROM samples GROUP BY 1"))) == Counter(
        call.model for call in openai.billed + gemini.billed
    )
    assert len(openai.billed) == len(gemini.billed) == 2 * (4 + 4 + 4)
    kept += b"".join(file.read_bytes() for file in run.rglob("*") if file.is_file())
    assert not any(
        key.encode() in kept or key in said + second.stdout + second.stderr for key in KEYS.values()
    )


def test_the_rehearsal_survives_its_faults_and_is_no_reproduction(problems, tmp_path):
    from repro.analysis.analyse import analyse
    from repro.store.loading import load_run_data

    engines = EngineOptions(batch=True)
    study = plan_study(["table1"], load_profile("rehearsal", problems=problems), engines)
    run_study(study, tmp_path / "run", RunOptions(engines))
    models = query(
        tmp_path / "run", "SELECT model, count(*) FROM current_samples WHERE probe = 'solve' GROUP BY 1"
    )
    assert models == [("rehearsal-gemini-2.5-flash", 24), ("rehearsal-gpt-5-mini", 24)]
    with read_run(tmp_path / "run") as store:
        [result] = analyse(load_run_data(store), study.targets)
    assert {value.verdict for value in result.values} == {"not_comparable"}


def test_the_plan_predicts_what_a_simulated_run_spends():
    share = 0.001
    profile = load_profile("own", models=list(dollars.MODELS), share=share)
    study = dollars.outline_study(["table1"], profile, EngineOptions(), None)
    _, paid = dollars.measured(share, literal=False, batch=True)
    assert paid == pytest.approx(dollars.planned(study, literal=False, batch=True), rel=0.1)
