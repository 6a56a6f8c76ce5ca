"""This module holds the effect sizes of the faithful study.

The defaults were fitted to the numbers that the paper prints, and `python -m benchmarks.blind_studies` shows the match.
Where the paper prints no number, as for the typical length of a reply, the value is an assumption.
"""

from dataclasses import dataclass

import numpy as np

type Row = tuple[float, ...]

# These are Table 2's changes of pass@1 in points, by model, effort and cue minus perceived difficulty.
TABLE_2 = np.array(
    [
        [
            [-1.0, -1.2, -1.1, -0.5, -0.2, 0.0, -0.9],
            [-2.8, -1.4, -1.9, -2.8, -1.8, -3.2, -3.6],
            [2.8, -0.1, 0.1, -1.4, -1.8, -2.4, -3.0],
        ],
        [
            [-1.3, 0.5, 0.3, 0.8, -0.1, -1.8, -1.5],
            [3.3, 1.6, -0.5, -0.8, -2.3, -3.8, -5.3],
            [-0.7, 0.1, -2.9, -3.6, -3.2, -6.0, -8.7],
        ],
        [
            [-1.1, -1.2, -0.5, 0.3, 0.6, 0.7, -0.3],
            [-2.0, -2.1, -0.1, -0.8, -0.4, 0.2, -0.5],
            [1.3, 0.9, 0.2, -0.3, 0.5, 0.3, 0.3],
        ],
        [
            [2.1, -0.2, 0.3, -0.2, 0.5, -0.9, 0.4],
            [1.9, 0.1, 0.4, 0.6, 1.0, 0.3, -0.4],
            [4.6, -1.6, 0.4, 0.1, 0.4, 0.5, 0.0],
        ],
    ]
)


@dataclass(frozen=True)
class Parameters:
    """A field's first word names its axis: task (a data set's profile), model, effort or scale."""

    # Perceived difficulty is measured in rating levels.
    task_level: Row = (3.58, 3.01, 1.77, 2.71)
    task_spread: Row = (0.35, 0.69, 0.32, 0.49)
    model_level: Row = (0.07, -0.28, 0.01, 0.07)
    scale_stretch: Row = (1.0, 1.17)
    shared_variance: float = 0.58
    # Some settings have quirks of their own, by model and effort, which gives Figure 3 its low tail.
    quirks: tuple[Row, ...] = ((0.2, 0.1, 0.1), (0.68, 0.3, 0.25), (0.15, 0.0, 0.0), (0.1, 0.0, 0.0))
    rating_noise: float = 0.4
    after_drift: float = 0.35

    # The chance of a correct answer is measured in logits.
    task_skill: Row = (-1.36, -0.23, 1.7, 0.39)
    model_skill: Row = (-0.69, -2.04, 0.5, 1.41)
    effort_skill: Row = (-0.8, 0.0, 0.6)
    model_slope: Row = (1.02, 0.88, 1.0, 3.0)
    effort_slope: Row = (1.1, 1.19, 0.99)
    hidden_hardness: float = 1.6

    # Confidence is measured in rating levels.
    model_confidence: Row = (3.41, 3.84, 3.84, 3.87)
    model_coupling: Row = (0.93, 0.91, 1.1, 1.0)
    effort_coupling: Row = (0.25, 0.27, 0.48)
    effort_insight: Row = (0.12, 0.11, 0.21)
    scale_coupling: Row = (1.0, 1.6)
    confidence_spread: float = 0.5

    # Thinking is the median length before the budget cuts it, and answers are multiples of the recorded ones.
    task_thinking: Row = (11_000, 10_000, 480, 1_800)
    model_thinking: Row = (1.35, 0.85, 1.0, 0.95)
    task_answer: Row = (1.3, 1.0, 0.45, 0.75)
    # A cue that overstates by three levels adds this share to the uncut length, by model and effort.
    overthinking: tuple[Row, ...] = (
        (0.185, 0.29, 0.255),
        (0.63, -0.07, -0.062),
        (0.18, 0.27, 0.235),
        (0.18, 0.27, 0.235),
    )
