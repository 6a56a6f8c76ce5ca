"""This module fixes the experiment's dimensions and the types that the other modules share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

MODELS = ("deepseek-qwen3-8b", "deepseek-llama-8b", "qwen3-14b", "qwen3-32b")
EFFORTS = ("none", "low", "medium")
DATASETS = ("aime", "e2h-codeforces", "e2h-arc", "coordination")
RATING_PROBES = ("difficulty", "confidence", "difficulty_after")
SCALES = ("word", "numeric")
AIME, CODEFORCES, ARC, COORDINATION = range(4)
NONE, LOW, MEDIUM = range(3)
WORD, NUMERIC = range(2)
DEEPSEEK_QWEN, LLAMA, QWEN_14B, QWEN_32B = range(4)

BUDGETS = np.array([0, 1024, 8192])
TOKEN_CAP = 40_000
CUES = 6
SOLVE_TRIALS = 4
RATING_TRIALS = 8


@dataclass(frozen=True)
class Size:
    """A size gives the number of models, and the number of problems in each data set."""

    models: int
    problems: tuple[int, ...]


SIZES = {"paper": Size(4, (60, 200, 200, 198)), "reviewer": Size(2, (15, 50, 50, 50))}
