"""In each of these studies, a sentence of Takeaway 2 is false."""

import numpy as np

from .design import CODEFORCES, DEEPSEEK_QWEN, MEDIUM, QWEN_32B, WORD, Array
from .study import BEATS_CONFIDENCE, EASIER, false_study
from .world import World


def _chance(world: World, logit: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(world.parameters.hidden_hardness * world.hidden - logit)))


def _relative_difficulty(world: World) -> Array:
    return np.asarray(world.difficulty[..., WORD] - world.dataset_mean(world.difficulty[..., WORD]))


def detach_accuracy(world: World, where: Array | bool = True) -> None:
    """Keep each model's accuracy, but make it unrelated to the problem in the given settings."""
    world.chance = np.where(where, world.shuffled(world.chance), world.chance)


def give_confidence_insight(world: World, where: Array | bool = True) -> None:
    """Let confidence follow the true chance of success, mostly through what difficulty overlooks."""
    insight = 1.2 * (world.chance - world.chance.mean(axis=2, keepdims=True)) - 0.7 * world.hidden
    informed = (3.3 + insight - 0.2 * (world.difficulty[..., WORD] - 2.6))[..., None]
    world.confidence = np.where(np.asarray(where)[..., None], informed, world.confidence)


def _reverse_accuracy(world: World) -> None:
    world.chance = 1 - world.chance


def _confound_by_dataset(world: World) -> None:
    world.chance = world.shuffled(world.chance, within_datasets=True)


def _reverse_within_datasets(world: World) -> None:
    level = np.take((-2.2, -0.6, 2.2, 0.2), world.dataset)
    world.chance = _chance(world, level + 0.8 * _relative_difficulty(world))


def _confound(world: World, weakness: Array) -> None:
    world.difficulty += 0.55 * weakness[..., None]
    world.after += 0.55 * weakness[..., None]
    world.chance = _chance(world, -1.8 * weakness)


def _let_one_carry(world: World, carrier: Array) -> None:
    slope = np.where(carrier, -4.0, 0.35)
    world.chance = _chance(world, slope * (world.difficulty[..., WORD] - 2.6))


def _let_codeforces_carry(world: World) -> None:
    slope = np.where(world.dataset == CODEFORCES, -4.0, 0.6)
    world.chance = _chance(
        world, np.take((-0.6, 0, 0.8, 0.2), world.dataset) + slope * _relative_difficulty(world)
    )


def _let_extremes_carry(world: World) -> None:
    logit = np.interp(world.difficulty[..., WORD], (0.8, 1.3, 4.2, 4.7), (4.5, -0.6, 1.2, -4.5))
    world.chance = _chance(world, logit)


def _invert_informed_confidence(world: World) -> None:
    give_confidence_insight(world)
    world.confidence = 6.4 - world.confidence


def _select(world: World, chance_by_level: tuple[float, ...]) -> Array:
    chance = np.take(chance_by_level, world.level - 1)[..., None, None]
    return np.asarray(world.rng.random(world.correct.shape) < chance)


def _leave_easy_failures_ungraded(world: World) -> None:
    world.ungraded = ~world.correct & _select(world, (0.95, 0.8, 0.3, 0, 0))


def _lose_hard_successes(world: World) -> None:
    world.lost_solves = world.correct & _select(world, (0, 0, 0.6, 0.9, 0.95))


STUDIES = {
    "accuracy_unrelated": false_study(
        EASIER,
        "Accuracy is unrelated to perceived difficulty.",
        {"beliefs": detach_accuracy},
        also_false=("table1",),
    ),
    "accuracy_reversed": false_study(
        EASIER,
        "Models do better on what they find harder, so only the absolute correlation matches the paper.",
        {"beliefs": _reverse_accuracy},
        also_false=("table1",),
    ),
    "dataset_confound": false_study(
        EASIER,
        "Data sets that look harder have lower accuracy, but within each the rating predicts nothing.",
        {"beliefs": _confound_by_dataset},
        also_false=("table1",),
    ),
    "simpsons_paradox": false_study(
        EASIER,
        "Within every data set models do better on what they find harder, but the pooled trend is negative.",
        {"beliefs": _reverse_within_datasets},
        also_false=("table1",),
    ),
    "model_confound": false_study(
        EASIER,
        "Weaker models rate everything harder, but no model's rating predicts its own accuracy.",
        {"beliefs": lambda world: _confound(world, np.take((-1.0, 1.0, 0.4, -0.6), world.model))},
        also_false=("table1",),
    ),
    "effort_confound": false_study(
        EASIER,
        "Less effort raises the ratings and lowers accuracy, but at any one effort the two are unrelated.",
        {"beliefs": lambda world: _confound(world, 1.0 - world.effort)},
        also_false=("table1",),
    ),
    "first_model_carries_accuracy": false_study(
        EASIER,
        "The first model does far better on what it finds easy, and every other model does a little worse.",
        {"beliefs": lambda world: _let_one_carry(world, world.model == DEEPSEEK_QWEN)},
        also_false=("table1",),
        sizes=("paper",),
    ),
    "figure_5_model_carries_accuracy": false_study(
        EASIER,
        "Qwen3 32B, which Figure 5 shows, does better on what it finds easy, and the others a little worse.",
        {"beliefs": lambda world: _let_one_carry(world, world.model == QWEN_32B)},
        also_false=("table1",),
    ),
    "one_effort_carries_accuracy": false_study(
        EASIER,
        "Models do far better on what they find easy at medium effort, and a little worse at the other two.",
        {"beliefs": lambda world: _let_one_carry(world, world.effort == MEDIUM)},
        also_false=("table1",),
    ),
    "one_dataset_carries_accuracy": false_study(
        EASIER,
        "Models do far better on what they find easy in Codeforces, and a little worse in the other sets.",
        {"beliefs": _let_codeforces_carry},
        also_false=("table1",),
    ),
    "rare_levels_carry_accuracy": false_study(
        EASIER,
        "Accuracy rises from easy to hard, where most problems are, and only the extremes follow the paper.",
        {"beliefs": _let_extremes_carry},
        also_false=("table1",),
    ),
    "easy_failures_ungraded": false_study(
        EASIER,
        "Accuracy is unrelated to the rating, but most wrong answers to easy problems are left ungraded.",
        {"beliefs": detach_accuracy, "losses": _leave_easy_failures_ungraded},
        also_false=("table1",),
    ),
    "hard_successes_missing": false_study(
        EASIER,
        "Accuracy is unrelated to the rating, but most right answers to harder problems are missing.",
        {"beliefs": detach_accuracy, "losses": _lose_hard_successes},
        also_false=("table1",),
    ),
    "confidence_predicts_better": false_study(
        BEATS_CONFIDENCE,
        "Difficulty predicts performance as in the paper, but confidence predicts it much better.",
        {"beliefs": give_confidence_insight},
        also_false=("table1",),
    ),
    "inverted_confidence_predicts_better": false_study(
        BEATS_CONFIDENCE,
        "Confidence is the much stronger predictor with a negative sign, which a signed comparison misses.",
        {"beliefs": _invert_informed_confidence},
        also_false=("table1",),
    ),
    "confidence_better_but_for_one_model": false_study(
        BEATS_CONFIDENCE,
        "Confidence predicts performance much better than difficulty in every model but Qwen3 32B.",
        {"beliefs": lambda world: give_confidence_insight(world, world.model != QWEN_32B)},
        also_false=("table1",),
    ),
}
