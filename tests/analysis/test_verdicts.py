from dataclasses import replace
from math import isnan, nan

import numpy as np
import pandas as pd
import pytest

from repro.analysis.analyse import analyse
from repro.analysis.compare import ROUGH, THIN, WIDE, Expectation, expectations, rule
from repro.analysis.measure import Estimate
from repro.analysis.results import overall_outcome
from repro.protocol.models import OPEN_MODELS, PAPER_MODELS
from repro.protocol.targets import all_targets, find_targets
from tests.analysis.studies import (
    cells,
    changed,
    from_rows,
    keeping,
    ratings,
    renamed,
    result,
    solves,
    verdicts,
)
from tests.simulation import PAPER, prefix, shuffled, simulate

EVERY = list(all_targets().values())


@pytest.fixture(scope="module")
def full():
    return simulate(targets=["table1"])


@pytest.mark.parametrize(
    ("value", "projected", "noise", "problems", "share", "verdict"),
    [
        (-0.60, -0.60, 0.05, 658, 1.0, "match"),
        (-0.45, -0.45, 0.05, 658, 1.0, "match"),
        (-0.42, -0.42, 0.05, 658, 1.0, "mismatch"),
        (-0.88, -0.88, 0.05, 658, 1.0, "mismatch"),
        (-0.42, -0.42, 0.09, 658, 1.0, "inconclusive"),  # noisier than the tolerance assumes
        (-0.65, -0.65, 0.15, 658, 1.0, "inconclusive"),  # too noisy to have seen a difference
        (-0.65, -0.65, 0.00, 9, 1.0, "inconclusive"),
        (-0.65, -0.65, 0.00, 40, 0.06, "inconclusive"),
        (0.90, 0.90, 0.00, 40, 0.06, "inconclusive"),
        (-0.56, -0.65, 0.10, 165, 0.25, "match"),
        (-0.50, -0.55, 0.10, 165, 0.25, "inconclusive"),  # the rest of the run could carry it outside
        (-0.28, -0.36, 0.10, 165, 0.25, "inconclusive"),  # a mismatch but for the shrinkage
        (-0.10, -0.12, 0.10, 165, 0.25, "mismatch"),
        (nan, nan, nan, 658, 1.0, "inconclusive"),
    ],
)
def test_the_rule(value, projected, noise, problems, share, verdict):
    paper = Expectation(value=-0.65, noise=0.05, tolerance=0.213)
    found = Estimate(value, nan, nan, projected, noise, problems)
    assert rule(found, share, paper, paper.tolerance, 3.0).verdict == verdict


def test_no_effect_does_not_pass_for_a_clear_effect_under_a_wide_tolerance():
    paper = Expectation(value=0.35, noise=0.08, tolerance=0.37)
    found = [
        rule(Estimate(rho, nan, nan, rho, 0.08, 658), 1, paper, 0.37, 3.14).verdict for rho in (0.05, 0.2)
    ]
    assert found == ["inconclusive", "match"]


def test_a_faithful_study_is_reproduced_and_a_shuffled_one_is_not(full):
    found = result(full, "table1")
    assert verdicts(found) == {"match"} and overall_outcome([found]) == "reproduced"
    assert all(value.low < value.value < value.high for value in cells(found).values())
    assert (cells(found)["difficulty.low"].marks, cells(found)["confidence.low"].marks) == ((), (WIDE,))
    assert overall_outcome([found, result(shuffled(full), "table1")]) == "mismatch"


def test_a_partial_runs_interval_reaches_toward_the_full_size_value(full):
    values = [v for v in cells(result(prefix(full, 130), "table1")).values() if v.expected < 0]
    assert np.mean([(v.value - v.low) - (v.high - v.value) for v in values]) > 0.03


def test_four_open_models_get_a_marked_verdict(full):
    six = cells(result(full, "table1"))
    found = result(keeping(full, lambda s: s["model"].isin(OPEN_MODELS)), "table1")
    assert found.outcome == "reproduced"
    for key, value in cells(found).items():
        assert "4 of 6 models" in value.marks and value.tolerance > six[key].tolerance


@pytest.mark.parametrize(
    "change",
    [
        lambda e: keeping(e, lambda s: ~s["model"].isin(OPEN_MODELS[:3])),
        lambda e: keeping(e, lambda s: s["dataset"] != "aime"),
        lambda e: renamed(e, "model", lambda name: f"my-{name}"),
        lambda e: renamed(e, "dataset", str.upper),
        lambda e: replace(e, paper_datasets=frozenset({"aime"})),
        lambda e: replace(e, paper_protocol=False),
        lambda e: replace(e, substitutes={model: model for model in OPEN_MODELS[:3]}),
    ],
)
def test_another_design_gets_values_and_claims_but_no_verdict_on_numbers(full, change):
    found = result(change(full), "table1")
    assert verdicts(found) == {"not_comparable"} and found.outcome == "undecided"
    assert all(value.note and value.low < value.value < value.high for value in cells(found).values())
    assert {claim.verdict for claim in found.claims} == {"confirmed"}


