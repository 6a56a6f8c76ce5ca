"""This module resamples the trial-to-trial variation of token counts from the recorded outputs.

Each simulated problem borrows one recorded problem of the same model and effort, and each of its samples
takes one of that problem's twelve ratios to the median. Runaway replies therefore cluster in problems, as
they do in the recording. Qwen3 32B was not recorded and borrows from Qwen3 14B.

The budget hides the variation of thinking at low effort and in most problems at medium effort. Both efforts
therefore borrow from the medium-effort problems whose median is under the budget, and are cut afterwards.
"""

import gzip
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from .design import BUDGETS, EFFORTS, MEDIUM, MODELS, Array

_STAND_INS = {"qwen3-32b": "qwen3-14b"}
_COLUMNS = ["model", "effort", "problem_id", "thinking_tokens", "answer_tokens"]


@dataclass(frozen=True)
class Recording:
    """A recording holds token counts by model and effort, each as an array of problems by samples."""

    thinking: list[list[Array]]
    answer: list[list[Array]]


@cache
def load_recording(data_folder: Path) -> Recording:
    """Read the recorded token counts, once for each process."""
    with gzip.open(data_folder / "recorded" / "samples.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = [[row.get(column) for column in _COLUMNS] for row in map(json.loads, lines)]
    table = pd.DataFrame(rows, columns=_COLUMNS)
    table["sample"] = table.groupby(_COLUMNS[:3]).cumcount()

    def counts(model: str, effort: str, column: str) -> Array:
        part = table[(table["model"] == _STAND_INS.get(model, model)) & (table["effort"] == effort)]
        return part.pivot_table(index="problem_id", columns="sample", values=column).dropna().to_numpy()

    thinking = [counts(model, "medium", "thinking_tokens") for model in MODELS]
    uncut = [pool[np.median(pool, axis=1) < 0.99 * BUDGETS[MEDIUM]] for pool in thinking]
    return Recording(
        thinking=[[pool] * len(EFFORTS) for pool in uncut],
        answer=[[counts(model, effort, "answer_tokens") for effort in EFFORTS] for model in MODELS],
    )


def resample_ratios(pools: list[list[Array]], shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Return ratios to the problem's median, in a shape that starts with model, effort and problem."""
    ratios = np.empty(shape)
    for model, effort in np.ndindex(shape[:2]):
        pool = pools[model][effort]
        pool = pool / np.median(pool, axis=1, keepdims=True)
        donor = rng.integers(len(pool), size=(shape[2],) + (1,) * (len(shape) - 3))
        ratios[model, effort] = pool[donor, rng.integers(pool.shape[1], size=shape[2:])]
    return ratios
