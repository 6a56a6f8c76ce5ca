from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.analysis.analyse import analyse
from repro.analysis.targets.routing import FOLDS, blind_mix, held_out, hindsight, taken
from repro.protocol.targets import find_targets
from tests.simulation import simulate


def budget_choice(run_data):
    return analyse(run_data, find_targets(["budget_choice"]))[0]


@pytest.fixture(scope="module")
def planted():
    """Half of the problems are rated easy and need no thinking; confidence is the same for all."""
    run_data = simulate(problems=40, models=["mine"], efforts=["none", "low"], targets=["table1"])
    samples = run_data.samples
    hard = samples["problem_id"].str[1:].astype(int) % 2 == 1
    thinks, solve = samples["effort"] == "low", samples["probe"] == "solve"
    samples = samples.assign(
        rating=np.where(solve, np.nan, np.where(samples["probe"] == "difficulty", 1 + 4 * hard, 3)),
        correct=np.where(solve, thinks | ~hard, np.nan),
        thinking_tokens=900.0 * thinks,
        answer_tokens=np.where(solve, 100.0, 2.0),
    )
    return replace(run_data, samples=samples)


def test_a_planted_saving_is_found_net_of_the_ratings_tokens(planted):
    found = {value.key.removeprefix("mine."): value.value for value in budget_choice(planted).values}
    assert (found["fixed.none.accuracy"], found["fixed.none.tokens"]) == (50, 100)
    assert (found["fixed.low.accuracy"], found["fixed.low.tokens"]) == (100, 1000)
    assert (found["best.accuracy"], found["best.tokens"]) == (100, 550)
    assert (found["difficulty.accuracy"], found["difficulty.tokens"]) == (
        100,
        550 + 4 * 2,
    )  # four decide the vote
    assert found["difficulty.saved"] == pytest.approx(44.2)
    assert found["difficulty.gain"] == pytest.approx(50 - 50 * 458 / 900)
    assert found["confidence.saved"] == pytest.approx(-0.8)


def test_ratings_without_token_counts_are_noted(planted):
    samples = planted.samples.copy()
    samples.loc[samples["probe"] != "solve", ["thinking_tokens", "answer_tokens"]] = np.nan
    assert "counted as free" in budget_choice(replace(planted, samples=samples)).notes[0]


def test_one_budget_leaves_nothing_to_choose(planted):
    assert (
        "two budgets"
        in budget_choice(replace(planted, samples=planted.samples.query("effort == 'low'"))).reason
    )


def random_study(seed, size=30):
    rng = np.random.default_rng(seed)
    tokens = np.sort(rng.uniform(10, 5000, (3, size)), axis=0)
    return rng.integers(1, 6, size), rng.integers(0, 5, (3, size)) / 4, tokens


@given(st.integers(0, 1000), st.integers(0, FOLDS - 1))
def test_a_problems_own_results_never_choose_its_budget(seed, fold):
    level, accuracy, tokens = random_study(seed)
    before = held_out(level, accuracy, tokens)
    accuracy[:, fold::FOLDS], tokens[:, fold::FOLDS] = 1 - accuracy[:, fold::FOLDS], 1
    for one, other in zip(before, held_out(level, accuracy, tokens), strict=True):
        assert (one[..., fold::FOLDS] == other[..., fold::FOLDS]).all()


@given(st.integers(0, 1000))
def test_hindsight_runs_from_the_best_accuracy_to_ever_fewer_tokens(seed):
    _, accuracy, tokens = random_study(seed)
    choices = hindsight(accuracy, tokens)
    assert (taken(accuracy, choices[0]) == accuracy.max(axis=0)).all()
    assert (np.diff(taken(tokens, choices), axis=0) <= 0).all()


@pytest.mark.parametrize(("spent", "best"), [(50, 0.2), (100, 0.2), (300, 0.4), (700, 0.8), (5000, 0.8)])
def test_a_blind_mix_skips_a_poor_budget(spent, best):
    accuracy, tokens = np.array([[0.2], [0.25], [0.8], [0.7]]), np.array([[100.0], [300], [700], [900]])
    assert blind_mix(accuracy, tokens, np.array([spent])) == pytest.approx(best)