def test_other_efforts_get_their_own_columns(full):
    table = result(renamed(full, "effort", {"medium": "high"}), "table1")
    found = cells(table)
    assert table.outcome == "undecided"
    assert found["difficulty.high"].value == cells(result(full, "table1"))["difficulty.medium"].value
    assert (found["difficulty.high"].verdict, found["difficulty.low"].verdict) == ("not_comparable", "match")
    assert isnan(found["difficulty.medium"].value) and found["difficulty.medium"].verdict == "inconclusive"


def test_a_substitute_stands_beside_the_papers_models(full):
    mixed = replace(renamed(full, "model", {"gpt-5-mini": "terra"}), substitutes={"terra": "gpt-5-mini"})
    found, alone = (
        result(mixed, "table1"),
        result(keeping(full, lambda s: s["model"] != "gpt-5-mini"), "table1"),
    )
    assert (cells(found), found.claims) == (cells(alone), alone.claims)
    assert "5 of 6 models" in cells(found)["difficulty.low"].marks
    beside = found.tables[-1]
    assert "substitute for GPT-5 mini" in beside.rows[0].group
    assert {(value.target, value.verdict) for value in beside.values} == {("table1_others", "not_comparable")}


def test_a_further_data_set_and_tuned_models_stay_out_of_the_papers_numbers(full):
    own = full.samples[full.samples["dataset"] == "aime"]
    extra = [
        own.assign(dataset="mine", correct=np.float32(0)),
        own[own["model"] == "qwen3-14b"].assign(model="qwen3-14b@epoch1"),
    ]
    samples = pd.concat([full.samples, *extra]).astype({"model": "category", "dataset": "category"})
    assert result(replace(full, samples=samples), "table1").tables == result(full, "table1").tables


def test_a_model_with_few_problems_makes_the_run_a_small_one(full):
    first = full.problems["problem_id"].head(8)
    uneven = keeping(full, lambda s: (s["model"] != "qwen3-32b") | s["problem_id"].isin(first))
    assert verdicts(result(uneven, "table1")) == {"inconclusive"}


def test_an_imported_table_is_judged_and_marked(full):
    assert {
        (v.verdict, v.marks[0]) for v in cells(result(replace(full, imported=True), "table1")).values()
    } == {("match", "imported")}


@pytest.mark.parametrize("flag", ["demonstration", "rehearsal"])
def test_a_demonstration_or_rehearsal_gets_no_verdict_at_all(flag):
    results = analyse(shuffled(simulate(problems=100, models=OPEN_MODELS, **{flag: True})), EVERY)
    assert {value.verdict for found in results for value in found.values} == {"not_comparable"}
    assert {claim.verdict for found in results for claim in found.claims} == {"untested"}
    assert overall_outcome(results) == "undecided"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("problems", [1, 25])
def test_too_little_data_decides_nothing(problems):
    results = analyse(simulate(problems=problems), EVERY)
    assert {value.verdict for found in results for value in found.values} <= {
        "inconclusive",
        "not_comparable",
    }
    assert {claim.verdict for found in results for claim in found.claims} <= {"undecided", "untested"}
    assert overall_outcome(results) == "undecided"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "rows",
    [
        [],
        solves([nan]),
        solves([1]),
        ratings("confidence", [1]),
        ratings("difficulty", [1]) + solves([1], problem_id="other"),
        [
            *ratings("difficulty", [1], model="qwen3-32b", effort="high"),
            {"model": "qwen3-32b", "cue": 2, "answer_tokens": 0},
        ],
        [
            *ratings("difficulty", [1], effort="low"),
            *ratings("confidence", [1], effort="low"),
            {"effort": "low", "answer_tokens": 0},
        ],
    ],
)
def test_scraps_of_a_run_give_reasons_and_no_error(rows):
    results = analyse(from_rows(rows), EVERY)
    assert all(found.reason or found.tables or found.frames or found.claims for found in results)
    assert overall_outcome(results) == "undecided"


def test_without_ratings_only_accuracy_and_tokens_by_cue_are_computed():
    results = analyse(simulate(problems=12, targets=["cues"]), EVERY)
    assert [found.target.name for found in results if not found.reason] == [
        "cap_and_grading",
        "cues",
        "model_report",
        "takeaway3",
    ]
    assert "difficulty ratings on the word scale" in results[0].reason


