from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from repro.analysis.analyse import analyse
from repro.analysis.claims.definitions import all_claims
from repro.analysis.grid import Grid
from repro.protocol.models import OPEN_MODELS
from repro.protocol.targets import find_targets
from repro.protocol.vote import decided
from tests.analysis.studies import cells, changed, keeping, result
from tests.false_studies import FALSE_STUDIES, LLAMA, SIZES, TAKEAWAYS, faithful, helped
from tests.simulation import PAPER, prefix, simulate


def claims(run_data, *targets):
    return {c.name: c for found in analyse(run_data, find_targets(list(targets))) for c in found.claims}


def verdicts(run_data, *targets):
    return {name: claim.verdict for name, claim in claims(run_data, *targets).items()}


@pytest.fixture(scope="module")
def small():
    return faithful(0, "reviewer")


def test_every_claim_is_confirmed_where_it_is_true():
    assert verdicts(simulate(), "all") == dict.fromkeys(all_claims(), "confirmed")


def test_faithful_studies_of_a_reviewers_size_reproduce_the_takeaways_and_name_their_models():
    results = [analyse(faithful(seed, "reviewer"), find_targets(list(TAKEAWAYS))) for seed in range(10)]
    for takeaway in zip(*results, strict=True):
        assert sum(found.outcome == "reproduced" for found in takeaway) >= 9
        assert takeaway[0].covers == "DeepSeek Qwen3 8B, DeepSeek Llama 8B"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", FALSE_STUDIES)
def test_a_false_study_is_caught_by_the_claim_that_it_breaks(name, size):
    false = FALSE_STUDIES[name]
    found = result(false.study(0, size), false.takeaway)
    assert found.outcome != "reproduced"
    assert {claim.name: claim.verdict for claim in found.claims}[false.claim] != "confirmed"


def test_claims_are_contradicted_where_they_are_clearly_false():
    # Ratings that tell nothing of the problem, the data set or the model, and cues that cost nothing and help.
    nothing = replace(
        PAPER,
        level=(2.5,) * 4,
        spread=(0.6,) * 4,
        insight=(0.0,) * 3,
        bias=0.0,
        modesty=0.0,
        confidence=(1.5,) * 3,
        persistence=0.0,
        cue_tokens=0.0,
        cue_points=8.0,
    )
    found = verdicts(simulate(world=nothing, targets=TAKEAWAYS), *TAKEAWAYS)
    broken = ("models_agree", "confidence_is_separate", "perception_persists", "easier_is_better_throughout")
    broken += ("overstating_costs_tokens", "overstating_does_not_help", "overstating_helps_at_no_effort")
    assert {found[name] for name in broken} == {"contradicted"}


def test_an_effect_of_pooling_alone_vanishes_within_data_sets():
    pooled = replace(
        PAPER, slope=0.0, ability=0.0, modesty=0.0, level=(4.0, 3.0, 1.5, 2.5), ease=(-2.0, -0.5, 3.0, 1.0)
    )
    run_data = simulate(targets=["table1"], world=pooled)
    assert verdicts(run_data, "table1")["easier_is_better"] == "undecided"
    beyond = result(run_data, "predictors")
    assert cells(beyond)["cells.pooled.difficulty.low"].high < -0.3
    assert abs(cells(beyond)["problems.within.e2h-arc.difficulty.low"].value) < 0.1
    assert beyond.outcome is None


def test_the_correlation_with_a_right_answer_is_that_of_the_single_solutions():
    run_data = simulate(problems=25, models=[LLAMA], efforts=["low"], targets=["table1"])
    samples = run_data.samples.query("probe == 'solve' or trial == 0")
    level = samples.query("probe == 'difficulty'").set_index("problem_id")["rating"].to_dict()
    solves = samples.query("probe == 'solve'").assign(level=lambda s: [level[p] for p in s["problem_id"]])
    pair = solves[["level", "correct"]]
    centred = pair - pair.groupby(solves["dataset"], observed=True).transform("mean")
    test = all_claims()["easier_is_better"]
    found = test.statistic.draws(Grid.of(replace(run_data, samples=samples)), "word", 0)[0]
    assert found == pytest.approx(centred.corr().iloc[0, 1], abs=1e-6)


