from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtri

from benchmarks.sequential import follow, tokens_of
from repro.analysis.claims.judging import REPORT
from repro.analysis.claims.sequential import look, rates_at_a_look
from repro.protocol.allocation import Allocation, Series
from repro.protocol.targets import SOLVE, Ask, find_targets
from tests.analysis.studies import changed
from tests.false_studies import FALSE_STUDIES, TAKEAWAYS, faithful
from tests.simulation import prefix, simulate

SIZES = (40, 60, 80)


@pytest.mark.parametrize("problems", [30, 165, 658, 20_000])
def test_all_looks_and_the_report_together_confirm_a_claim_on_its_bar_under_5_times_in_100(problems):
    sizes = np.array(Allocation.first([], problems, (4, 8), sparing=True).sizes)
    rates = rates_at_a_look(tuple(sizes))
    steps = np.random.default_rng(1).standard_normal((40_000, len(sizes))) * np.sqrt(np.diff([0, *sizes]))
    scores = steps.cumsum(axis=1) / np.sqrt(sizes)
    confirmed = (scores > -ndtri(rates.confirming)).any(axis=1) | (scores[:, -1] > -ndtri(REPORT.confirming))
    assert 0.04 < confirmed.mean() < 0.05
    assert rates.confirming <= REPORT.confirming and rates.contradicting <= REPORT.contradicting


def test_a_faithful_run_stops_early_and_its_report_agrees():
    study = faithful(0, "open")
    ending = follow(study, TAKEAWAYS)
    assert (ending.outcome, ending.stopped, ending.agrees) == ("reproduced", True, True)
    assert ending.tokens < 0.12 * tokens_of(study.samples)


def test_a_false_run_stops_at_its_first_contradiction():
    ending = follow(FALSE_STUDIES["easy cues cost more than hard ones"].study(0, "open"), ["takeaway3"])
    assert (ending.outcome, ending.stopped, ending.agrees, ending.looks) == ("mismatch", True, True, 1)


def test_ratings_after_solving_get_all_the_solutions_that_they_read():
    solve, after = (Series("m", "medium", ask) for ask in (SOLVE, Ask("difficulty_after", "word")))
    allocation = Allocation.first([solve, after], 200, (4, 8), sparing=True)
    allocation = allocation.advanced([{solve}]).advanced([{solve}]).advanced([{after}])
    assert [allocation.trials(solve, place) for place in (59, 60, 79, 80)] == [4, 1, 1, 0]
    assert [allocation.trials(after, place) for place in (59, 60)] == [8, 0]


def test_a_claim_that_the_design_cannot_test_does_not_keep_a_run_going():
    seen = look(
        simulate(problems=200, models=["mine"], targets=["takeaway1"]), find_targets(["takeaway1"]), SIZES
    )
    assert seen.settled and "perception_persists" in seen.decisions and "models_agree" not in seen.decisions


@pytest.mark.parametrize(
    "change",
    [
        lambda e: replace(e, demonstration=True),
        lambda e: prefix(e, 29),
        lambda e: changed(e, correct=np.float32("nan")),
    ],
)
def test_nothing_is_decided_on_a_demonstration_few_problems_or_no_grades(change):
    seen = look(change(simulate(problems=80, targets=["table1"])), find_targets(["table1"]), SIZES)
    assert set(seen.decisions.values()) == {"undecided"} and not seen.settled and seen.wanted
