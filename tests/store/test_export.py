import csv
import json

import pandas as pd
import pytest

from repro.core.errors import ReproError
from repro.store.database import read_run, write_run
from repro.store.exporting import export_table, sample_table
from repro.store.importing import import_table
from repro.store.loading import load_run_data
from repro.store.provenance import Setup, save_setup
from tests.problems.rows import write_jsonl

TEXTS = [
    "=1+1",
    "'=1+1",
    "'plain",
    " +2",
    "@x",
    "-1",
    "\tx",
    "NA",
    'a,"b";\r\nc\rd\n',
    "  indented",
    "é🙂\0",
    "007",
]
SOLVE = {"model": "=m", "effort": "none", "dataset": "aime", "problem_id": "-7", "probe": "solve", "trial": 0}
EXTRAS = {
    "correct": True,
    "correct_authors": False,
    "cut": True,
    "finish": "length",
    "served_model": "@v1",
    "cue": 3,
    "redrawn": 2,
    "verdict": "no_answer",
    "label_mass": 0.125,
}


def run_of(folder, rows):
    import_table(write_jsonl(folder / "rows.jsonl", rows), folder / "run")
    return folder / "run"


def table(run):
    with read_run(run) as store:
        return sample_table(store, text=True)


@pytest.fixture
def run(tmp_path):
    rows = [SOLVE | EXTRAS | {"trial": n, "thinking": text, "response": text} for n, text in enumerate(TEXTS)]
    rows += [
        SOLVE | {"response": "", "answer_tokens": 0},
        SOLVE | {"probe": "confidence", "scale": "numeric", "rating": 5},
    ]
    return run_of(tmp_path, rows)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.jsonl", "t.jsonl.gz", "t.parquet"])
def test_an_export_imports_back_unchanged(run, tmp_path, name):
    assert (
        export_table(run, tmp_path / name)
        == import_table(tmp_path / name, tmp_path / "again")
        == len(TEXTS) + 2
    )
    again = table(tmp_path / "again")
    pd.testing.assert_frame_equal(again, table(run))
    export_table(tmp_path / "again", tmp_path / "second" / name)
    assert (tmp_path / "second" / name).read_bytes() == (tmp_path / name).read_bytes()
    assert list(again.response[:-1]) == [*TEXTS, ""]
    assert again.loc[0, list(EXTRAS)].to_dict() == EXTRAS


def test_no_cell_of_a_csv_starts_a_formula(run, tmp_path, cli):
    assert cli("export", run, tmp_path / "t.csv").stderr == f"Exported 14 samples to {tmp_path / 't.csv'}.\n"
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert {"'=m", "'-7", "'@v1", "'=1+1", "''=1+1", "'plain"} <= set(cells)
    assert not [cell for cell in cells if cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t"))]


def test_only_current_samples_within_the_trial_counts(tmp_path):
    rating = {"probe": "difficulty", "scale": "word", "rating": 1}
    rows = [SOLVE | kind | {"trial": trial} for kind in ({}, rating) for trial in range(4)]
    run = run_of(tmp_path, [*rows, SOLVE | {"model": "old"}, SOLVE | {"problem_id": "old"}])
    with write_run(run) as store:
        save_setup(store, Setup(imported=False, trials=1, ratings=3))
        store.query("UPDATE variants SET current = model != 'old'")
        store.query("UPDATE prompts SET current = problem_id != 'old'")
    assert table(run).trial.tolist() == [0, 0, 1, 2]


def test_what_is_not_the_papers_stays_marked_after_an_import(tmp_path):
    run = run_of(tmp_path, [SOLVE | {"model": "new"}, SOLVE | {"model": "fake", "dataset": "e2h-arc"}])
    with write_run(run) as store:
        origins = {"aime": "upstream", "e2h-arc": "mini"}
        save_setup(store, Setup(imported=False, demonstration=True, paper_protocol=False, origins=origins))
        for model, stands_for, rehearsal in (("new", "gpt-5-mini", False), ("fake", None, True)):
            settings = json.dumps({"stands_for": stands_for, "rehearsal": rehearsal})
            store.query("UPDATE variants SET settings = ? WHERE model = ?", (settings, model))
    assert table(run).standing.tolist() == [
        "substitute for gpt-5-mini; demonstration; changed protocol",
        "rehearsal; demonstration; changed protocol; mini problems",
    ]
    export_table(run, tmp_path / "t.csv")
    import_table(tmp_path / "t.csv", tmp_path / "again")
    with read_run(tmp_path / "again") as store:
        run_data = load_run_data(store)
    assert (run_data.substitutes, run_data.rehearsal) == ({"new": "gpt-5-mini"}, True)
    assert (run_data.demonstration, run_data.paper_protocol) == (True, False)
    assert "aime" in run_data.paper_datasets and "e2h-arc" not in run_data.paper_datasets


def test_refusals(run, tmp_path):
    with pytest.raises(ReproError, match="doesn't tell its format"):
        export_table(run, tmp_path / "t.xlsx")
    with pytest.raises(ReproError, match="Can't write"):
        export_table(run, tmp_path / "rows.jsonl" / "t.csv")
    with write_run(tmp_path / "empty") as store:
        assert sample_table(store, text=False).empty
    with pytest.raises(ReproError, match="has no samples yet"):
        export_table(tmp_path / "empty", tmp_path / "t.csv")
