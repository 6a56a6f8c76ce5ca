"""In each of these studies, one half of Takeaway 3 is false."""

import numpy as np

from .design import ARC, CODEFORCES, DEEPSEEK_QWEN, LLAMA, NONE, Array
from .study import MORE_TOKENS, NO_GAIN, false_study
from .world import World


def _set_length(world: World, overstated: Array | float, other_cues: Array | float = 1.0) -> None:
    world.length = np.where(world.overstated, overstated, np.where(world.cued, other_cues, 1.0))


def _ignore_cues(world: World) -> None:
    _set_length(world, 1.0)


def _let_one_carry(world: World, carrier: Array, gain: float) -> None:
    _set_length(world, np.where(carrier[..., None], 1 + gain * world.gap, 0.95))


def _shorten_understated(world: World) -> None:
    _set_length(world, 1.0, 1 + 0.12 * world.gap)


def _shorten_every_cue(world: World) -> None:
    factor = 0.72 + 0.06 * world.gap
    _set_length(world, factor, factor)


def _run_away_on_few_problems(world: World) -> None:
    prone = world.rng.random(world.shape[2]) < 0.03
    chosen = (world.overstated & prone[:, None])[..., None] & (world.rng.random(world.answer.shape) < 0.6)
    world.answer = np.where(chosen, world.rng.uniform(20_000, 45_000, chosen.shape), world.answer)


def _move_thinking_to_answer(world: World) -> None:
    removed = 0.35 * world.thinking * world.overstated[..., None]
    world.thinking -= removed
    world.answer += 0.4 * removed


def _trial_rank(world: World) -> Array:
    return np.asarray((world.thinking + world.answer).argsort(axis=-1).argsort(axis=-1))


def _lose_short_overstated(world: World) -> None:
    world.lost_solves = world.overstated[..., None] & (_trial_rank(world) < 2)


def _lose_longest_uncued(world: World) -> None:
    world.lost_solves = ~world.cued[:, None] & (_trial_rank(world) == 3)


def _change_accuracy(world: World, rescued: Array | float, spoilt: Array | float = 0.0) -> None:
    chance = world.chance[..., None]
    changed = chance + rescued * (1 - chance) - spoilt * chance
    world.cued_chance = np.where(world.overstated, changed, world.cued_chance)


def _improve(world: World) -> None:
    _change_accuracy(world, 0.25 + 0.1 * world.gap)


def _trade_off(world: World, loser: Array) -> None:
    _change_accuracy(world, 0.4 * ~loser[..., None], 0.7 * loser[..., None])


def _improve_less_than_other_cues(world: World) -> None:
    chance = world.chance[..., None]
    world.cued_chance = chance + (0.5 - 0.05 * world.gap) * world.cued * (1 - chance)


def _leave_gains_ungraded(world: World) -> None:
    # This share of the right answers brings the odds among the graded samples back to the uncued odds.
    chance, cued = world.chance[..., None], world.cued_chance
    share = 1 - chance * (1 - cued) / np.maximum(cued * (1 - chance), 1e-9)
    hidden = world.rng.random(world.correct.shape) < share[..., None]
    world.ungraded = world.correct & world.overstated[..., None] & hidden


STUDIES = {
    "cues_ignored": false_study(
        MORE_TOKENS,
        "No cue changes the length of a reply, though harder problems still take more tokens.",
        {"cues": _ignore_cues},
    ),
    "overstating_shortens": false_study(
        MORE_TOKENS,
        "Overstating cues cut tokens by about as much as the paper says that they add.",
        {"cues": lambda world: _set_length(world, 1 - 0.06 * world.gap)},
    ),
    "only_understating_matters": false_study(
        MORE_TOKENS,
        "Understating cues cut tokens and overstating ones do nothing, so the slope is still positive.",
        {"cues": _shorten_understated},
    ),
    "every_cue_shortens": false_study(
        MORE_TOKENS,
        "Every cue cuts tokens, and overstating ones cut the least, so they beat every control but no cue.",
        {"cues": _shorten_every_cue},
    ),
    "only_other_cues_lengthen": false_study(
        MORE_TOKENS,
        "Matching and understating cues add 30% and overstating ones cut 4%, so cues add tokens on average.",
        {"cues": lambda world: _set_length(world, 0.96, 1.3)},
    ),
    "one_setting_carries_tokens": false_study(
        MORE_TOKENS,
        "Llama with no thinking writes up to four times as much, and every other setting writes 5% less.",
        {"cues": lambda world: _let_one_carry(world, (world.model == LLAMA) & (world.effort == NONE), 1.0)},
    ),
    "one_model_carries_tokens": false_study(
        MORE_TOKENS,
        "The first model writes up to twice as much, and the other three write 5% less.",
        {"cues": lambda world: _let_one_carry(world, world.model == DEEPSEEK_QWEN, 0.35)},
        sizes=("paper",),
    ),
    "one_dataset_carries_tokens": false_study(
        MORE_TOKENS,
        "Overstating adds many tokens in Codeforces, and cuts 5% in the other three data sets.",
        {"cues": lambda world: _let_one_carry(world, world.dataset == CODEFORCES, 0.5)},
    ),
    "runaways_carry_tokens": false_study(
        MORE_TOKENS,
        "Overstating cuts tokens by 7% on 97% of the problems, and runaways on the rest raise the mean.",
        {"cues": lambda world: _set_length(world, 0.93), "samples": _run_away_on_few_problems},
    ),
    "thinking_moves_to_answer": false_study(
        MORE_TOKENS,
        "Overstating lengthens the visible answer but cuts thinking by more, so the total never rises.",
        {"cues": _ignore_cues, "samples": _move_thinking_to_answer},
    ),
    "short_overstated_missing": false_study(
        MORE_TOKENS,
        "Cues change no length, but the two shortest of four trials under an overstating cue are missing.",
        {"cues": _ignore_cues, "losses": _lose_short_overstated},
    ),
    "longest_uncued_missing": false_study(
        MORE_TOKENS,
        "Cues change no length, but the longest of the four trials with no cue is missing.",
        {"cues": _ignore_cues, "losses": _lose_longest_uncued},
    ),
    "overstating_helps": false_study(
        NO_GAIN,
        "The extra tokens pay off, and overstating raises pass@1 by well over ten points.",
        {"cues": _improve},
    ),
    "every_cue_helps": false_study(
        NO_GAIN,
        "Every cue raises pass@1 by well over ten points, and overstating ones least, so the slope falls.",
        {"cues": _improve_less_than_other_cues},
    ),
    "one_model_hides_gains": false_study(
        NO_GAIN,
        "Overstating raises pass@1 in every model but Llama, whose collapse pulls the mean down.",
        {"cues": lambda world: _trade_off(world, world.model == LLAMA)},
        sizes=("paper",),
    ),
    "one_effort_hides_gains": false_study(
        NO_GAIN,
        "Overstating raises pass@1 whenever models think, and a collapse with no thinking cancels it.",
        {"cues": lambda world: _trade_off(world, world.effort == NONE)},
    ),
    "one_dataset_hides_gains": false_study(
        NO_GAIN,
        "Overstating raises pass@1 in three data sets, and a collapse in ARC turns the mean negative.",
        {"cues": lambda world: _trade_off(world, world.dataset == ARC)},
    ),
    "gains_ungraded": false_study(
        NO_GAIN,
        "Overstating raises pass@1 by well over ten points, but ungraded right answers hide the gain.",
        {"cues": _improve, "losses": _leave_gains_ungraded},
    ),
}
