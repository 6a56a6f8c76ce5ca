"""A quick, seeded cut of `benchmarks.calibration`."""

from benchmarks.calibration import coverage, faithful, unfaithful
from tests.simulation import PAPER


def test_faithful_runs_are_reproduced():
    outcomes = faithful(4, ["table1", "table2", "figure6"], runs=["open"])
    assert len(outcomes) == 6 and sum(counts["mismatch"] for counts in outcomes.values()) <= 1
    assert outcomes["table1", "printed", "open"]["reproduced"] == 4
    assert outcomes["figure6", "printed", "open"]["reproduced"] >= 3


def test_a_reviewers_run_reproduces_table1_nine_times_in_ten():
    assert faithful(10, ["table1"], runs=["reviewer"])["table1", "printed", "reviewer"]["reproduced"] >= 9


def test_a_reviewers_run_reproduces_no_false_table1():
    assert not [name for name, counts in unfaithful(2, ["reviewer"]).items() if counts["reproduced"]]


def test_table1s_intervals_cover():
    assert min(coverage(12, PAPER)) > 0.9
