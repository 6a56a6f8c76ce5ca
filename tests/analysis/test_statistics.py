"""The array arithmetic against plain pandas and scipy, on a study with holes in it."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy, spearmanr

from repro.analysis import arrays, resampling
from repro.analysis.analyse import analyse
from repro.analysis.correlations import rho_of_columns, rho_over_problems
from repro.analysis.grid import Grid
from repro.analysis.resampling import COLUMNS, RESAMPLES, Resampling
from repro.core.errors import ReproError
from repro.protocol.targets import all_targets
from repro.protocol.vote import winner
from tests.analysis.studies import cells, from_rows, keeping, result
from tests.simulation import simulate

KEY = ["model", "effort", "dataset", "problem_id"]
TARGETS = [target for target in all_targets().values() if not target.finetuned]


@pytest.fixture(scope="module")
def ragged():
    run_data = simulate(3, problems=60, models=["qwen3-14b", "qwen3-32b"], efforts=["none", "low"])
    return keeping(run_data, lambda samples: np.random.default_rng(0).random(len(samples)) < 0.4)


@pytest.fixture(scope="module")
def results(ragged):
    return {found.target.name: found for found in analyse(ragged, TARGETS)}


@pytest.fixture(scope="module")
def plain(ragged):
    """A row for each (model, effort, problem), built the slow way."""
    samples = ragged.samples.astype(dict.fromkeys([*KEY, "probe", "scale"], str))
    samples["tokens"] = samples["thinking_tokens"] + samples["answer_tokens"]
    columns = {}
    for (probe, scale), rows in samples[samples["probe"] != "solve"].groupby(["probe", "scale"]):
        votes = {}
        for *key, trial, rating in rows[[*KEY, "trial", "rating"]].itertuples(index=False):
            votes.setdefault(tuple(key), {})[trial] = rating
        columns[f"{probe}.{scale}"] = pd.Series({key: winner(cast) for key, cast in votes.items()})
    for cue, rows in samples[samples["probe"] == "solve"].groupby("cue"):
        for name in ("correct", "correct_authors", "tokens"):
            columns[f"{name}.{cue}"] = rows.astype({name: float}).groupby(KEY)[name].mean()
    return pd.DataFrame(columns).rename_axis(KEY).reset_index()


def pairs_at(rows, scale, column, gap):
    cued = [
        rows[rows[f"difficulty.{scale}"] == cue - gap].assign(cued=rows[f"{column}.{cue}"])
        for cue in range(1, 6)
    ]
    return pd.concat(cued).dropna(subset=["cued", f"{column}.0", f"difficulty.{scale}"])


@pytest.mark.parametrize(("target", "scale"), [("table1", "word"), ("table_a4", "numeric")])
def test_correlations_over_cells(results, plain, target, scale):
    found = {(value.target, value.key): value.value for value in results[target].values}
    for name, grade in ((target, "correct.0"), (f"{target}_authors", "correct_authors.0")):
        for probe in ("difficulty", "confidence"):
            for effort, rows in plain.groupby("effort"):
                means = (
                    rows.groupby(["dataset", "model", f"{probe}.{scale}"])[grade].mean().dropna().round(10)
                )
                rho = spearmanr(means.index.get_level_values(2), means).statistic
                assert found[name, f"{probe}.{effort}"] == pytest.approx(rho)


@pytest.mark.parametrize(
    ("table", "figure", "scale"), [("table2", "figure6", "word"), ("table_a1", "figure_a8", "numeric")]
)
def test_changes_under_cues(results, plain, table, figure, scale):
    inflation = results[figure].frames["inflation"].set_index(["model", "effort", "gap"])["value"]
    for (model, effort), rows in plain.groupby(["model", "effort"]):
        for gap in range(-2, 4):
            pairs = pairs_at(rows, scale, "correct", gap)
            points = 100 * (pairs["cued"] - pairs["correct.0"]).mean()
            assert cells(results[table])[f"{model}.{effort}.{gap}"].value == pytest.approx(points)
            pairs = pairs_at(rows, scale, "tokens", gap)
            assert inflation[model, effort, gap] == pytest.approx(
                100 * (pairs["cued"].sum() / pairs["tokens.0"].sum() - 1)
            )


def test_entropy_is_in_bits(results, plain):
    for key, value in cells(results["table_a3"]).items():
        dataset, scale = key.split(".")
        levels = plain[plain["dataset"] == dataset].groupby(["model", "effort"])[f"difficulty.{scale}"]
        assert value.value == pytest.approx(np.mean([entropy(x.value_counts(), base=2) for _, x in levels]))


def test_correlations_over_problems(results, plain, ragged):
    wide = plain.pivot(index="problem_id", columns=["model", "effort"], values="difficulty.word").corr(
        "spearman"
    )
    for row in results["figure3"].frames["pairs"].itertuples():
        assert row.value == pytest.approx(
            wide.loc[(row.model, row.effort), (row.other_model, row.other_effort)]
        )
    apart = [wide.loc[a, b] for a, b in combinations(wide.columns, 2)]
    assert [v.value for v in results["figure3"].values] == pytest.approx(np.quantile(apart, [0.5, 0.1]))

    plain = plain.merge(ragged.problems).set_index(["model", "effort"]).sort_index()
    for target, frame, other in [
        ("figure4", "confidence", "confidence.word"),
        ("figure4", "after", "difficulty_after.word"),
        ("figure_a1", "agreement", "rating"),
    ]:
        for row in results[target].frames[frame].itertuples():
            rows = plain.loc[row.model, row.effort]
            rows = rows[rows["dataset"] == row.dataset] if other == "rating" else rows
            assert row.value == pytest.approx(rows["difficulty.word"].corr(rows[other], "spearman"))


def test_means_and_shares_in_the_figures(results, plain):
    groups = plain.groupby(["model", "effort", "difficulty.word"])
    accuracy = results["figure5"].frames["accuracy"].query("probe == 'difficulty'")
    for frame, means in (
        (accuracy, 100 * groups["correct.0"].mean()),
        (results["figure6"].frames["tokens"], groups["tokens.0"].mean()),
    ):
        assert frame["value"].dropna().tolist() == pytest.approx(
            [
                means[key]
                for key in frame.dropna(subset="value")[["model", "effort", "level"]].itertuples(index=False)
            ]
        )
    counts = results["figure2"].frames["levels"].groupby("level")["count"].sum()
    assert counts[counts > 0].to_dict() == plain["difficulty.word"].value_counts().to_dict()
    counts = results["figure4"].frames["changes"].groupby("change")["count"].sum()
    assert (
        counts[counts > 0].to_dict()
        == (plain["difficulty_after.word"] - plain["difficulty.word"]).value_counts().to_dict()
    )
    own = plain.query("model == 'qwen3-14b' and effort == 'low'")
    assert cells(results["cues"])["tokens.qwen3-14b.low.4"].value == pytest.approx(own["tokens.4"].mean())


def test_results_do_not_depend_on_row_order_ids_or_category_order(ragged, results):
    samples = ragged.samples.sample(frac=1, random_state=1).assign(sample_id=lambda s: np.arange(len(s)))
    for name in KEY:
        samples[name] = samples[name].cat.reorder_categories(samples[name].cat.categories[::-1])
    again = analyse(replace(ragged, samples=samples), TARGETS)
    assert [repr((r.tables, r.claims)) for r in again] == [
        repr((r.tables, r.claims)) for r in results.values()
    ]


@given(st.dictionaries(st.integers(0, 11), st.integers(1, 5), min_size=1))
def test_the_vote_is_the_protocols(votes):
    rows = [{"probe": "difficulty", "scale": "word", "trial": t, "rating": r} for t, r in votes.items()]
    assert Grid.of(from_rows(rows)).level("difficulty", "word").item() == winner(votes)


@pytest.mark.filterwarnings("ignore:An input array is constant")
@given(
    st.lists(st.tuples(st.integers(1, 5), st.integers(0, 6)), min_size=9, max_size=9),
    st.integers(0, RESAMPLES),
)
def test_a_weighted_draw_is_scipys_rho_on_the_repeated_problems(pairs, column):
    x, y = np.array(pairs).T
    drawn = Resampling(np.zeros(9, int))
    times = drawn.sums(np.arange(9), 9)[:, column].astype(int)
    rho = pytest.approx(spearmanr(x.repeat(times), y.repeat(times)).statistic, nan_ok=True, abs=1e-12)
    assert rho_over_problems(drawn, x[None], y[None].astype(float))[0, column] == rho
    assert rho_of_columns(np.r_[x.repeat(times), 3], np.r_[y.repeat(times), np.nan][:, None])[0] == rho


def test_resamples_keep_each_data_sets_size_across_blocks(monkeypatch):
    monkeypatch.setattr(resampling, "_BLOCK", 7)
    datasets = np.repeat([0, 1], [10, 30])
    sizes = Resampling(datasets).sums(datasets, 2)
    assert sizes.shape == (2, COLUMNS) and (sizes[:, : 1 + RESAMPLES] == [[10], [30]]).all()


def test_more_trials_of_the_same_problems_do_not_narrow_an_interval():
    def width(trials):
        rows = [
            {"problem_id": str(p), "trial": t, "correct": p % 2} for p in range(40) for t in range(trials)
        ]
        value = cells(result(from_rows(rows), "cues"))["accuracy.m.none.none"]
        return value.high - value.low

    assert width(1) == width(16) == pytest.approx(2 * 2.02 * 50 / 40**0.5, rel=0.1)


def test_an_oversized_run_is_refused(monkeypatch, ragged):
    monkeypatch.setattr(arrays, "MOST_CELLS", 100)
    with pytest.raises(ReproError, match="Split it"):
        Grid.of(ragged)
