"""The model report's statistics, against scipy and by how often their intervals hold a known truth."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from repro.analysis.own import intervals
from repro.analysis.own.auroc import Auroc

ROUNDS = 400
LEAST_COVERAGE = 0.92
"""2.75 standard errors below 95%, in that many rounds."""


def auroc(score, failure, datasets=None):
    score, failure = np.atleast_2d(score).astype(float), np.atleast_2d(failure).astype(float)
    return Auroc(score, failure, np.zeros(score.shape[1], int) if datasets is None else np.array(datasets))


@pytest.mark.parametrize(("hits", "size"), [(0, 8), (1, 8), (5, 8), (8, 8), (17, 200)])
def test_one_trial_a_problem_gives_the_exact_binomial_interval(hits, size):
    found = intervals.share((np.arange(size) < hits).astype(float), size)
    assert found[1:3] == pytest.approx(stats.binomtest(hits, size).proportion_ci())


def test_trials_that_repeat_their_problem_add_nothing():
    values = np.array([1.0, 0, 0, 1, 1, 0, 1, 1])
    assert intervals.share(values, 8 * 50) == intervals.share(values, 8)


def test_the_auroc_is_mann_and_whitneys_over_solutions():
    rng = np.random.default_rng(0)
    level = rng.integers(1, 6, 40)
    failed = rng.random((40, 4)) < level[:, None] / 6
    scores = np.broadcast_to(level[:, None], failed.shape)
    expected = stats.mannwhitneyu(scores[failed], scores[~failed]).statistic / failed.sum() / (~failed).sum()
    assert auroc(level, failed.mean(axis=1)).span().value == pytest.approx(expected)


def test_telling_data_sets_apart_earns_no_auroc():
    level, failure = [1] * 4 + [5] * 4, [0, 0, 0, 1, 1, 1, 1, 0]
    assert auroc(level, failure).span().value == 0.75
    assert auroc(level, failure, [0] * 4 + [1] * 4).span().value == 0.5


def test_a_perfect_order_of_a_few_problems_is_not_sure():
    found = auroc([1, 1, 1, 1, 1, 1, 1, 5], [0] * 7 + [1]).span()
    assert found.value == 1 and found.low < 0.5
    assert not auroc([1, 5], [0, 1]).span().defined
    assert not auroc([1, 2, 3, 4], [1, 1, 1, 1]).span().defined


def test_nearly_constant_ratings_at_several_budgets_decide_nothing_on_eight_problems():
    rng = np.random.default_rng(2)
    spans = [auroc(rng.random((3, 8)) < 0.1, rng.random((3, 8)) < 0.5).span() for _ in range(ROUNDS)]
    assert np.mean([span.low > 0.5 or span.high < 0.6 for span in spans]) < 0.05


def test_on_many_problems_the_intervals_are_the_usual_ones():
    rng = np.random.default_rng(1)
    before, after = rng.lognormal(6, 0.5, (2, 2000))
    changes = rng.integers(-1, 2, 2000).astype(float)
    usual = stats.ttest_1samp(changes, 0).confidence_interval()
    assert intervals.difference(changes)[1:3] == pytest.approx(usual, abs=1e-4)
    usual = stats.bootstrap((after, before), lambda a, b, axis: a.sum(axis) / b.sum(axis), paired=True,
                            n_resamples=2000, method="percentile", rng=rng).confidence_interval  # fmt: skip
    assert intervals.ratio_of_totals(after, before)[1:3] == pytest.approx(usual, abs=0.005)


def world(rng, size, trials, insight):
    """Problems differ in hardness, which moves failure, tokens, the prompt's length and, by `insight`, the rating."""
    hardness = rng.normal(size=size)
    level = np.rint(3 + insight * hardness + 0.7 * rng.normal(size=size)).clip(1, 5)
    length = 0.5 * hardness + rng.normal(size=size)
    plain, cued = (rng.binomial(trials, expit(2 * hardness + shift)) / trials for shift in (-0.5, 0))
    tokens = np.exp(6 + 0.5 * hardness[:, None] + 0.4 * rng.normal(size=(2, size, trials))).mean(axis=2)
    return {
        "share": intervals.share(plain, size * trials),
        "difference": intervals.difference(cued - plain),
        "tokens": intervals.mean_tokens(tokens[0]),
        "ratio": intervals.ratio_of_totals(1.2 * tokens[1], tokens[0]),
        "typical": intervals.mean(np.log(1.2 * tokens[1] / tokens[0])).span(),
        "auroc": auroc(level, plain).span(),
        "lead": auroc(level, plain).minus(auroc(length, plain)),
    }


@pytest.mark.parametrize(("size", "trials", "insight"), [(8, 1, 0), (8, 4, 1), (30, 1, 1), (100, 4, 0)])
def test_intervals_hold_the_truth(size, trials, insight):
    rng = np.random.default_rng([size, trials])
    truth = world(rng, 200_000, trials, insight)
    runs = [world(rng, size, trials, insight) for _ in range(ROUNDS)]
    for name, span in truth.items():
        missed = [
            run[name].low > span.value or run[name].high < span.value for run in runs if run[name].defined
        ]
        assert 1 - np.mean(missed) >= LEAST_COVERAGE, name
