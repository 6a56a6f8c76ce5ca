"""What a user's own model is told, from studies whose truth is known."""

import csv
from dataclasses import replace

import numpy as np
import pytest

from repro.protocol.targets import all_targets, find_targets
from repro.report.build import build_report
from repro.report.description import differences
from repro.report.model_summary import CAUTIONS, opening
from repro.report.record import judge_run
from repro.store.database import write_run
from repro.store.exporting import export_table
from repro.store.importing import import_table
from tests.analysis.studies import cells, changed, from_rows, keeping, ratings, result, solves
from tests.report.runs import made_up_texts, store_run
from tests.simulation import PAPER, shuffled, simulate

KNOWS, CUES, ROUTING = (
    "Does it know what is hard?",
    "What do cues cost it?",
    "What would routing by its rating save?",
)


def study(problems, efforts=("none",), **options):
    return simulate(problems=problems, models=["mine"], efforts=efforts, targets=["model_report"], **options)


def said(run_data):
    return {heading: " ".join(lines) for heading, lines in opening(result(run_data, "model_report"))}


@pytest.fixture(scope="module")
def tiny():
    """Eight problems of one data set, one budget, one trial and one rating."""
    run_data = keeping(study(27), lambda s: (s["trial"] == 0) & (s["dataset"] == "e2h-codeforces"))
    return replace(
        run_data, problems=run_data.problems.query("dataset == 'e2h-codeforces'"), trials=1, ratings=1
    )


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("repro.report.figures.FIGURES", {})


def test_the_answers_follow_the_truth(tiny):
    large = study(400)
    found = said(large)
    assert CAUTIONS not in found and found[KNOWS].startswith("Yes.")
    assert "calling a problem hard raises a typical reply's tokens" in found[CUES]
    assert "hardly changes accuracy" in found[CUES] and "two budgets" in found[ROUTING]
    assert said(shuffled(large))[KNOWS].startswith("No, or hardly.")
    assert "rates easier" in said(changed(large, rating=6 - large.samples["rating"]))[KNOWS]
    assert "lowers accuracy" in said(study(400, world=replace(PAPER, cue_points=-8)))[CUES]
    assert said(tiny)[KNOWS].startswith("Too few problems to tell. On 8 problems")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"truncated": True}, "48 of 48 solutions were cut off"),
        (
            {"truncated": lambda s: ((s["cue"] == 5).cumsum() <= 3) & (s["cue"] == 5)},
            "3 of 8 solutions were cut off at the cap on tokens (under the cue very hard)",
        ),
        ({"rating": lambda s: s["rating"].clip(3, 3)}, "the same rating, level 3 of 5"),
        ({"label_mass": 0.017}, "only 1.7% of the model's probability"),
        ({"correct": lambda s: s["correct"] * 0}, "All 8 solutions without a cue were wrong"),
        ({"correct": lambda s: s["correct"] * 0 + 1}, "All 8 solutions without a cue were right"),
        (
            {"correct": lambda s: s["correct"].where(s["cue"] != 5)},
            "8 of 48 solutions are undrawn or ungraded",
        ),
        ({"rating": lambda s: s["rating"].where(s["rating"].notna().cumsum() > 2)}, "2 of 8 votes"),
        ({"redrawn": lambda s: (s["cue"] == 5).astype(int)}, "8 of 56 samples were drawn again"),
    ],
)
def test_what_cannot_be_trusted_is_said_first(tiny, change, words):
    assert CAUTIONS not in said(changed(tiny, label_mass=0.9))
    [(heading, sentences), *_] = said(changed(tiny, **change)).items()
    assert heading == CAUTIONS and words in sentences


