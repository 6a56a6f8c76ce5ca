import csv
import subprocess
import sys
from dataclasses import replace

import pytest

from repro.analysis.compare import ROUGH
from repro.analysis.results import Row, Table, Value
from repro.core.errors import ReproError
from repro.protocol.targets import find_targets
from repro.report.build import build_report
from repro.report.description import differences
from repro.report.record import judge_run
from repro.report.summary import headline
from repro.report.terminal import print_report
from repro.store.database import write_run
from repro.store.provenance import read_setup, save_setup
from tests.report.runs import made_up_texts, store_run
from tests.simulation import shuffled, simulate


def values(run):
    with (run / "report/values.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def ask_for(run, *targets):
    with write_run(run) as store:
        save_setup(store, read_setup(store).model_copy(update={"targets": list(targets)}))


def test_a_faithful_run_is_reproduced_until_it_owes_a_target(open_study, tmp_path, command):
    run = store_run(tmp_path / "run", open_study, ["table1"])
    done = command("check", run)
    assert (done.exit_code, "4 of 6 models" in done.stdout) == (0, True)
    assert not (run / "report").exists()

    ask_for(run, "table1", "table2")
    assert command("check", run).exit_code == 3
    assert judge_run(run, find_targets(["table1"])).outcome == "reproduced"


def test_the_headline_says_what_a_reproduced_target_leaves_unconfirmed(small_run):
    report = judge_run(small_run)
    [result] = report.results

    def text(*values, covers=""):
        rows = tuple(Row("", (Value("table1", "key", 1, expected=1, **fields),)) for fields in values)
        shown = replace(
            result,
            tables=(Table("table1", "", "", ("",), rows),),
            claims=(),
            notes=("Two models.",),
            covers=covers,
        )
        return headline(replace(report, results=(shown,))).text

    agrees, match = "This run agrees with the paper on Table 1.", {"verdict": "match"}
    assert text(match) == agrees
    assert text(match, covers="Qwen3 14B") == f"{agrees} The verdict on Table 1 covers Qwen3 14B."
    assert text(match | {"marks": (ROUGH,)}, {"excused": True}) == f"{agrees} Two models."
    assert text(match, {"excused": True}).endswith("could not be checked: 1 of the 2 in Table 1.")


def test_shuffled_ratings_are_a_mismatch(open_study, tmp_path, command):
    done = command("check", store_run(tmp_path / "run", shuffled(open_study)))
    assert done.exit_code == 1
    assert "This run disagrees with the paper on Table 1" in done.stdout


def test_a_smoke_report_says_what_it_is_and_loads_nothing_heavy(tmp_path):
    run_data = simulate(problems=8, models=["smollm2-135m"], targets=["table1"])
    run = store_run(tmp_path / "run", run_data, ["table1"], made_up_texts, demonstration=True)
    command = [sys.executable, "-X", "importtime", "-m", "repro", "report", run]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.count("not the paper") == 1 and "checks the pipeline, not the paper" in done.stdout
    assert "make reproduce-table1 PROFILE=reviewer" in done.stdout
    assert not {"matplotlib", "torch", "transformers"} & {
        line.split()[-1] for line in done.stderr.splitlines()
    }
    rows = values(run)
    assert list(rows[0])[:8] == ["target", "key", "value", "low", "high", "expected", "tolerance", "verdict"]
    assert (rows[0]["target"], rows[0]["key"], rows[0]["expected"]) == ("table1", "difficulty.none", "-0.65")
    assert {row["verdict"] for row in rows} == {"not_comparable"}


@pytest.mark.parametrize(
    ("made", "mark"),
    [
        ({}, "imported"),
        ({"targets": ["table1"]}, "1 of 6 models"),
        ({"targets": ["table1"], "settings": {"rehearsal": True}}, "rehearsal"),
        ({"targets": ["table1"], "settings": {"stands_for": "gpt-5-mini"}}, "substitutes for gpt-5-mini"),
        ({"targets": ["table1"], "paper_protocol": False}, "altered protocol"),
    ],
)
def test_every_output_carries_the_marks(made, mark, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("repro.report.figures.FIGURES", {})  # test_figures.py reads a figure's marks
    run = store_run(tmp_path / "run", simulate(problems=8, models=["qwen3-14b"], targets=["table1"]), **made)
    print_report(build_report(run))
    files = [path for path in (run / "report").rglob("*.*") if not path.name.startswith(".")]
    assert {path.suffix for path in files} == {".html", ".csv", ".md", ".tex"}
    assert [path.name for path in files if mark not in path.read_text(encoding="utf-8")] == []
    assert mark in capsys.readouterr().out


def test_differences_come_from_the_run(tmp_path):
    run_data = simulate(
        problems=33, models=["qwen3-14b", "mine"], efforts=["none", "low"], targets=["table1"]
    )
    run = store_run(tmp_path / "run", run_data, ["table1"], settings={"max_tokens": 2000}, trials=2)
    assert differences(judge_run(run).description)[:-1] == [
        "Of the paper's six models it lacks DeepSeek Qwen3 8B, DeepSeek Llama 8B, Qwen3 32B, GPT-5 mini and "
        "Gemini 2.5 Flash.",
        "It has mine, which the paper did not study.",
        "It has no samples at effort medium for Qwen3 14B.",
        "Its problems, against the paper's: AIME 3 of 60, E2H-Codeforces 10 of 200, E2H-ARC 10 of 200, "
        "LLM Coordination 10 of 198.",
        "Its thinking budgets are 0 and 1024 tokens, against 0, 1024 and 8192.",
        "It caps a reply at 2,000 tokens, against 40,000.",
        "It draws 2 solutions and 8 ratings a problem, against 4 and 8.",
    ]


def test_a_second_target_joins_the_report_and_is_printed_alone(small_run, capsys):
    ask_for(small_run, "table1", "table2")
    print_report(build_report(small_run, find_targets(["table2"])))
    printed = capsys.readouterr().out
    assert "Table 2" in printed and "Table 1" not in printed
    assert {"table1", "table2"} <= {row["target"] for row in values(small_run)}


def test_stale_files_go_and_the_users_own_stay(small_run):
    tables = build_report(small_run, find_targets(["table2"])).folder / "tables"
    assert (tables / "table2.tex").exists()
    (tables / "mine.tex").write_text("notes")
    build_report(small_run)
    assert not list(tables.glob("table2*"))
    assert (tables / "mine.tex").exists() and (tables / "table1.tex").exists()


def test_a_report_works_while_the_run_is_written_and_counts_what_is_missing(small_run, capsys):
    with write_run(small_run) as store:
        store.query(
            "DELETE FROM samples WHERE id IN (SELECT id FROM current_samples WHERE probe = 'solve' LIMIT 3)"
        )
        with store.transaction() as db:
            db.execute("DELETE FROM samples")
            print_report(build_report(small_run))
    assert ", 3 missing" in capsys.readouterr().out


def test_targets_that_cannot_be_computed_are_named_with_the_reason(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("repro.report.figures.FIGURES", {})
    report = build_report(
        store_run(tmp_path / "run", simulate(problems=8, models=["qwen3-14b"], targets=["cues"]))
    )
    print_report(report)
    for text in capsys.readouterr().out, (report.folder / "index.html").read_text(encoding="utf-8"):
        line = next(
            line for line in text.partition("Could not be computed")[2].splitlines() if "Table 2," in line
        )
        assert "no difficulty ratings" in line
    assert report.outcome == "undecided"


def test_a_run_with_no_samples_yet_is_undecided(tmp_path, capsys):
    with write_run(tmp_path):
        print_report(build_report(tmp_path))
    assert "Undecided" in capsys.readouterr().out
    assert values(tmp_path) == []


def test_a_folder_with_no_run_is_refused_and_left_alone(tmp_path):
    with pytest.raises(ReproError, match="holds no run"):
        build_report(tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_a_narrow_terminal_folds_no_number_and_names_cannot_act_on_it(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("repro.report.terminal.LOG_WIDTH", 80)
    run_data = simulate(problems=20, models=["[red]a\x1b[2J"], targets=["table2"])
    report = judge_run(store_run(tmp_path / "run", run_data), find_targets(["table2"]))
    print_report(report)
    printed = capsys.readouterr().out
    assert "[red]a" in printed and "\x1b" not in printed
    spans = [f"[{v.low:z.1f}, {v.high:z.1f}]" for v in report.selected[0].tables[0].values if v.low < v.high]
    assert spans and all(span in printed for span in spans)
