"""The simulated token counts against the recorded ones that they come from."""

from dataclasses import replace

import pandas as pd
import pytest

from tests.recorded_tokens import COUNTS
from tests.simulation import PAPER, simulate


def with_totals(samples):
    return samples.assign(tokens=samples["thinking_tokens"] + samples["answer_tokens"])


def variation(samples):
    """For each model and effort, the coefficient of variation between the trials of one prompt."""
    prompts = samples.groupby(["model", "effort", "problem_id", "cue"], dropna=False)["tokens"]
    each = prompts.agg(["var", "mean"]).groupby(["model", "effort"]).mean()
    return (each["var"] ** 0.5 / each["mean"]).to_dict()


@pytest.fixture(scope="module")
def without_effects():
    world = replace(PAPER, level_tokens=0, cue_tokens=0)
    return with_totals(simulate(problems=1500, targets=["cues"], world=world).samples)


def test_tokens_vary_as_the_recorded_ones_do(without_effects):
    real, simulated = variation(with_totals(pd.read_csv(COUNTS))), variation(without_effects)
    assert min(real.values()) < 0.12 and max(real.values()) > 3.9
    assert {variant: simulated[variant] for variant in real} == pytest.approx(real, rel=0.2)


def test_the_recorded_effects_of_cues_are_gone(without_effects):
    medians = without_effects.groupby(["model", "effort", "cue"])["tokens"].median().unstack()
    assert (medians.max(axis=1) / medians.min(axis=1)).max() < 1.1


def test_thinking_stops_at_its_budget():
    samples = simulate(problems=100, models=["qwen3-14b"], targets=["cues"]).samples.groupby("effort")
    assert samples["thinking_tokens"].max().to_dict() == {"none": 0, "low": 1024, "medium": 8192}
    assert samples["cut"].any().to_dict() == {"none": False, "low": True, "medium": True}
