"""The profile `authors`, from the shipped table and from files in its source's layout."""

import json
import re
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import repro
from repro.cli.main import app
from repro.core.errors import ReproError
from repro.problems.codeforces import AUTHORS, statement
from repro.protocol.profile import load_profile
from repro.protocol.prompts import wording
from repro.protocol.recordings import Measurements, SampleKey, all_recordings, shipped_measurements
from repro.report.record import judge_run
from repro.store.recorded_files import CUE_NAMES, RecordedFiles

RECORDING = all_recordings()[load_profile("authors").recording]
KEYS = ["model", "effort", "problem_id", "cue", "trial"]
ECHO = "```python\nprint(input())\n```"


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def from_clone(clone, run):
    """The smallest target, since these tests are about the samples."""
    words = ["cap_and_grading", "--profile", "authors", "--data", clone, "--run", run, "--sandbox", "local"]
    return command("reproduce", *words)


@pytest.fixture(scope="module")
def table():
    return pd.read_csv(RECORDING.table, dtype={"problem_id": str}).fillna({"cue": 0})


@pytest.fixture(scope="module")
def shipped_run(tmp_path_factory):
    run = tmp_path_factory.mktemp("authors") / "run"
    words = [
        "-X",
        "importtime",
        "-m",
        "repro",
        "reproduce",
        "takeaway3",
        "--profile",
        "authors",
        "--run",
        run,
    ]
    return run, subprocess.run([sys.executable, *words], capture_output=True, text=True)


@pytest.fixture
def clone(tmp_path):
    """A made-up problem in the place of the source's first, and a function that writes an output for it."""
    data = tmp_path / "clone/e2h_eval/data"
    data.mkdir(parents=True)
    problem = {"contest_id": 1031, "problem_index": "A", "rating": 0.1, "problem_name": "Echo"}
    problem |= {"problem_main": "Print the line.", "inputs": ["7\r\n"], "answers": ["7\r\n"]}
    (data / "E2H-Codeforces.json").write_text(json.dumps([problem], indent=2))
    question = statement("Echo", "Print the line.", "", "", [], [], "")

    def write(model="qwen3-14b", effort="low", cue=0, year=2025, thinking=500, completion=40, **fields):
        solve = wording().solve["code"]
        prompt = question + solve + (f"\n\n{wording().cues[cue - 1]}" if cue else "")
        counts = {"thoughts_token_count": thinking, "completion_token_count": completion}
        output = {
            "prompt": [{"role": "user", "content": prompt}],
            "thought": "Let me echo.",
            "response": ECHO,
        }
        folder = data / f"eval_{year}" / f"{RECORDING.models[model].name}_E2H-Codeforces"
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"1_{effort}_{CUE_NAMES[cue]}.json"
        path.write_text(json.dumps(output | {"score": 1, "metadata": counts} | fields, indent=2))
        return path

    return tmp_path / "clone", write


def test_the_table_has_every_output_once_and_no_text(table):
    assert list(table) == ["model", "effort", "dataset", *KEYS[2:], *Measurements._fields, "standing"]
    assert len(table) == len(table.drop_duplicates(KEYS)) == 21_600
    assert [table[name].nunique() for name in KEYS] == [5, 3, 60, 6, 4]
    assert list(table["problem_id"].unique()) == AUTHORS
    assert table["correct_published"].sum() == 9_635
    judged = table.dropna(subset="verdict")
    assert (judged["correct"] == (judged["verdict"] == "accepted")).all()


def test_the_table_gives_an_independent_readings_figures(table):
    """Geometric means of tokens under hard cues, against no cue and against easy ones."""
    logs = np.log(table["thinking_tokens"] + table["answer_tokens"])
    hard, easy, plain = (logs[table["cue"].isin(cues)].mean() for cues in ([4, 5], [1, 2], [0]))
    assert (100 * np.expm1([hard - plain, hard - easy])).round(1).tolist() == [6.6, 9.1]


def test_the_note_on_hosted_copies_is_true(table):
    hosted = table["served_model"].notna().groupby([table["model"], table["effort"]]).mean()
    assert hosted[hosted > 0.01].to_dict() == {
        ("deepseek-llama-8b", "none"): pytest.approx(1 / 3, abs=0.02),
        ("qwen3-14b", "low"): 1,
        ("qwen3-14b", "medium"): 1,
    }


