"""`regrade`, `status` and `--until-decided`, as a user calls them."""

import json

import pandas as pd
import pytest

import repro
from repro.store.database import read_run
from repro.store.provenance import read_steps

DOUBLE = {"id": "double", "kind": "code", "question": "Double it.", "tests": [{"input": "4", "output": "8"}]}
SUM = {"id": "sum", "kind": "math", "question": "What is 1 + 1?", "answer": 2}


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_regrading_an_imported_table_replaces_its_grades_and_follows_a_corrected_answer(cli, tmp_path):
    replies = [
        ("double", "print(2 * int(input()))", False),
        ("double", "print(3 * int(input()))", True),
        ("SUM", r"\boxed{2}", None),
        ("SUM", r"\boxed{3}", None),
    ]
    names = {"model": "m", "effort": "none", "dataset": "mine"}
    rows = [
        names | {"problem_id": id_, "trial": trial, "response": response, "correct": correct}
        for trial, (id_, response, correct) in enumerate(replies)
    ]
    run = tmp_path / "run"
    assert cli("import", write(tmp_path / "table.jsonl", rows), "--run", run).returncode == 0

    refused = cli("regrade", run)
    assert (refused.returncode, "--problems" in refused.stderr) == (2, True)

    problems = write(tmp_path / "mine.jsonl", [DOUBLE, SUM])
    assert "Graded 4" in cli("regrade", run, "--problems", problems, "--sandbox", "local").stderr
    assert list(repro.load_run(run)["correct"]) == [True, False, True, False]
    with read_run(run) as store:
        assert list(read_steps(store).values())[-1]["sandbox"].startswith("local: Python 3.")

    write(problems, [DOUBLE, SUM | {"answer": 3}])
    assert "Graded 2" in cli("regrade", run, "--problems", problems, "--missing", "--sandbox", "local").stderr
    assert list(repro.load_run(run)["correct"]) == [True, False, False, True]

    write(problems, [SUM | {"question": "What is 1 + 2?"}])
    assert "worded differently" in cli("regrade", run, "--problems", problems).stderr


def test_until_decided_leaves_a_run_that_status_counts_and_a_later_call_finishes(
    cli, tmp_path, tokenizer_folder, server, sums
):
    """This server's votes nearly all go to the middle label."""
    run = tmp_path / "run"
    words = ["--model", tokenizer_folder, "--server", server, "--budgets", "0", "--run", run]
    ended = cli("reproduce", "figure2", *words, "--problems", sums(200), "--until-decided")
    claims = pd.read_csv(run / "report/claims.csv").set_index("name")["verdict"]
    assert (ended.returncode, claims["very_hard_is_rare"]) == (0, "confirmed"), ended.stderr

    done = repro.load_run(run)
    assert done["problem_id"].nunique() < 200
    [status] = json.loads(cli("status", run, "--json").stdout)
    assert (status["stored"], status["ungraded"]) == (len(done), 0)
    assert status["missing"] == (200 - done["problem_id"].nunique()) * 8

    cli("reproduce", "figure2", *words, "--problems", sums(200))
    assert "samples stored, 0 missing" in cli("status", run).stdout


def test_until_decided_on_a_takeaway_thins_the_costly_effort_and_its_report_agrees(
    cli, tmp_path, tokenizer_folder, server, sums
):
    """This server's replies are as long under any cue."""
    run = tmp_path / "run"
    words = ["--model", tokenizer_folder, "--server", server, "--budgets", "0,8,16", "--problems", sums(200)]
    ended = cli("reproduce", "takeaway3", *words, "--run", run, "--until-decided")
    claims = pd.read_csv(run / "report/claims.csv").set_index("name")
    assert "overstating_costs_tokens contradicted" in ended.stderr
    assert claims["verdict"]["overstating_costs_tokens"] == "contradicted"
    solves = repro.load_run(run).query("probe == 'solve'")
    trials = solves.groupby("effort", observed=True)["trial"].nunique()
    assert trials.to_dict() == {"none": 4, "low": 2, "medium": 1}


def test_a_new_run_without_a_gpu_is_refused_before_any_data_is_loaded(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.delenv("VLLM_TARGET_DEVICE", raising=False)
    monkeypatch.setattr("repro.run.pipeline.load_problems", lambda *_: pytest.fail("data was loaded"))
    with pytest.raises(repro.ReproError, match="NVIDIA GPU"):
        repro.reproduce("table1", profile="reviewer", run=tmp_path / "run")
