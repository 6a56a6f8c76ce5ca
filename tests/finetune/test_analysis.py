"""Figure A2's values and claim, on made-up ratings."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from repro.analysis.analyse import analyse
from repro.analysis.compare import expectations
from repro.core.datasets import TRAINING_PARTS
from repro.core.run_data import RunData
from repro.protocol.targets import find_targets
from repro.protocol.tuning import tuned_key
from repro.report.figures.ratings import finetuning

PROBLEMS = [
    (name, str(n)) for name, size in zip(TRAINING_PARTS, (60, 60, 66), strict=True) for n in range(size)
]
AS_IN_C1 = {
    "qwen3-8b": ([12, 20, 40, 16, 12], [22, 18, 22, 16, 22]),
    "qwen3-14b": ([10, 25, 30, 25, 10], [5, 19, 49.4, 20, 6.6]),
    "llama-3.1-8b": ([10, 35, 30, 15, 10], [13, 23.7, 36, 17, 10.3]),
}
"""Shares before and after training that agree with every number in C.1."""


def run_data_of(levels, **flags):
    """`levels` has, for each (model, epoch), a level for each of the first problems."""
    rows = [
        (tuned_key(*variant), *problem, level, trial)
        for variant, rated in levels.items()
        for problem, level in zip(PROBLEMS, rated, strict=False)
        for trial in range(4)
    ]
    samples = pd.DataFrame(rows, columns=["model", "dataset", "problem_id", "rating", "trial"])
    samples = samples.assign(sample_id=samples.index, effort="none", probe="difficulty", scale="word", cue=0)
    names = ["model", "effort", "dataset", "problem_id", "probe", "scale"]
    problems = pd.DataFrame(PROBLEMS, columns=["dataset", "problem_id"]).assign(rating=np.nan)
    return RunData(
        samples.astype(dict.fromkeys(names, "category")), problems, frozenset(TRAINING_PARTS), **flags
    )


def simulated(shares, seed=0):
    """A problem keeps its rank among the problems with a chance of one half."""
    dice, levels = np.random.default_rng(seed), {}
    for model, (before, after) in shares.items():
        first = dice.random(len(PROBLEMS))
        last = np.where(dice.random(len(PROBLEMS)) < 0.5, first, dice.random(len(PROBLEMS)))
        for epoch, ranks, wanted in ((0, first, before), (3, last, after)):
            levels[model, epoch] = np.searchsorted(np.cumsum(wanted)[:-1], 100 * ranks) + 1
    return levels


def result_of(levels, **flags):
    (result,) = analyse(run_data_of(levels, **flags), find_targets(["figure_a2"]))
    return result


def verdicts(result):
    return {value.key: value.verdict for value in result.tables[0].values}


def test_shares_and_changes_count_only_problems_that_every_epoch_rated():
    result = result_of({("mine", 0): [1, 1, 3, 5, 5], ("mine", 1): [1, 3, 3, 3]})
    rows = {row.label: [cell.value for cell in row.cells] for row in result.tables[1].rows}
    assert rows == {"Base": [50, 0, 25, 0, 25], "1": [25, 0, 75, 0, 0], "Change": [-25, 0, 50, 0, -25]}
    assert set(verdicts(result).values()) == {"not_comparable"}
    assert result.claims[0].verdict == "untested"


def test_the_expected_values_are_c1s():
    printed = {key: each.value for key, each in expectations("figure_a2").values.items() if each.value}
    assert printed == {
        "qwen3-8b.last.1": 22, "qwen3-8b.last.5": 22, "qwen3-14b.change.3": 19.4, "llama-3.1-8b.change.2": -11.3,
    }  # fmt: skip


def test_faithful_replications_match_and_confirm_the_takeaway():
    results = [result_of(simulated(AS_IN_C1, seed)) for seed in range(10)]
    assert [result.outcome for result in results] == ["reproduced"] * 10
    assert sum(result.claims[0].verdict == "confirmed" for result in results) >= 8


def test_models_that_move_alike_but_noisily_never_confirm_the_takeaway():
    alike = dict.fromkeys(AS_IN_C1, AS_IN_C1["qwen3-14b"])
    assert {result_of(simulated(alike, seed)).claims[0].verdict for seed in range(10)} == {"undecided"}


def unmoved():
    levels = simulated(AS_IN_C1)
    return {(model, epoch): levels[model, 0] for model, epoch in levels}


def test_training_that_changes_nothing_is_a_mismatch_and_contradicts_the_takeaway():
    result = result_of(unmoved())
    assert verdicts(result)["qwen3-14b.change.3"] == "mismatch"
    assert result.claims[0].verdict == "contradicted"


def test_a_miss_is_not_blamed_on_the_paper_where_aime_problems_went_untaught():
    training = {model: {"notes": [], "losses": [3, 2, 1], "unsolved": 30} for model in AS_IN_C1}
    assert verdicts(result_of(unmoved(), training=training))["qwen3-14b.change.3"] == "inconclusive"


def test_an_unfinished_run_gets_no_verdict_on_the_last_epoch():
    result = result_of({(model, min(epoch, 1)): rated for (model, epoch), rated in unmoved().items()})
    assert set(verdicts(result).values()) == {"inconclusive"}
    assert result.claims[0].verdict == "untested"


@pytest.mark.parametrize(
    ("suffix", "flags"), [("-altered", {}), ("", {"paper_protocol": False}), ("", {"demonstration": True})]
)
def test_another_experiment_is_shown_beside_the_paper_but_not_judged(suffix, flags):
    result = result_of(simulated({model + suffix: shares for model, shares in AS_IN_C1.items()}), **flags)
    assert set(verdicts(result).values()) == {"not_comparable"}
    assert not any(np.isnan(value.value) for value in result.tables[0].values)


def test_the_papers_model_is_preferred_to_an_altered_one_and_the_mini_set_is_not_judged():
    levels = simulated({"qwen3-14b-altered": AS_IN_C1["qwen3-8b"]} | AS_IN_C1)
    assert verdicts(result_of(levels))["qwen3-14b.change.3"] == "match"
    (mini,) = analyse(replace(run_data_of(levels), paper_datasets=frozenset()), find_targets(["figure_a2"]))
    assert set(verdicts(mini).values()) == {"not_comparable"}


def test_the_figure_stacks_each_epochs_shares():
    figure = finetuning(result_of({("mine", 0): [1, 1, 3, 5], ("mine", 1): [1, 3, 3, 3]}))
    bars = [(bar.get_y(), bar.get_height()) for bar in figure.axes[0].patches if bar.get_height()]
    assert bars == [(0, 0.5), (0, 0.25), (0.5, 0.25), (0.25, 0.75), (0.75, 0.25)]