def test_the_profile_needs_no_model_and_says_what_it_is(shipped_run, table):
    run, done = shipped_run
    loaded = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "repro.run.recorded" in loaded
    assert not {"torch", "transformers", "repro.grading.code.judge"} & loaded
    page = (run / "report/index.html").read_text(encoding="utf-8")
    for text in (done.stdout, page):
        assert "earlier runs on one data set, and not a rerun" in text
        assert re.search(r"\d claims can.+t be decided: The run has no difficulty ratings", text)
        assert "Confirmed (past the paper): Over all models" in text and "neither confirms" not in text
        assert "uziahmd/p_difficulty_code at a1b3a81" in text
        assert "7,581 of these 11,518 solutions used their whole thinking budget" in text
        assert "grading and the published one" in text and "judged no program itself" in text
    samples = repro.load_run(run).fillna({"cue": 0})
    for name in (*KEYS, *Measurements._fields[:-1]):
        assert samples[name].dropna().tolist() == table[name].dropna().tolist()
    assert samples["correct_authors"].isna().all()


def test_a_second_run_adds_only_its_target(shipped_run, tmp_path):
    run = shutil.copytree(shipped_run[0], tmp_path / "run")
    result = repro.reproduce("table1", profile="authors", run=run)
    assert (result.generated, result.outcome, result.differing) == (0, "undecided", ())
    assert (run / "report/values.csv").read_bytes() == (shipped_run[0] / "report/values.csv").read_bytes()
    status = command("status", run).stdout
    assert "21,600 samples stored, 0 missing" in status and "takeaway3" in status and "table1" in status


def test_the_standing_survives_an_export_and_an_edit_shows(shipped_run, tmp_path):
    command("export", shipped_run[0], tmp_path / "samples.csv")
    exported = pd.read_csv(tmp_path / "samples.csv", dtype=str, keep_default_na=False)
    exported.loc[0, "answer_tokens"] = "5"
    exported.to_csv(tmp_path / "samples.csv", index=False)
    command("import", tmp_path / "samples.csv", "--run", tmp_path / "copy")
    done = command("check", tmp_path / "copy", "cap_and_grading")
    assert done.exit_code == 1
    assert f"{RECORDING.mark}; differs from the shipped table; imported" in done.stdout
    assert "differs on 1 sample:" in done.stdout and "answer_tokens is 5 here" in done.stdout


def test_regrading_a_run_without_replies_names_the_way_to_get_them(shipped_run):
    with pytest.raises(ReproError, match=r"no replies to grade.*clone"):
        command("regrade", shipped_run[0], "--data", "mini")


def test_recorded_samples_never_mix_with_others(shipped_run, tmp_path):
    rows = tmp_path / "rows.csv"
    rows.write_text("model,effort,dataset,problem_id\nmine,low,aime,1\n")
    with pytest.raises(ReproError, match="holds recorded samples"):
        command("import", rows, "--run", shipped_run[0])
    with pytest.raises(ReproError, match="holds recorded samples"):
        repro.reproduce("table1", profile="rehearsal", run=shipped_run[0])
    command("import", rows, "--run", tmp_path / "other")
    with pytest.raises(ReproError, match="holds other samples"):
        repro.reproduce("takeaway3", profile="authors", run=tmp_path / "other")


@pytest.mark.parametrize(
    "change", [{"models": ["qwen3-14b"]}, {"seed": 1}, {"per_dataset": 2}, {"trials": 2}]
)
def test_a_setting_that_could_have_no_effect_is_refused(change):
    with pytest.raises(ReproError, match=f"'{min(change)}' can't be set"):
        load_profile("authors", **change)


