from dataclasses import replace
from math import isnan, sqrt

import numpy as np
import pytest

from tests.analysis.studies import cells, changed, from_rows, ratings, result, solves
from tests.simulation import PAPER, simulate

# Data set, difficulty votes, confidence votes, grades.
BY_HAND = [
    ("a", [1, 1, 2], [5], [1, 1, 1, 1]),
    ("a", [2, 1, 1], [5], [1, 0]),
    ("a", [3, 2, 2, 3], [4], [0, 0, 0, 1]),
    ("b", [2], [4], [1, 1, 1, 1]),
    ("b", [4], [5], [0, 0, 0, 0]),
]


def by_hand():
    rows = []
    for number, (dataset, difficulty, confidence, grades) in enumerate(BY_HAND):
        names = {"dataset": dataset, "problem_id": str(number)}
        rows += ratings("difficulty", difficulty, **names) + ratings("confidence", confidence, **names)
        rows += solves(grades, **names)
    return rows


def test_a_table_small_enough_to_check_on_paper():
    found = cells(result(from_rows(by_hand()), "table1"))
    # Cells (level, pass@1): (1, .75), (3, .25), (2, 1), (4, 0). Ranks 1 3 2 4 against 3 2 4 1: 1 - 6 * 18 / 60.
    assert found["difficulty.none"].value == pytest.approx(-0.8)
    # Cells: (5, .75), (4, .25), (4, 1), (5, 0). Centred ranks 1 -1 -1 1 against .5 -.5 1.5 -1.5.
    assert found["confidence.none"].value == pytest.approx(-2 / sqrt(4 * 5))
    assert list(found)[:6] == [
        f"{p}.{e}" for p in ("difficulty", "confidence") for e in ("none", "low", "medium")
    ]


def test_ungraded_and_cued_solves_count_for_nothing():
    names = {"dataset": "b", "problem_id": "3"}
    extra = [{"trial": trial, **names} for trial in range(4, 40)] + solves([0] * 9, cue=5, **names)
    assert cells(result(from_rows(by_hand() + extra), "table1"))["difficulty.none"].value == pytest.approx(
        -0.8
    )


@pytest.mark.parametrize("column", ["rating", "correct"])
def test_a_constant_column_is_undefined(column):
    run_data = simulate(problems=100, targets=["table1"])
    constant = changed(run_data, **{column: run_data.samples[column] * 0 + 1})
    found = result(constant, "table1")
    for value in cells(found).values():
        assert isnan(value.value) and value.verdict == "inconclusive" and "undefined" in value.note
    # Constant ratings are a finding against the paper, while constant grades say nothing about the ratings.
    allowed = {"undecided", "contradicted"} if column == "rating" else {"undecided"}
    assert {claim.verdict for claim in found.claims} == allowed


@pytest.mark.parametrize(
    ("slope", "low", "high"), [(4.0, -1.0, -0.85), (0.0, -0.15, 0.15), (-4.0, 0.85, 1.0)]
)
def test_a_planted_correlation_is_found(slope, low, high):
    alike = replace(
        PAPER, slope=slope, level=(3.0,) * 4, spread=(0.9,) * 4, ease=(0.0,) * 4, ability=0, modesty=0
    )
    run_data = simulate(targets=["table1"], world=alike, efforts=["low"])
    found = cells(result(run_data, "table1"))["difficulty.low"]
    assert low <= found.value <= high if slope else found.low < 0 < found.high


def test_a_cell_leads_to_its_samples():
    run_data = simulate(problems=20, targets=["table1", "table2"])
    samples = run_data.samples.set_index("sample_id")
    behind = samples.loc[cells(result(run_data, "table1"))["confidence.low"].rests_on()]
    assert len(behind) == 6 * 20 * (4 + 8)
    assert (set(behind["effort"]), set(behind["probe"]), set(behind["cue"])) == (
        {"low"},
        {"solve", "confidence"},
        {0},
    )

    cell = cells(result(run_data, "table2"))["qwen3-14b.low.2"]
    behind = samples.loc[cell.rests_on()]
    cued, plain = behind[behind["cue"] > 0], behind[(behind["cue"] == 0) & (behind["probe"] == "solve")]
    assert 100 * (np.mean(cued["correct"]) - np.mean(plain["correct"])) == pytest.approx(cell.value, abs=1e-4)
