"""Missing and ungraded samples must not let a number match where they could hide a mismatch."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.analysis import extremes
from repro.analysis.arrays import Range
from repro.analysis.compare import HIDDEN, Expectation, rule
from repro.analysis.measure import Estimate
from repro.protocol.models import OPEN_MODELS
from tests.analysis.studies import cells, changed, keeping, result
from tests.simulation import simulate

SPANS = st.tuples(st.integers(1, 3), st.integers(1, 3)).map(sorted)


@given(st.lists(st.tuples(SPANS, SPANS, SPANS), min_size=1, max_size=3))
def test_a_ratios_extremes_are_those_of_every_way_to_fill_it_in(items):
    top, bottom, level = (Range(*ends) for ends in np.array(items, float).transpose(1, 2, 0))
    fillings = product(*(product(t, b, range(low, high + 1)) for t, b, (low, high) in items))
    chosen = ([(t, b) for t, b, at in filling if at == 2] for filling in fillings)
    ratios = [np.divide(*np.sum(pairs, axis=0)) for pairs in chosen if pairs]
    found = extremes.of_ratio(top, bottom, level, 2)
    assert found == pytest.approx((min(ratios), max(ratios))) if found else len(set(ratios)) <= 1


@pytest.mark.parametrize(
    ("value", "hidden", "verdict"),
    [
        (0, (-2, 2), "match"),
        (0, (-6, 0), "inconclusive"),
        (9, (-2, 9), "mismatch"),
        (9, (-6, 0), "inconclusive"),
        (9, (-20, 0), "inconclusive"),  # a mismatch at both ends, but not between them
    ],
)
def test_a_verdict_holds_whatever_is_missing(value, hidden, verdict):
    found = Estimate(value, np.nan, np.nan, value, 1, 658, hidden)
    assert rule(found, 1, Expectation(value=0, noise=1, tolerance=5), 5, 3).verdict == verdict


@pytest.fixture(scope="module")
def cued():
    return simulate(targets=["table1", "table2"], models=OPEN_MODELS)


def test_a_loss_of_accuracy_cannot_be_hidden_by_leaving_it_ungraded(cued):
    samples, key = cued.samples, "qwen3-14b.low.0"
    hit = (samples["model"] == "qwen3-14b") & (samples["cue"] > 0) & (samples["trial"] == 0)
    hit &= samples["correct"] == 1
    lost, hidden = (changed(cued, correct=samples["correct"].mask(hit, grade)) for grade in (0, np.nan))
    truth = cells(result(lost, "table2"))[key]
    assert truth.verdict == "mismatch"
    for run_data in (hidden, keeping(cued, lambda _: ~hit)):
        found = result(run_data, "table2")
        value = cells(found)[key]
        assert (found.outcome, value.verdict, value.note) == ("undecided", "inconclusive", HIDDEN)
        assert value.low < truth.value < value.value


def test_a_rare_cell_is_not_excused_for_being_emptied(cued):
    whole = cells(result(cued, "table2"))["qwen3-14b.low.-3"]
    samples = cued.samples
    gone = samples["sample_id"].isin(whole.rests_on()) & (samples["cue"] > 0)
    value = cells(result(keeping(cued, lambda _: ~gone), "table2"))[whole.key]
    assert whole.problems > 10 and value.verdict == "inconclusive" and not value.rare


def test_a_few_failures_of_the_judge_change_no_verdict(cued):
    failed = np.random.default_rng(0).random(len(cued.samples)) < 0.001
    found = result(changed(cued, correct=cued.samples["correct"].mask(failed)), "table1")
    assert found.outcome == "reproduced"


@pytest.mark.parametrize(
    "target", ["table1", "figure3", "figure4", "figure5", "figure6", "table_a3", "cells"]
)
def test_an_interval_holds_the_value_that_selective_losses_hide(target):
    whole = simulate(problems=200, models=OPEN_MODELS, targets=[target])
    samples = whole.samples
    easy = (samples["rating"] <= 2) | (samples["correct"] == 1) & (samples["cue"] == 0)
    late = samples["problem_id"].isin(whole.problems.groupby("dataset")["problem_id"].last())
    lost = easy & ~late & (samples["problem_id"].cat.codes % 3 == samples["model"].cat.codes % 3)
    truth, found = (cells(result(each, target)) for each in (whole, keeping(whole, lambda _: ~lost)))
    judged = [key for key, value in found.items() if not np.isnan(value.low)]
    assert judged and all(found[key].low <= truth[key].value <= found[key].high for key in judged)
    assert "match" not in {value.verdict for value in found.values()}
