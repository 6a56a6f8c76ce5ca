"""A redrawn sample stands for a draw that broke off, which can have been anything."""

from dataclasses import replace

import numpy as np
import pytest

from repro.analysis.analyse import analyse
from repro.analysis.compare import HIDDEN
from repro.analysis.grid import Grid
from repro.protocol.models import OPEN_MODELS
from repro.protocol.targets import SOLVE, find_targets
from tests.analysis.studies import cells, changed, from_rows, ratings, result, solves
from tests.false_studies import TAKEAWAYS, faithful
from tests.finetune.test_analysis import AS_IN_C1, run_data_of, simulated
from tests.simulation import simulate


def claims(run_data):
    return {c.name: c for found in analyse(run_data, find_targets(list(TAKEAWAYS))) for c in found.claims}


def at_random(run_data, share):
    return changed(run_data, redrawn=np.random.default_rng(0).random(len(run_data.samples)) < share)


def test_a_few_spoil_no_claim_and_many_are_named_as_the_cause():
    whole = faithful(0, "reviewer")
    assert {claim.verdict for claim in claims(at_random(whole, 0.002)).values()} == {"confirmed"}
    for claim in claims(at_random(whole, 0.5)).values():
        assert claim.verdict == "undecided" and "redrawn samples" in claim.note, claim.name


def test_they_can_neither_hide_a_mismatch_nor_make_one():
    whole = simulate(targets=["table1", "table2"], models=OPEN_MODELS)
    samples, key = whole.samples, "qwen3-14b.low.0"
    hit = (samples["model"] == "qwen3-14b") & (samples["cue"] > 0) & (samples["trial"] == 0)
    for run_data, verdict in (
        (whole, "match"),
        (changed(whole, correct=samples["correct"].mask(hit, 0)), "mismatch"),
    ):
        before, after = (cells(result(changed(run_data, redrawn=hit * n), "table2"))[key] for n in (0, 1))
        assert (before.verdict, after.verdict, after.note) == (verdict, "inconclusive", HIDDEN)
        assert after.value == before.value


def test_appendix_c_allows_for_them():
    whole = run_data_of(simulated(AS_IN_C1))
    before, after = (result(each, "figure_a2") for each in (whole, at_random(whole, 0.4)))
    assert (before.claims[0].verdict, after.claims[0].verdict) == ("confirmed", "undecided")
    assert "match" in {value.verdict for value in before.numbers} - {value.verdict for value in after.numbers}


@pytest.mark.parametrize(("redrawn", "levels"), [(0, [2, 2]), (1, [1, 5])])
def test_a_rating_of_a_redrawn_solution_is_unknown_too(redrawn, levels):
    run_data = from_rows(solves([1, 1]) + ratings("difficulty_after", [2, 2, 2]))
    grid = Grid.of(changed(run_data, redrawn=[redrawn, 0, 0, 0, 0]))
    assert np.ravel(grid.level_range("difficulty_after", "word")).tolist() == levels


def test_what_was_in_flight_when_a_run_stopped_is_unknown_even_at_its_end():
    run_data = from_rows(solves([1, 1], answer_tokens=9))
    stopped = replace(
        run_data, unfinished=[("m", "none", "d", "p", "solve", "", 0, trial) for trial in (2, 3)]
    )
    assert np.ravel(Grid.of(run_data).accuracy_range()).tolist() == [1, 1]
    assert np.ravel(Grid.of(stopped).accuracy_range()).tolist() == [0.5, 1]
    assert Grid.of(stopped).unknown([SOLVE]) == "2 missing samples"
