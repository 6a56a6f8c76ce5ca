import json
from contextlib import suppress

import pytest

from repro.core.errors import ReproError
from repro.store.database import read_run, write_run
from repro.store.exporting import sample_table
from repro.store.importing import import_table
from repro.store.loading import load_run_data
from repro.store.provenance import Setup, read_steps, save_setup

HEADER = "model,effort,dataset,problem_id,probe,scale,cue,trial,rating,correct,answer_tokens,response\n"
SOLVE = "qwen3-14b,low,e2h-codeforces,1031A,solve,,,0,,true,1024,print(1)\n"
CLEAN = (
    HEADER
    + SOLVE
    + "Mine,none,quiz,q1,solve,,5,1,,false,7,\nMine,none,quiz,q1,difficulty_after,word,,0,4,,,\n"
)


def imported(folder, text, name="table.csv", run="run"):
    (folder / name).write_text(text)
    import_table(folder / name, folder / run)
    with read_run(folder / run) as store:
        frame = sample_table(store, text=True)
    return [row.dropna().to_dict() for _, row in frame.iterrows()]


def test_a_clean_table(tmp_path):
    mine = {"model": "Mine", "effort": "none", "dataset": "quiz", "problem_id": "q1"}
    assert imported(tmp_path, CLEAN) == [
        {
            "model": "qwen3-14b",
            "effort": "low",
            "dataset": "e2h-codeforces",
            "problem_id": "1031A",
            "probe": "solve",
        }
        | {"trial": 0, "correct": True, "answer_tokens": 1024, "response": "print(1)"},
        mine | {"probe": "solve", "cue": 5, "trial": 1, "correct": False, "answer_tokens": 7},
        mine | {"probe": "difficulty_after", "scale": "word", "trial": 0, "rating": 4},
    ]
    with read_run(tmp_path / "run") as store:
        assert store.query("SELECT DISTINCT grading, verdict FROM grades") == [("default", "imported")]
        assert [(step["step"], step["rows"]) for step in read_steps(store).values()] == [("import", 3)]
        assert load_run_data(store).imported


def test_other_spellings_give_the_same_run(tmp_path):
    untidy = (
        "Results, March\n\n"
        "Model;Effort;Dataset;Problem ID;Probe;Scale;Cue;Trial;Rating;Correct;Answer Tokens;Response;x\n"
        "Qwen3-14B;LOW;E2H-Codeforces;1031a;Solve;NA;0;0,0;nan;1;1 024;print(1);\n;;;\n"
        " Mine ;None;quiz;q1;solve;;5.0;1;;FALSE;7;;\n"
        "MINE;none;Quiz;Q1;Difficulty After;WORD;;0;4;FALSE;;;\n"
    )
    assert imported(tmp_path, untidy, run="untidy") == imported(tmp_path, CLEAN)


def test_columns_that_a_table_does_not_need_may_be_absent(tmp_path):
    row = {"model": "m", "effort": "budget-64", "dataset": "d", "problem_id": 7, "correct": 1}
    assert imported(tmp_path, json.dumps(row), "t.jsonl") == [
        row | {"problem_id": "7", "probe": "solve", "trial": 0}
    ]


