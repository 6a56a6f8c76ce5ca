from dataclasses import replace

import numpy as np
import pytest

from benchmarks import sequential as benchmark
from repro.analysis.analyse import analyse
from repro.analysis.claims import Z_99, all_claims
from repro.analysis.sequential import ERROR_RATE, boundary, decide
from repro.protocol.targets import find_targets
from repro.run.scheduler import looks
from tests.analysis.studies import cells, changed, result
from tests.simulation import PAPER, prefix, simulate

TAKEAWAYS = find_targets([*benchmark.TAKEAWAYS, "figure_a1"])


def claims(run_data, targets=TAKEAWAYS):
    return {claim.name: claim.verdict for found in analyse(run_data, targets) for claim in found.claims}


def test_every_claim_is_confirmed_where_it_is_true():
    assert claims(simulate(), find_targets(["all"])) == dict.fromkeys(all_claims(), "confirmed")


def test_claims_are_contradicted_where_they_are_false():
    found = claims(simulate(world=benchmark.NO_EFFECT, targets=[t.name for t in TAKEAWAYS]))
    present = claims(simulate(world=benchmark.PRESENCE, targets=[t.name for t in TAKEAWAYS]))
    found |= {name: present[name] for name in benchmark.ABSENCES}
    # With no effect, neither rating leads: the truth is on the bar.
    assert found.pop("difficulty_beats_confidence") == "undecided"
    assert set(found.values()) == {"contradicted"}


def test_an_effect_of_pooling_alone_vanishes_within_data_sets():
    pooled = replace(
        PAPER, slope=0.0, ability=0.0, modesty=0.0, level=(4.0, 3.0, 1.5, 2.5), ease=(-2.0, -0.5, 3.0, 1.0)
    )
    run_data = simulate(targets=["table1"], world=pooled)
    found = claims(run_data, find_targets(["table1", "predictors"]))
    assert (found["easier_is_better"], found["easier_is_better_within_datasets"]) == (
        "confirmed",
        "contradicted",
    )
    beyond = result(run_data, "predictors")
    assert cells(beyond)["cells.pooled.difficulty.low"].high < -0.3
    assert abs(cells(beyond)["problems.within.e2h-arc.difficulty.low"].value) < 0.1
    assert beyond.outcome is None


def test_the_boundary_holds_under_a_look_after_every_problem():
    counts = np.arange(1, 3001)
    bars = np.array([boundary(count) for count in counts])
    walks = np.random.default_rng(0).standard_normal((1500, len(counts)), "f4").cumsum(axis=1) / np.sqrt(
        counts
    )
    assert (abs(walks) > bars).any(axis=1).mean() < ERROR_RATE < (abs(walks) > Z_99).any(axis=1).mean()
    assert bars.min() > 1.15 * Z_99


def test_the_report_agrees_with_a_run_that_stopped():
    run_data = simulate(5, problems=120, targets=[t.name for t in TAKEAWAYS])
    for count in looks(120)[:3]:
        decided = {
            name: d for name, d in decide(prefix(run_data, count), TAKEAWAYS).items() if d != "undecided"
        }
        # Samples that were under way when it stopped are in the report too.
        assert decided and decided.items() <= claims(prefix(run_data, count + 3)).items()


def test_a_claim_that_the_design_cannot_test_does_not_keep_a_run_going():
    run_data = simulate(problems=60, models=["mine"], targets=["takeaway1"])
    assert set(decide(run_data, find_targets(["takeaway1"]))) == {
        "confidence_is_separate",
        "perception_persists",
    }


@pytest.mark.parametrize(
    "change",
    [
        lambda e: replace(e, demonstration=True),
        lambda e: prefix(e, 29),
        lambda e: changed(e, correct=np.float32("nan")),
    ],
)
def test_nothing_is_decided_on_a_demonstration_few_problems_or_no_grades(change):
    run_data = change(simulate(problems=80, targets=["table1"]))
    assert decide(run_data, find_targets(["table1"])) == {
        "easier_is_better": "undecided",
        "difficulty_beats_confidence": "undecided",
    }


def test_the_main_claim_is_decided_for_a_quarter_of_the_tokens():
    found = benchmark.measure(6, ["easier_is_better"])
    assert all(
        decision == "confirmed" and share <= 0.25 for decision, _, share in found["paper", "easier_is_better"]
    )
    assert all(decision != "confirmed" for decision, _, _ in found["false", "easier_is_better"])