def test_opposite_effects_and_runaway_replies_are_not_called_no_effect():
    whole = study(400, world=replace(PAPER, cue_points=0))
    samples = whole.samples
    hard, noise = samples["cue"] >= 4, np.random.default_rng(0).uniform(90, 110, len(samples))
    code = samples["dataset"] == "e2h-codeforces"
    factor = np.where(hard, np.where(code, 2, 0.5 ** (code.mean() / (1 - code.mean()))), 1)
    assert (
        "tokens up on E2H-Codeforces and down on" in said(changed(whole, answer_tokens=noise * factor))[CUES]
    )
    runaway = hard & (np.arange(len(samples)) % 97 == 0)
    assert "raises total tokens" in said(changed(whole, answer_tokens=np.where(runaway, 4e4, noise)))[CUES]
    backwards = changed(whole, rating=samples["rating"].where(~code, 6 - samples["rating"]))
    assert "The data sets differ: on E2H-Codeforces, it fails more" in said(backwards)[KNOWS]


def test_a_model_that_thinks_on_in_its_answer_is_found_out(tiny, tmp_path, no_figures):
    run = store_run(tmp_path / "run", tiny, ["model_report"])
    with write_run(run) as store:
        store.query("DELETE FROM texts")
        store.query("INSERT INTO texts SELECT id, NULL, iif(id % 2, 'Hm.</think>4', '4') FROM samples")
        [(count,)] = store.query("SELECT sum(id % 2) FROM samples WHERE rating IS NULL")
    build_report(run, find_targets(["model_report"]))
    assert f"In {count} of 48 solutions, the answer closes a" in (run / "report/summary.md").read_text()


def test_counts_and_shares_are_those_of_the_samples(tiny):
    plain = tiny.samples.query("probe == 'solve' and cue == 0")
    ids = plain["sample_id"].tolist()
    run_data = changed(tiny, truncated=tiny.samples["sample_id"].isin(ids[:3]))
    run_data = replace(keeping(run_data, lambda s: s["sample_id"] != ids[-1]), unanswered=lambda: ids[:1])
    found = cells(result(run_data, "model_report"))
    found = {key.rpartition(".")[2]: cell.value for key, cell in found.items() if key.startswith("results.")}
    assert found == pytest.approx(
        {
            "problems": 7,
            "solutions": 7,
            "accuracy": 100 * plain["correct"][:-1].mean(),
            "tokens": plain["answer_tokens"][:-1].mean(),
            "truncated": 300 / 7,
            "unanswered": 100 / 7,
            "missing": 12.5,
        }
    )


def test_a_missing_solution_could_have_been_anything():
    whole = study(100)
    long = (whole.samples["cue"] >= 4) & (whole.samples["answer_tokens"] > 700)
    truth, seen = (
        result(each, "model_report").models[0].cues["none"]["hard"]
        for each in (whole, keeping(whole, lambda _: ~long))
    )
    assert seen.tokens.value < truth.tokens.low and seen.tokens.high > truth.tokens.value
    assert seen.points.low < truth.points.value < seen.points.high


def test_too_many_models_are_left_out_in_words(monkeypatch):
    monkeypatch.setattr("repro.analysis.targets.model_report.MOST_VARIANTS_TIMES_DATASETS", 4)
    found = said(simulate(problems=3, models=["a", "b"], efforts=["none"], targets=["cues"]))
    assert "only the first 1 of 2 models" in found["For context"]


def routed(levels, cheap_is_right):
    rows = []
    for number, (level, right) in enumerate(zip(levels, cheap_is_right, strict=True)):
        name = {"problem_id": f"p{number:03}", "thinking_tokens": 0}
        rows += ratings("difficulty", [level], answer_tokens=10, **name)
        rows += solves([right], answer_tokens=100, **name) + solves(
            [1], effort="low", answer_tokens=1000, **name
        )
    return result(from_rows(rows), "model_report").models[0].routing


def test_routing_is_scored_on_problems_that_it_was_not_fitted_to():
    found = routed([1, 5] * 50, [1, 0] * 50)
    assert (found.saved.value, found.points.value) == pytest.approx((44, 0)) and found.gain.low > 0
    # Each level has one problem, so a rule that saw it would know its result.
    assert routed([1, 2, 3, 4, 5], [1, 0, 1, 0, 1]).saved.value < 0
    rng = np.random.default_rng(0)
    assert routed(rng.integers(1, 6, 100), rng.random(100) < 0.9).gain.low < 0