def test_ungraded_solves_leave_tokens_and_say_what_is_missing():
    run_data = changed(simulate(problems=12), correct=np.float32(nan), correct_authors=np.float32(nan))
    assert "graded" in result(run_data, "table1").reason
    assert [table.name for table in result(run_data, "cues").tables] == ["cues_tokens"]


def test_a_target_with_half_its_samples_does_not_hold_back_the_outcome(full):
    table1, entropies = analyse(full, find_targets(["table1", "table_a3"]))
    assert entropies.lacks == ("difficulty.numeric",) and cells(entropies)["aime.word"].verdict == "match"
    assert (
        overall_outcome([table1, entropies]) == "reproduced" and overall_outcome([entropies]) == "undecided"
    )


def test_table2_judges_each_model_and_admits_its_wide_tolerances():
    run_data = simulate(targets=["table2"], models=[*PAPER_MODELS[:2], "mine"])
    found = result(run_data, "table2")
    assert found.outcome == "undecided" and len(cells(found)) == 126 + 21
    assert cells(found)["deepseek-llama-8b.none.0"].verdict == "match"
    assert "Only 42 of the paper's 126 numbers" in found.notes[0]
    assert WIDE in cells(found)["deepseek-llama-8b.none.0"].marks
    assert {cells(found)[f"{model}.low.0"].verdict for model in ("mine", "qwen3-32b")} == {"not_comparable"}

    samples = run_data.samples
    broken = samples["correct"].mask(
        (samples["model"] == PAPER_MODELS[0]) & (samples["cue"] > 0) & (samples["trial"] == 0), 0
    )
    assert (
        cells(result(changed(run_data, correct=broken), "table2"))[f"{PAPER_MODELS[0]}.low.0"].verdict
        == "mismatch"
    )


@pytest.fixture(scope="module")
def cued():
    return simulate(targets=["table2"], models=OPEN_MODELS)


def test_table2_needs_all_four_open_models_and_neither_retired_one(cued):
    assert result(cued, "table2").outcome == "reproduced"
    one_row = keeping(cued, lambda s: (s["cue"] == 0) | (s["model"] == "qwen3-14b") & (s["effort"] == "none"))
    found = result(one_row, "table2")
    assert (found.outcome, cells(found)["qwen3-32b.low.0"].verdict) == ("undecided", "inconclusive")


def test_a_run_in_which_every_reply_is_wrong_shows_no_effect_of_cues(cued):
    found = result(changed(cued, correct=cued.samples["correct"] * 0), "table2")
    assert "match" not in verdicts(found) and {claim.verdict for claim in found.claims} == {"undecided"}


def test_unknown_thinking_tokens_are_not_zero(cued):
    samples = cued.samples
    blank = changed(cued, thinking_tokens=samples["thinking_tokens"].mask(samples["cue"] > 0))
    found, whole = cells(result(blank, "figure6")), cells(result(cued, "figure6"))
    assert found["qwen.none.3"] == whole["qwen.none.3"]
    assert isnan(found["qwen3-14b.medium.3"].value) and found["qwen3-14b.medium.3"].verdict == "inconclusive"


def test_efforts_that_have_solves_but_no_ratings_yet_keep_table1_undecided(full):
    found = result(keeping(full, lambda s: (s["probe"] == "solve") | (s["effort"] == "none")), "table1")
    assert (found.outcome, verdicts(found)) == ("undecided", {"match", "inconclusive"})


def test_single_ratings_are_marked_and_give_no_mismatch(full):
    found = result(keeping(full, lambda s: s["trial"] == 0), "figure3")
    assert "mismatch" not in verdicts(found) and all(THIN in value.marks for value in found.numbers)


def test_a_few_samples_of_an_api_model_leave_the_four_models_verdict_as_it_is(full):
    first = full.problems["problem_id"].head(8)
    tried = keeping(full, lambda s: s["model"].isin(OPEN_MODELS) | s["problem_id"].isin(first))
    four = keeping(full, lambda s: s["model"].isin(OPEN_MODELS))
    assert cells(result(tried, "table1")) == cells(result(four, "table1"))


def test_an_interval_allows_for_shrinkage_where_there_is_no_verdict(full):
    two = keeping(prefix(full, 130), lambda s: s["model"].isin(OPEN_MODELS[:2]))
    values = [v for v in cells(result(two, "table1")).values() if v.expected < 0]
    assert np.mean([(v.value - v.low) - (v.high - v.value) for v in values]) > 0.02


def test_very_hard_has_to_be_rare_in_every_data_set(full):
    rating = full.samples["rating"].clip(upper=4)
    only_aime = changed(full, rating=rating.mask(rating.notna() & (full.samples["dataset"] == "aime"), 5))
    assert result(only_aime, "figure2").outcome == "mismatch"