def test_an_empty_cell_is_an_empty_reply_only_where_the_row_says_so(tmp_path):
    endings = ["0,,false,0,", "1,,,,", "2,,true,90,", "3,,,90,"]
    rows = imported(tmp_path, HEADER + "".join(f"m,low,d,p,solve,,,{ending}\n" for ending in endings))
    assert [row.get("response") for row in rows] == ["", "", None, None]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("m,low,d,p,difficulty,word,,0,7,,,", "rating is '7'; use a whole number from 1 to 5"),
        ("m,low,d,p,guess,word,,0,3,,,", "probe is 'guess'; choose from: solve, difficulty"),
        ("m,lwo,d,p,solve,,,0,,1,,", "effort is 'lwo'"),
        (",low,d,p,solve,,,0,,1,,", "model is missing"),
        ("m,low,d,p,solve,,6,0,,1,,", "cue is '6'"),
        ("m,low,d,p,solve,,,-1,,1,,", "trial is '-1'"),
        ("m,low,d,p,solve,,,0,,0.5,,", "correct is '0.5'"),
        ("m,low,d,p,solve,,,0,,1,-1,", "answer_tokens is '-1'"),
        ("m,low,d,p,solve,,,0,3,1,,", "a solve has a rating"),
        ("m,low,d,p,solve,word,,0,,1,,", "scale is 'word' on a solve"),
        ("m,low,d,p,confidence,,,0,3,,,", "scale is missing"),
        ("m,low,d,p,confidence,word,2,0,3,,,", "cue is 2 for the probe confidence"),
        ("m,low,d,p,solve,,,0", "it has 8 cells"),
        ("m,low,d,p5,solve,,,0,,0,,", "it is a duplicate of an earlier row"),
    ],
)
def test_a_bad_last_row_leaves_no_trace(tmp_path, row, message):
    table = HEADER + "".join(f"m,low,d,p{n},solve,,,0,,1,,text\n" for n in range(700)) + row
    with pytest.raises(ReproError, match=f"table.csv, row 702: {message}"):
        imported(tmp_path, table)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rating": True}, "rating is 'true'"),
        ({"rating": [1, 2]}, "several values"),
        ({"standing": "?"}, "standing is"),
    ],
)
def test_json_values_of_the_wrong_type(tmp_path, changes, message):
    row = {
        "model": "m",
        "effort": "low",
        "dataset": "d",
        "problem_id": "p",
        "probe": "difficulty",
        "scale": "word",
    }
    rows = [row | {"trial": 0, "rating": 1}, row | {"trial": 1, "rating": 1} | changes]
    with pytest.raises(ReproError, match=f"row 2: .*{message}"):
        imported(tmp_path, "\n".join(map(json.dumps, rows)), "t.jsonl")


def test_a_second_table_adds_to_a_run_unless_it_repeats_a_sample(tmp_path):
    before = imported(tmp_path, CLEAN)
    new = "other,low,d,p,solve,,,0,,1,,\n"
    with pytest.raises(ReproError, match="row 3: it is a duplicate of a sample that the run already holds"):
        imported(tmp_path, HEADER + new + SOLVE)
    with read_run(tmp_path / "run") as store:
        assert store.query("SELECT model FROM variants") == [("qwen3-14b",), ("Mine",)]
    after = imported(tmp_path, HEADER + new + "mine,none,QUIZ,Q1,solve,,5,2,,1,,\n")
    assert after[:3] == before
    assert [(row["model"], row["problem_id"]) for row in after[3:]] == [("other", "p"), ("Mine", "q1")]


def test_a_generated_run_takes_no_import(tmp_path):
    with write_run(tmp_path / "run") as store:
        save_setup(store, Setup(imported=False))
    with pytest.raises(ReproError, match="holds generated samples"):
        imported(tmp_path, CLEAN)
    assert (tmp_path / "run/run.sqlite").exists()


def test_a_refused_import_leaves_a_run_that_another_process_holds(tmp_path):
    with write_run(tmp_path / "run"), suppress(ReproError):
        imported(tmp_path, CLEAN)
    with read_run(tmp_path / "run") as store:
        assert store.query("SELECT * FROM samples") == []


def test_the_recorded_samples(cli, real_data, tmp_path):
    done = cli("import", real_data / "recorded/samples.jsonl.gz", "--run", tmp_path)
    assert "Imported 10,800 samples" in done.stderr
    assert "10,800 replies have no grade" in done.stderr
    with read_run(tmp_path) as store:
        frame = sample_table(store, text=False)
    assert (frame.model.nunique(), frame.problem_id.nunique(), frame.answer_tokens.isna().sum()) == (5, 60, 2)
    assert "response" not in frame