def test_a_budget_that_changes_nothing_does_not_confirm_table_2s_caption():
    run_data = simulate(models=OPEN_MODELS[2:], targets=["table2"])
    assert verdicts(run_data, "table2")["budget_weakens_resistance"] != "confirmed"


def test_scales_that_agree_alike_do_not_confirm_figure_a4s_caption():
    run_data = simulate(targets=["figure_a4"], world=replace(PAPER, numeric_insight=(0.7, 0.7, 0.6)))
    assert verdicts(run_data, "figure_a4")["numbers_agree_more"] == "contradicted"


def test_without_ratings_the_cues_claims_are_decided_and_the_others_say_why_not(small):
    unrated = keeping(small, lambda s: s["probe"] == "solve")
    found = claims(unrated, "takeaway3")
    assert result(unrated, "takeaway3").outcome == "undecided"
    assert {name for name, claim in found.items() if claim.verdict == "confirmed"} == {
        "hard_cues_cost_more_than_easy",
        "hard_cues_cost_tokens",
        "hard_cues_do_not_help",
    }
    lacking = found["overstating_costs_tokens"]
    assert (lacking.verdict, lacking.note) == (
        "undecided",
        "The run has no difficulty ratings on the word scale.",
    )


def test_takeaway_3s_tables_hold_paired_geometric_means(small):
    solves = small.samples.query("probe == 'solve' and model == @LLAMA and effort == 'none'")
    logs = np.log(solves["answer_tokens"].astype(float)).groupby(solves["cue"]).mean()
    points = 100 * solves["correct"].astype(float).groupby(solves["cue"]).mean()
    found = cells(result(small, "takeaway3"))
    assert found[f"tokens.hard_over_easy.{LLAMA}.none"].value == pytest.approx(
        100 * np.expm1(logs[[4, 5]].mean() - logs[[1, 2]].mean())
    )
    assert found[f"accuracy.hard_over_none.{LLAMA}.none"].value == pytest.approx(
        points[[4, 5]].mean() - points[0]
    )
    assert len(found) == 3 * 3 * 3 * 4 and all(v.low < v.value < v.high for v in found.values())


def test_a_run_that_stopped_on_a_prefix_loses_nothing(small):
    first = small.problems["problem_id"].head(90)
    stopped = keeping(small, lambda s: s["problem_id"].isin(first))
    assert claims(stopped, *TAKEAWAYS) == claims(prefix(small, 90), *TAKEAWAYS)


def test_votes_that_ended_early_lose_nothing(small):
    rated = small.samples["probe"] != "solve"
    votes = small.samples.loc[rated, "rating"].to_numpy().reshape(-1, 8).astype(int)
    needed = [
        next(n for n in range(4, 9) if decided(dict(enumerate(vote[:n])), 8)) for vote in votes.tolist()
    ]
    drawn = pd.Series(True, small.samples.index)
    drawn[rated] = (np.arange(8) < np.array(needed)[:, None]).ravel()
    assert drawn.mean() < 0.85
    assert claims(keeping(small, lambda _: drawn), *TAKEAWAYS) == claims(small, *TAKEAWAYS)