@pytest.mark.parametrize(("drawn", "deciding"), [(1, 1), (3, 2), (8, 4), (16, 8)])
def test_routing_pays_for_the_ratings_that_decide_a_vote_of_the_runs_own_size(drawn, deciding):
    rows = []
    for name in ({"problem_id": f"p{number}", "thinking_tokens": 0} for number in range(5)):
        rows += ratings("difficulty", [1] * drawn, answer_tokens=10, **name)
        rows += solves([1], answer_tokens=100, **name) + solves([1], effort="low", answer_tokens=1000, **name)
    found = cells(result(replace(from_rows(rows), ratings=drawn), "budget_choice"))
    assert found["m.difficulty.tokens"].value == pytest.approx(100 + 10 * deciding)


def test_every_output_leads_with_the_model_whatever_was_asked(tiny, tmp_path, command, no_figures):
    cut_off = changed(tiny, truncated=True)
    run = store_run(tmp_path / "run", cut_off, ["table1", "table2"], made_up_texts, trials=1, ratings=1)
    printed = command("report", run).stdout
    page = (run / "report/index.html").read_text(encoding="utf-8").partition("<body>")[2]
    for text in printed, page, (run / "report/summary.md").read_text(encoding="utf-8"):
        places = [text.index(words) for words in ("48 of 48", KNOWS, CUES, "Prompt length", "for context")]
        assert places == sorted(places) and "n/a" not in text.partition("<script>")[0]
    assert printed.index("for context") < printed.index("Table 2")
    with (run / "report/values.csv").open(encoding="utf-8", newline="") as file:
        first = next(csv.DictReader(file))
    assert first["target"] == "model_report" and first["run_marks"].startswith("caution: replies cut off")


def test_another_models_contradiction_fails_no_reproduction(tmp_path):
    backwards = simulate(problems=200, models=["mine"], targets=["table1"])
    backwards = changed(backwards, rating=6 - backwards.samples["rating"])
    report = judge_run(
        store_run(
            tmp_path / "run", keeping(backwards, lambda s: s["trial"] < 1), ["table1"], trials=1, ratings=1
        )
    )
    assert (report.outcome, report.failed) == ("mismatch", False)
    assert replace(report, own_only=False).failed


@pytest.mark.parametrize(
    ("models", "made", "asked", "leads"),
    [
        (["qwen3-14b"], {}, [], []),
        (["qwen3-14b"], {"targets": list(all_targets())}, ["table1"], []),
        (["qwen3-14b"], {"targets": ["table1"]}, ["model_report"], ["qwen3-14b"]),
        (["qwen3-14b"], {"targets": ["table1"], "origins": {"e2h-arc": "user"}}, [], ["qwen3-14b"]),
        (["qwen3-14b", "mine"], {}, [], ["mine"]),
        (["mine"], {"targets": ["model_report"], "demonstration": True}, [], []),
    ],
)
def test_whose_report_leads(tmp_path, models, made, asked, leads):
    run_data = simulate(problems=4, models=models, efforts=["none"], targets=["cues"])
    report = judge_run(store_run(tmp_path / "run", run_data, **made), find_targets(asked))
    assert [found.model for found in (report.lead.models if report.lead else ())] == leads


def test_no_rho_comes_from_two_cells():
    rows = []
    for number, level in enumerate([1, 1, 5]):
        rows += ratings("difficulty", [level], problem_id=f"p{number}") + solves(
            [level > 1], problem_id=f"p{number}"
        )
    for target in "table1", "predictors":
        found = result(from_rows(rows), target)
        values = [*found.values, *found.claims]
        assert values and all(np.isnan(value.value) for value in values)


def test_an_imported_two_trial_run_says_what_differs_and_no_more(tmp_path, no_figures):
    run_data = keeping(study(4), lambda s: (s["trial"] < 2) | (s["probe"] != "solve"))
    run = store_run(tmp_path / "run", run_data, ["model_report"], trials=2, paper_protocol=False)
    export_table(run, tmp_path / "samples.csv")
    import_table(tmp_path / "samples.csv", tmp_path / "imported")
    sentences = " ".join(differences(build_report(tmp_path / "imported").description))
    assert "up to 2 solutions and 8 ratings" in sentences and "worded" not in sentences
