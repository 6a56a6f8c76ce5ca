import json

import pandas as pd
import pytest

from repro.core.errors import ReproError
from repro.report.comparing import compare_runs
from repro.store.database import write_run
from tests.analysis.studies import changed, keeping, renamed
from tests.report.runs import store_run
from tests.simulation import simulate


@pytest.fixture(scope="module")
def study():
    return simulate(problems=40, models=["base"], efforts=["none", "low"], targets=["model_report"])


def stored(folder, run_data, **options):
    return store_run(folder, run_data, ["model_report"], **options)


def test_differences_are_paired_on_what_is_shared(study, tmp_path, command):
    """The checkpoint is the baseline with a fifth more tokens, all right, on fewer problems and one effort."""
    samples = study.samples
    tuned = changed(study, answer_tokens=1.2 * samples["answer_tokens"], correct=samples["correct"] * 0 + 1)
    tuned = keeping(tuned, lambda s: (s["effort"] == "none") & ~s["problem_id"].isin(["p38", "p39"]))
    runs = stored(tmp_path / "a", study), stored(tmp_path / "b", renamed(tuned, "model", {"base": "=tuned"}))
    done = command("compare", *runs, "--out", tmp_path / "out.csv")
    assert done.stdout.startswith("Left out: 2 problems of ") and "Left out: effort low" in done.stdout

    table = pd.read_csv(tmp_path / "out.csv").query("dataset == '(all)'").set_index("measure")
    plain = samples.query(
        "effort == 'none' and probe == 'solve' and cue == 0 and problem_id not in ['p38', 'p39']"
    )
    accuracy = table.loc["accuracy"]
    assert (accuracy["problems"], accuracy["other_value"]) == (38, 100)
    assert accuracy["difference"] == pytest.approx(100 - 100 * plain["correct"].mean(), abs=1e-4)
    assert 0 < accuracy["low"] < accuracy["difference"] < accuracy["high"]
    assert table.loc[["mean_tokens", "typical_tokens"], "difference"].tolist() == pytest.approx(
        [20, 20], abs=0.1
    )
    assert table.loc["rating", "difference"] == 0 and "auroc" not in table.index
    assert accuracy["other"].startswith("'=tuned") and "effort low" in accuracy["warnings"]

    printed = json.loads(command("compare", *runs, "--json").stdout)
    assert len(printed["warnings"]) == 2 and printed["differences"][0]["measure"] == "accuracy"


def test_cues_and_solutions_that_one_side_lacks_make_no_difference(study, tmp_path):
    samples = study.samples
    longer = changed(study, answer_tokens=samples["answer_tokens"] * (1 + (samples["cue"] == 5)))
    baseline = stored(tmp_path / "a", longer)

    def against(name, keep):
        found = compare_runs([baseline, stored(tmp_path / name, keeping(longer, keep))])
        rows = found.table.query("measure == 'hard_cue_tokens' and dataset == '(all)' and effort == 'none'")
        return rows.iloc[0], " ".join(found.warnings)

    row, warnings = against("b", lambda s: s["cue"] != 4)
    assert row["difference"] == pytest.approx(0) and "Left out: cue 4" in warnings
    row, warnings = against("c", lambda s: (s["cue"] < 4) | (s["answer_tokens"] < 1000))
    assert row["difference"] < 0 and row["low"] < 0 < row["high"] and "solutions missing" in warnings


def test_a_run_against_itself_differs_in_nothing(study, tmp_path):
    run = stored(tmp_path / "a", study)
    found = compare_runs([run, run])
    assert not found.warnings and found.table["measure"].nunique() == 7
    assert (found.table["difference"] == 0).all() and not (found.table["low"] > 0).any()


def test_one_run_compares_its_own_models(study, tmp_path):
    both = simulate(problems=8, models=["a", "b"], efforts=["none"], targets=["cues"])
    table = compare_runs([stored(tmp_path / "both", both)]).table
    assert set(zip(table["baseline"], table["other"], strict=True)) == {("a", "b")}
    with pytest.raises(ReproError, match="only one model"):
        compare_runs([stored(tmp_path / "one", study)])


def test_other_text_is_left_out_and_other_settings_are_named(study, tmp_path):
    runs = [stored(tmp_path / "a", study), stored(tmp_path / "b", study, settings={"temperature": 1.5})]
    with write_run(runs[1]) as store:
        store.query("""UPDATE problems SET body = '{"question": "Another?"}' WHERE problem_id = 'p3'""")
        found = compare_runs(runs)
        store.query("""UPDATE problems SET body = '{"question": "Another?"}'""")
    assert "1 problem, such as" in found.warnings[0] and "temperature (0.7 against 1.5)" in found.warnings[1]
    assert found.table["problems"].max() == 39
    with pytest.raises(ReproError, match=r"share nothing.*40 problems.*differ"):
        compare_runs(runs)


def test_an_imported_run_is_taken_on_trust_and_says_so(study, tmp_path):
    found = compare_runs([stored(tmp_path / "a", study), store_run(tmp_path / "b", study)])
    assert "could not be checked" in found.warnings[0]
