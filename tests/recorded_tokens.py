"""Token counts for simulated studies, resampled from the recorded runs of the paper's models.

Real counts are nothing like a bell curve: most thinking stops at its budget, and a few replies run on for a hundred
times the usual length. So a simulated problem borrows all the counts of one recorded problem.
"""

import zlib
from functools import cache

import numpy as np
import pandas as pd

from repro.core.resources import ROOT
from repro.protocol.variant import EFFORTS

COUNTS = ROOT / "paper_targets" / "recordings" / "author-2025.csv.gz"
CUES, TRIALS = 6, 4
BUDGETS = (0, 1024, 8192)
_NEAREST = {"qwen3-32b": "qwen3-14b"}


@cache
def recorded():
    """For each model, [thinking or total, effort, problem, cue, trial], without each cue's average effect."""
    table = pd.read_csv(COUNTS).fillna({"cue": 0})
    table["effort"] = pd.Categorical(table["effort"], EFFORTS)
    table = table.sort_values(["model", "effort", "problem_id", "cue", "trial"])
    table["tokens"] = table["thinking_tokens"] + table["answer_tokens"]
    found = {}
    for model, rows in table.groupby("model"):
        # The few unknown counts take the trial before.
        counts = rows[["thinking_tokens", "tokens"]].where(rows["tokens"] > 0).ffill().to_numpy().T
        thinking, total = counts.reshape(2, len(EFFORTS), -1, CUES, TRIALS)
        effect = np.log(total).mean(axis=(1, 3), keepdims=True)
        found[model] = np.stack([thinking, total / np.exp(effect - effect.mean(axis=2, keepdims=True))])
    return found


def resampled(rng, models, steps, count):
    """Thinking and total tokens, each [model, effort, problem, cue, trial]. `steps` are places in EFFORTS.

    The recorded cues are dealt out afresh for each problem, so no cue differs from another on average.
    """
    known = recorded()
    names = [_NEAREST.get(model, model) for model in models]
    names = [
        name if name in known else sorted(known)[zlib.crc32(name.encode()) % len(known)] for name in names
    ]
    problem = rng.integers(known[names[0]].shape[2], size=count)
    cue = rng.random((len(models), len(steps), count, CUES)).argsort(axis=-1)
    drawn = [
        known[name][:, steps[:, None, None], problem[:, None], own]
        for name, own in zip(names, cue, strict=True)
    ]
    return np.stack(drawn, axis=1)