@pytest.mark.parametrize("verdict", ["undecided", "untested", "contradicted"])
def test_matching_numbers_are_not_enough_without_the_pattern(full, verdict):
    found = result(full, "table1")
    claims = (replace(found.claims[0], verdict=verdict), *found.claims[1:])
    assert found.claims[0].place and found.outcome == "reproduced"
    assert replace(found, claims=claims).outcome == ("mismatch" if verdict == "contradicted" else "undecided")


@pytest.fixture(scope="module")
def reviewers(full):
    return keeping(prefix(full, 165), lambda s: s["model"].isin(OPEN_MODELS[:2]))


def test_a_small_run_says_what_its_verdict_covers(reviewers):
    found = result(reviewers, "table1")
    assert found.outcome == "reproduced"
    assert "covers DeepSeek Qwen3 8B, DeepSeek Llama 8B, on 165 problems" in found.notes[0]
    for key, value in cells(found).items():
        assert "2 of 6 models" in value.marks
        assert (value.verdict, ROUGH in value.marks) == (
            ("match", False) if "mean" in key else ("not_comparable", True)
        )


def test_a_smaller_run_than_the_tolerances_are_for_is_undecided(reviewers):
    found = result(prefix(reviewers, 130), "table1")
    assert (found.outcome, verdicts(found)) == ("undecided", {"inconclusive"})


def test_two_models_numbers_can_hold_a_verdict_back_but_are_no_mismatch(reviewers):
    samples = reviewers.samples
    turned = changed(
        reviewers, rating=samples["rating"].mask(samples["probe"] == "difficulty", 6 - samples["rating"])
    )
    found = replace(result(turned, "table1"), claims=result(reviewers, "table1").claims)
    assert found.outcome == "undecided"
    assert {(v.verdict, v.excused) for key, v in cells(found).items() if "difficulty" in key} == {
        ("inconclusive", False)
    }


def test_a_row_means_tolerance_widens_gradually_as_a_run_shrinks(full):
    four = keeping(full, lambda s: s["model"].isin(OPEN_MODELS))
    widths = [
        cells(result(prefix(four, n), "table1"))["confidence.mean"].tolerance for n in (658, 600, 330, 165)
    ]
    paper = expectations("table1").values["confidence.mean"]
    assert widths == sorted(widths) and widths[0] == paper.tolerance_open
    assert widths[1] < 1.06 * widths[0] and widths[-1] <= paper.tolerance_small


def test_four_models_are_not_held_to_a_mean_over_six():
    run_data = simulate(targets=["figure4"], world=replace(PAPER, confidence=(0.1, 0.1, 0.3)))
    six, four = (
        result(keeping(run_data, lambda s, m=m: s["model"].isin(m)), "figure4")
        for m in (PAPER_MODELS, OPEN_MODELS)
    )
    assert (six.outcome, verdicts(six)) == ("mismatch", {"mismatch"})
    assert (four.outcome, verdicts(four)) == ("reproduced", {"not_comparable"})


def test_absent_models_could_explain_another_agreement():
    run_data = simulate(targets=["figure3"], world=replace(PAPER, insight=(0.97,) * 3))
    assert verdicts(result(run_data, "figure3")) == {"mismatch"}
    found = result(keeping(run_data, lambda s: s["model"].isin(OPEN_MODELS)), "figure3")
    assert (found.outcome, verdicts(found)) == ("undecided", {"inconclusive"})


@pytest.mark.parametrize("effort", ["none", "low", "medium"])
def test_figure6_is_checked_at_every_effort(cued, effort):
    samples = cued.samples
    longer = (samples["effort"] == effort) & (samples["cue"] > 0)
    tokens = {
        name: samples[name] * (1 + 2 * longer).astype("f4") for name in ("thinking_tokens", "answer_tokens")
    }
    found = cells(result(changed(cued, **tokens), "figure6"))
    assert {key.split(".")[1] for key, value in found.items() if value.verdict == "mismatch"} == {effort}


def test_a_shift_that_all_efforts_share_holds_table1_back():
    weaker = replace(PAPER, fidelity=0.45, ease=(0.5, 0.5, 1.5, 1.0))
    found = result(simulate(targets=["table1"], models=OPEN_MODELS, world=weaker), "table1")
    assert found.outcome == "undecided"
    row = [cells(found)[f"difficulty.{column}"] for column in ("none", "low", "medium", "mean")]
    assert [(value.verdict, value.excused) for value in row] == [("match", False)] * 3 + [
        ("inconclusive", False)
    ]