@pytest.mark.parametrize("how", ["no row", "no value", "no problem"])
def test_what_missing_samples_hide_stays_inside_every_interval(small, how):
    """The samples that are lost are those least like the paper, so the rest flatter it."""
    s, rng = small.samples, np.random.default_rng(0)
    helps = (s["cue"] > 3) & (s["correct"] == 1) | (s["probe"] == "solve") & (s["cue"] == 0) & (
        s["correct"] == 0
    )
    lost = (helps | (s["probe"] != "solve") & (s["rating"] != 3)) & (rng.random(len(s)) < 0.3)
    if how == "no problem":
        lost = s["problem_id"].isin(small.problems["problem_id"].iloc[5:100:10])
    # The last problems stay whole, or the run would seem to have stopped before them.
    lost &= ~s["problem_id"].isin(small.problems["problem_id"].tail(20))
    if how == "no value":
        holed = changed(
            small, **{name: s[name].mask(lost) for name in ("rating", "correct", "answer_tokens")}
        )
    else:
        holed = keeping(small, lambda _: ~lost)
    whole, found = claims(small, *TAKEAWAYS), claims(holed, *TAKEAWAYS)
    for name, claim in found.items():
        assert claim.low < whole[name].value < claim.high, name
        assert claim.high - claim.low > whole[name].high - whole[name].low, name
    assert any("missing samples" in claim.note for claim in found.values() if claim.verdict == "undecided")


@pytest.mark.parametrize("problems", [3, 6, 12])
def test_an_interval_stays_inside_its_quantitys_range(problems):
    for name, claim in claims(simulate(problems=problems, models=OPEN_MODELS[:2]), "all").items():
        low, high = all_claims()[name].statistic.bounds
        assert not (claim.low < low or claim.high > high) and claim.verdict in ("undecided", "untested")


def test_a_verdict_covers_only_the_variants_that_have_the_samples(small):
    uncued = keeping(small, lambda s: (s["cue"] == 0) | (s["model"] != LLAMA) & (s["effort"] != "medium"))
    assert result(uncued, "takeaway3").covers == "DeepSeek Qwen3 8B (effort none and low)"
    assert (
        "Llama 8B (effort low)" in result(keeping(small, lambda s: s["effort"] == "low"), "takeaway3").covers
    )


@pytest.mark.parametrize("imported", [False, True])
def test_losing_one_trial_of_every_problem_hides_no_gain(small, imported):
    samples = small.samples
    samples = helped(samples, np.random.default_rng(0), samples["cue"] >= 4, 6)
    hard = samples[samples["cue"] >= 4].sort_values("correct")
    best = hard.groupby(["model", "effort", "problem_id", "cue"], observed=True).tail(1).index
    left = samples.drop(best)
    if imported:  # a table's trials can be numbered anew, which leaves no hole to see
        prompt = ["model", "effort", "problem_id", "probe", "scale", "cue"]
        left = left.assign(trial=left.groupby(prompt, observed=True).cumcount())
    found = claims(replace(small, samples=left, imported=imported), "takeaway3")["overstating_does_not_help"]
    assert found.value < 0 and found.verdict == "undecided"


def test_the_order_of_an_imported_tables_problems_changes_no_claim(small):
    last = small.problems["problem_id"].iloc[-40:]
    ragged = keeping(small, lambda s: (s["model"] != LLAMA) | ~s["problem_id"].isin(last))
    table = replace(ragged, imported=True)
    found = claims(table, "takeaway3")
    assert repr(found) == repr(claims(replace(table, problems=table.problems[::-1]), "takeaway3"))
    assert found["overstating_does_not_help"].verdict == "undecided"
    assert (
        verdicts(ragged, "takeaway3")["overstating_does_not_help"] == "confirmed"
    )  # the kit had not got there


def test_total_tokens_are_shown_beside_those_of_a_typical_reply(small):
    solves = small.samples[small.samples["probe"] == "solve"]
    means = (solves["thinking_tokens"] + solves["answer_tokens"]).astype(float).groupby(solves["cue"]).mean()
    shown = {value.key: value.value for value in result(small, "takeaway3").values}
    assert shown["total_tokens.hard_over_none.all.all"] == pytest.approx(
        100 * (means[[4, 5]].mean() / means[0] - 1)
    )