def test_the_plan_costs_nothing_and_has_the_usual_fields(tmp_path):
    ours, usual = (
        json.loads(command("plan", "takeaway3", "--profile", name, "--run", tmp_path, "--json").stdout)
        for name in ("authors", "smoke")
    )
    assert ours.keys() == usual.keys()
    assert [ours[name] for name in ("samples", "problems", "to_draw", "dollars")] == [21_600, 60, 0, 0]
    assert "needs no model, GPU or key" in command("plan", "takeaway3", "--profile", "authors").stdout


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"thinking": 1013}, (1013, 40, False, "stop", None, True)),
        ({"thinking": 1014, "score": 0}, (1014, 40, True, "stop", None, False)),
        ({"effort": "medium", "thinking": 1024, "score": -1}, (1024, 40, False, "stop", None, False)),
        ({"effort": "none", "thinking": 0, "completion": 30_000}, (0, 30_000, False, "length", None, True)),
        ({"thinking": 1025, "completion": 38_975}, (1025, 38_975, True, "length", None, True)),
        (
            {"model": "gpt-5-mini", "thinking": 2048, "completion": 2300},
            (2048, 252, False, "stop", None, True),
        ),
        (
            {"thinking": -1, "completion": -1, "use_openrouter": 1},
            (None, None, None, None, "OpenRouter", True),
        ),
    ],
)
def test_an_output_is_measured(clone, written, expected):
    folder, write = clone
    path = write(cue=4, year=2027, **written)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    path.with_name(f"._{path.name}").write_bytes(b"\0")
    [output] = RecordedFiles(RECORDING, folder / "e2h_eval")
    assert output.key[2:] == ("1031A", 4, 2)
    assert output.measurements == Measurements(*expected)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (
            lambda path: path.write_bytes(path.read_bytes()[:-9]),
            "1_low_none.json is not an output as published",
        ),
        (lambda path: path.write_text(path.read_text().replace("500", "-5")), "thoughts_token_count"),
        (
            lambda path: path.rename(path.with_name("1_low_hard.json")),
            "does not hold the prompt for .* cue 4",
        ),
        (lambda path: path.rename(path.with_name("2_low_none.json")), "lacks the problem 404A"),
        (lambda path: path.unlink(), "has none of the outputs"),
        (lambda path: shutil.rmtree(path.parents[2]), "There is no .*E2H-Codeforces.json"),
    ],
)
def test_a_damaged_clone_is_refused_with_the_cause(clone, damage, cause):
    folder, write = clone
    damage(write())
    with pytest.raises(ReproError, match=cause):
        list(RecordedFiles(RECORDING, folder))


def test_a_clone_is_judged_compared_and_resumed(clone, tmp_path, monkeypatch):
    folder, write = clone
    passing = Measurements(500, 40, False, "stop", None, True, True, "accepted")
    keys = [SampleKey("qwen3-14b", "low", "1031A", cue, 0) for cue in range(3)]
    shipped = dict(
        zip(keys, [passing, passing._replace(correct=False, verdict="time_limit"), passing], strict=True)
    )
    for module in ("repro.store.recorded_samples", "repro.run.recorded"):
        monkeypatch.setattr(f"{module}.shipped_measurements", lambda _: shipped)
    run = tmp_path / "run"
    write(cue=0)
    write(cue=1)
    done = from_clone(folder, run)
    assert done.exit_code == 0
    assert "judged 2 of the table's 3 outputs again" in done.stdout and "It confirms" in done.stdout
    assert "cue 1, trial 0: correct is true (accepted) here and false (time_limit) there" in done.stdout
    page = (run / "report/index.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("Let me echo.", "Print the line.", "Published verdict: passed"))

    write(cue=0, response="```python\nprint(8)\n```")
    done = from_clone(folder, run)
    assert done.exit_code == 1 and "Graded 1 solutions" in done.stderr
    assert "does NOT confirm" in done.stdout and "It confirms" not in done.stdout
    assert "no cue, trial 0: correct is false (wrong_answer) here and true (accepted) there" in done.stdout

    result = repro.reproduce("cap_and_grading", profile="authors", run=run)
    assert len(result.differing) == 1
    samples = repro.load_run(run, text=True).fillna({"cue": 0}).sort_values("cue")
    assert samples["correct"].tolist() == [False, True, True]
    assert samples["response"].notna().tolist() == [True, True, False]


def test_the_real_slice_confirms_the_table(real_data, tmp_path):
    with tarfile.open(real_data / "recorded/upstream_slice.tar.gz") as archive:
        archive.extractall(tmp_path / "clone")
    done = from_clone(tmp_path / "clone", tmp_path / "run")
    assert (done.exit_code, "It confirms their counts and verdicts." in done.stdout) == (0, True)
    check = judge_run(tmp_path / "run").description.table_check
    assert (check.judged_here, check.timing, check.differing) == (180, (), ())
    assert 'class="transcript"' in (tmp_path / "run/report/index.html").read_text(encoding="utf-8")


def test_the_table_agrees_with_an_independent_conversion(real_data):
    shipped = shipped_measurements(RECORDING)
    rows = pd.read_json(real_data / "recorded/samples.jsonl.gz", lines=True, dtype={"problem_id": str})
    rows = rows.fillna({"cue": 0}).astype(object).replace({np.nan: None})
    assert len(rows) == 10_800
    for row in rows.itertuples():
        ours = shipped[tuple(getattr(row, name) for name in KEYS)]
        assert (*ours[:2], ours.correct_published) == (
            row.thinking_tokens,
            row.answer_tokens,
            row.authors_correct,
        )
