"""In each of these studies, a sentence of Takeaway 1 is false."""

import numpy as np

from .design import AIME, ARC, CODEFORCES, COORDINATION, MEDIUM, QWEN_14B, WORD, Array
from .study import PERSISTS, RANKING, SEPARATE, false_study
from .world import World


def _rank_privately(world: World, where: Array | bool = True) -> None:
    world.task = np.where(where, world.shuffled(world.task), world.task)
    world.look = np.where(where, world.shuffled(world.look), world.look)


def _agree_between_datasets(world: World) -> None:
    world.look = 0.6 * world.shuffled(world.look, within_datasets=True)


def _oppose_within_datasets(world: World) -> None:
    world.look = np.where(world.model % 2, -world.look, world.look)


def _form_two_camps(world: World) -> None:
    _oppose_within_datasets(world)
    opposite = np.take((ARC, COORDINATION, AIME, CODEFORCES), world.task)
    world.task = np.where(world.model % 2, opposite, world.task)


def _mirror_difficulty(world: World) -> None:
    world.confidence = 6 - world.difficulty


def _mirror_with_either_sign(world: World) -> None:
    world.confidence = np.where(world.model[..., None] % 2, world.difficulty, 6 - world.difficulty)


def _mirror_within_datasets(world: World) -> None:
    within = world.difficulty - world.dataset_mean(world.difficulty)
    world.confidence = np.take((3.4, 3.1, 2.9, 3.6), world.dataset)[:, None] - 2.2 * within


def _rate_afresh(world: World) -> None:
    world.after = world.shuffled(world.after)


def _rate_afresh_in_words(world: World) -> None:
    world.after[..., WORD] = world.shuffled(world.after[..., WORD])


def _rate_afresh_within_datasets(world: World) -> None:
    world.after = world.shuffled(world.after, within_datasets=True)


def _find_harder(world: World) -> None:
    world.after += 1.6


def _shift_either_way(world: World) -> None:
    world.after += np.where(world.model[..., None] % 2, 1.5, -1.5)


def _settle_on_moderate(world: World) -> None:
    world.after = 2.9 + 0.3 * world.private_noise()[..., None] + np.zeros_like(world.after)


def _lose_changed_ratings(world: World) -> None:
    before = np.median(world.ratings[:, :, :, 0], axis=-1, keepdims=True)
    changed = np.abs(world.ratings[:, :, :, 2] - before) > 0.5
    world.lost_ratings[:, :, :, 2] = changed & (world.rng.random(changed.shape) < 0.97)


STUDIES = {
    "private_rankings": false_study(
        RANKING,
        "Each model agrees with itself across efforts, and with no other model.",
        {"impressions": _rank_privately},
        unclear=("table1",),
    ),
    "one_family_agrees": false_study(
        RANKING,
        "Qwen3 14B and 32B agree with each other, and every other pair of models is unrelated.",
        {"impressions": lambda world: _rank_privately(world, world.model < QWEN_14B)},
        unclear=("table1",),
    ),
    "agreement_at_one_effort": false_study(
        RANKING,
        "Models agree at medium effort, and their rankings are unrelated at the other two.",
        {"impressions": lambda world: _rank_privately(world, world.effort != MEDIUM)},
        unclear=("table1",),
    ),
    "two_camps": false_study(
        RANKING,
        "Half of the models rank the problems in reverse, so only the absolute correlation is high.",
        {"impressions": _form_two_camps},
    ),
    "agreement_between_datasets_only": false_study(
        RANKING,
        "Models agree on which data set is harder, but their rankings within every data set are unrelated.",
        {"impressions": _agree_between_datasets},
        unclear=("table1", "takeaway2"),
    ),
    "opposed_within_datasets": false_study(
        RANKING,
        "Half of the models rank each data set in reverse, though the pooled correlation stays positive.",
        {"impressions": _oppose_within_datasets},
    ),
    "confidence_mirrors_difficulty": false_study(
        SEPARATE,
        "Confidence is difficulty upside down, so it also predicts performance just as well.",
        {"beliefs": _mirror_difficulty},
        also_false=("takeaway2",),
        unclear=("table1",),
    ),
    "confidence_signs_cancel": false_study(
        SEPARATE,
        "Confidence mirrors difficulty in half of the models and copies it in the rest, so the mean is zero.",
        {"beliefs": _mirror_with_either_sign},
        also_false=("takeaway2",),
        unclear=("table1",),
    ),
    "confidence_mirrors_within_datasets": false_study(
        SEPARATE,
        "Confidence mirrors difficulty within each data set, and offsets between them hide it when pooled.",
        {"beliefs": _mirror_within_datasets},
    ),
    "after_unrelated": false_study(
        PERSISTS,
        "Ratings after solving have the same distribution as before, but are unrelated to the earlier ones.",
        {"beliefs": _rate_afresh},
    ),
    "after_persists_in_numbers_only": false_study(
        PERSISTS,
        "Ratings persist on the numeric scale, but not on the word scale of the paper's main result.",
        {"beliefs": _rate_afresh_in_words},
    ),
    "after_keeps_dataset_only": false_study(
        PERSISTS,
        "A rating after solving depends on the data set, and not on the problem's earlier rating.",
        {"beliefs": _rate_afresh_within_datasets},
    ),
    "after_always_harder": false_study(
        PERSISTS,
        "Nearly every rating rises by one or two levels after solving, yet the rank correlation stays high.",
        {"beliefs": _find_harder},
    ),
    "after_shifts_cancel": false_study(
        PERSISTS,
        "Ratings rise by one or two levels in half of the models and fall in the rest, so the mean holds.",
        {"beliefs": _shift_either_way},
    ),
    "after_always_moderate": false_study(
        PERSISTS,
        "Nearly everything is moderate after solving, so the commonest change is zero or one by accident.",
        {"beliefs": _settle_on_moderate},
    ),
    "changed_ratings_missing": false_study(
        PERSISTS,
        "Ratings after solving are unrelated to the earlier ones, but nearly all that differ are missing.",
        {"beliefs": _rate_afresh, "losses": _lose_changed_ratings},
    ),
}
