"""In each of these studies Table 1 is false, while Takeaway 2 may still be true in part."""

import numpy as np

from .design import LOW, MEDIUM, NONE
from .study import TABLE_1, false_study
from .takeaway2 import detach_accuracy, give_confidence_insight
from .world import World


def _reverse_at_low_effort(world: World) -> None:
    world.chance = np.where(world.effort == LOW, 1 - world.chance, world.chance)


def _weaken(world: World) -> None:
    world.chance = 0.2 * world.chance + 0.8 * np.take((0.8, 0.1, 0.5, 0.9), (world.model + world.dataset) % 4)


STUDIES = {
    "table1_flat_without_thinking": false_study(
        TABLE_1,
        "With no thinking, accuracy is unrelated to perceived difficulty, and the other columns are right.",
        {"beliefs": lambda world: detach_accuracy(world, world.effort == NONE)},
        unclear=("takeaway2",),
    ),
    "table1_one_sign_flipped": false_study(
        TABLE_1,
        "At low effort both correlations have the paper's size and the opposite sign.",
        {"beliefs": _reverse_at_low_effort},
        unclear=("takeaway2",),
    ),
    "table1_confidence_wins_at_medium": false_study(
        TABLE_1,
        "At medium effort confidence is the much stronger predictor, and the other columns are right.",
        {"beliefs": lambda world: give_confidence_insight(world, world.effort == MEDIUM)},
        unclear=("takeaway2",),
    ),
    "table1_weak": false_study(
        TABLE_1,
        "Accuracy depends mostly on the model and the task, so the correlations are only about -0.2.",
        {"beliefs": _weaken},
        unclear=("takeaway2",),
    ),
}
