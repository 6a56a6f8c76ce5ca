"""What a smoke run prints, and the counts of the target `cap_and_grading`."""

import csv
from dataclasses import replace

from repro.analysis.analyse import analyse
from repro.protocol.targets import find_targets
from repro.store.database import write_run
from tests.report.runs import made_up_texts, store_run
from tests.simulation import simulate


def test_a_smoke_run_fits_one_screen_and_counts_what_ran(tmp_path, command):
    run_data = simulate(problems=8, models=["smollm2-135m"], targets=["table1"])
    run = store_run(tmp_path / "run", run_data, ["table1"], made_up_texts, demonstration=True)
    samples = run_data.samples
    solves = samples[samples["probe"] == "solve"]
    programs = solves[solves["dataset"] == "e2h-codeforces"]
    empty = int(programs["sample_id"][programs["correct"] == 0].iloc[0])
    with write_run(run) as store, store.transaction() as db:
        db.execute("""UPDATE problems SET body = '{"kind": "code"}' WHERE dataset = 'e2h-codeforces'""")
        db.execute("UPDATE grades SET verdict = 'no_program' WHERE sample = ?", (empty,))
    *lines, where = command("report", run).stdout.splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 80 and where.endswith("index.html")
    counts = (len(solves), len(samples) - len(solves), samples["cut"].sum(), len(programs) - 1)
    total = ["Total", *(f"{count:,}" for count in counts), f"{solves['correct'].mean():.0%}"]
    assert total in [line.split() for line in lines]
    assert "Replies to a code problem that held no program: 1." in lines
    assert next(line for line in lines if "make " in line).startswith(
        "  make reproduce-takeaway3 PROFILE=authors"
    )
    assert not [line for line in lines if "n/a" in line or "untested" in line]
    assert "Programs judged" in (run / "report/index.html").read_text(encoding="utf-8")


def test_the_cap_and_the_published_grading_are_counted(tmp_path, command):
    (tmp_path / "rows.csv").write_text(
        "model,effort,dataset,problem_id,cue,thinking_tokens,cut,correct,correct_published,correct_authors\n"
        "a,low,set,1,,9,yes,yes,no,yes\n"
        "a,low,set,2,,9,yes,yes,no,yes\n"
        "a,low,set,3,5,9,yes,no,yes,no\n"
        "a,low,set,4,5,3,no,yes,yes,yes\n"
        "a,low,set,5,5,,,,yes,\n"
        "a,none,set,1,,0,no,no,no,no\n"
        "b,low,set,1,,3,no,yes,,no\n"
    )
    command("import", tmp_path / "rows.csv", "--run", tmp_path / "run")
    printed = command("report", tmp_path / "run", "cap_and_grading").stdout
    with (tmp_path / "run/report/values.csv").open(encoding="utf-8") as file:
        values = {
            r["key"]: float(r["value"]) for r in csv.DictReader(file) if r["target"] == "cap_and_grading"
        }
    assert {key: value for key, value in values.items() if key.startswith("cap.")} == {"cap.a.low": 75}
    columns = ("kit", "published", "change", "kit_only", "published_only")
    assert [values[f"grading.all.{column}"] for column in columns] == [60, 40, 20, 40, 20]
    assert [values[f"grading.cue.5.{column}"] for column in columns] == [50, 100, -50, 0, 50]
    assert "None is recorded at a cap for b." in printed and "differ on 3 of 5 solutions" in printed


def test_a_claim_that_the_published_grading_would_change_is_named():
    run_data = simulate(problems=60, models=["qwen3-14b"], targets=["cues"])

    def note(published):
        data = replace(run_data, samples=run_data.samples.assign(correct_published=published))
        [result] = analyse(data, find_targets(["cap_and_grading"]))
        return next(table.note for table in result.tables if table.name.endswith("by_model"))

    assert note(run_data.samples["correct"]).endswith("every claim would keep its verdict.")
    hard_cues_help = (run_data.samples["cue"] >= 4).astype("float32")
    assert "`hard_cues_do_not_help` would be contradicted" in note(hard_cues_help)
