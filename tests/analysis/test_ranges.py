"""No interval leaves the range of its quantity, even on runs so small that the noise is larger than the range."""

import re
from math import inf, isnan, log2

import numpy as np
import pytest

from repro.analysis.analyse import analyse
from repro.analysis.claims.definitions import all_claims
from repro.protocol.models import OPEN_MODELS
from repro.protocol.targets import all_targets
from tests.analysis.studies import keeping
from tests.simulation import simulate

RANGES = {
    r"model_report\w*:(auroc|.*\.auroc$)": (-1, 1),
    r"model_report\w*:(cue_accuracy|.*(points|gain)$)": (-100, 100),
    r"model_report\w*:(cue_\w*tokens|.*hard_tokens$)": (-100, inf),
    r"model_report\w*:.*\.tokens$": (0, inf),
    r"model_report:.*saved$": (-inf, 100),
    r"model_report\w*:": (0, 100),
    r"predictors:.*advantage": (-2, 2),
    r"(table1|table_a4|predictors|figure3|figure4|figure_a[145])\w*:": (-1, 1),
    r"(table2|table_a1)\w*:|.*:.*\.gain|takeaway3\w*:accuracy": (-100, 100),
    r"figure_?a?[56]:accuracy|figure5:|.*:(.*\.)?accuracy": (0, 100),
    r"figure_?a?[68]:tokens|(cues|budget_choice):(.*\.)?tokens": (0, inf),
    r"figure6:|figure_a8:inflation|takeaway3\w*:(total_)?tokens": (-100, inf),
    r"budget_choice:.*saved": (-inf, 100),
    r"table_a3\w*:": (0, log2(5)),
    r"cells:": (0, 6 * 4 * 5),
}
"""By `target:key` or `target:frame`; the first pattern that fits counts. A new quantity has to be listed."""


def intervals(found):
    for value in found.values:
        yield f"{value.target}:{value.key}", value.low, value.value, value.high
    for name, frame in found.frames.items():
        if "low" in frame:
            yield from (
                (f"{found.target.name}:{name}", *row) for row in frame[["low", "value", "high"]].to_numpy()
            )


@pytest.mark.parametrize("seed", range(6))
def test_every_interval_is_in_range_and_holds_its_value(seed):
    rng = np.random.default_rng(seed)
    whole = simulate(seed, 3 + 2 * seed, OPEN_MODELS[seed % 4 :][:2], efforts=["none", "low"])
    run_data = keeping(whole, lambda samples: rng.random(len(samples)) < (0.3, 1)[seed % 2])
    results = analyse(run_data, [target for target in all_targets().values() if not target.finetuned])
    checked = [each for found in results for each in intervals(found) if not isnan(each[1])]
    assert len(checked) > 50
    for name, low, value, high in checked:
        least, most = next((ends for pattern, ends in RANGES.items() if re.match(pattern, name)), (inf, -inf))
        assert least <= low <= value + 1e-9 and value - 1e-9 <= high <= most + 1e-9, name
    for claim in (claim for found in results for claim in found.claims if not isnan(claim.low)):
        least, most = all_claims()[claim.name].statistic.bounds
        assert least <= claim.low <= claim.high <= most, claim.name
        assert "rho" not in claim.test or -2 <= least < most <= 2, claim.name
