"""A quick, seeded cut of `benchmarks.calibration`."""

from benchmarks.calibration import RUNS, calibrate

SEEDS = 8


def test_faithful_runs_pass_and_shuffled_ratings_fail():
    outcomes, coverage = calibrate(SEEDS, ["table1", "table2", "table_a3"])
    faithful = [counts for (_, run, _), counts in outcomes.items() if run in RUNS]
    assert len(faithful) == 18 and sum(counts["mismatch"] for counts in faithful) <= 1
    assert outcomes["printed", "full size", "table1"]["reproduced"] >= SEEDS - 1
    assert outcomes["printed", "shuffled ratings", "table1"]["mismatch"] == SEEDS
    assert min(coverage.values()) > 0.85
