"""The statistics that `expected/claims.toml` names. Each gives one row of draws for any part of a run."""

from collections.abc import Callable, Sequence
from functools import partial
from math import inf, log
from typing import NamedTuple

import numpy as np

from repro.analysis.arrays import MOST_PAIRED, Floats
from repro.analysis.claims import cue_effects as cues
from repro.analysis.claims.associations import (
    Scope,
    between_models,
    for_each_variant,
    is_constant,
    kappa,
    needed_lean,
    with_accuracy,
    with_rating,
    with_tokens,
)
from repro.analysis.claims.cue_effects import Contrast, Solved, asks_of, mean_over_problems
from repro.analysis.claims.parts import by_thinking
from repro.analysis.extremes import Lean, leaning_entropy, magnitude, opposite, values
from repro.analysis.grid import Grid
from repro.analysis.measure import CORRELATION, mean_of
from repro.analysis.resampling import COLUMNS
from repro.protocol.targets import LEVELS, SOLVE, Ask, Probe, Scale

DIFFERENCE, PERCENT, POINTS = (-2.0, 2.0), (-100.0, inf), (-100.0, 100.0)


class Statistic(NamedTuple):
    draws: Callable[[Grid, Scale, Lean], Floats]
    asks: Callable[[Scale], tuple[Ask, ...]]
    """The samples that it reads, which are all that `--until-decided` draws for it."""
    bounds: tuple[float, float]
    testable: Callable[[Grid], bool] = lambda grid: True
    """Whether a run, or a part of one, has the design for it."""


def _reading(*probes: Probe, in_words_too: bool = False) -> Callable[[Scale], tuple[Ask, ...]]:
    def asks(scale: Scale) -> tuple[Ask, ...]:
        scales: tuple[Scale, ...] = (scale, "word") if in_words_too else (scale,)
        return tuple(SOLVE if probe == "solve" else Ask(probe, each) for probe in probes for each in scales)

    return asks


def _percent(logs: Floats) -> Floats:
    return 100 * np.expm1(logs)


def _agreement(scope: Scope, grid: Grid, scale: Scale, lean: Lean) -> Floats:
    """The median over pairs across data sets, as in the paper, and the less noisy mean within them."""
    rated = Ask("difficulty", scale)
    draws = between_models(grid, rated, scope, needed_lean(grid, lean, rated))
    draws = draws[~np.isnan(draws[:, 0])]
    return np.median(draws, axis=0) if len(draws) and scope == "across" else mean_of(draws)


def _several_models(grid: Grid) -> bool:
    return len(grid.models) > 1 and len(grid.with_all_variants().rows) <= MOST_PAIRED


def _with_rating(grid: Grid, scale: Scale, other: Probe | None, scope: Scope, lean: Lean) -> Floats:
    rated, second = Ask("difficulty", scale), Ask(other, scale) if other else None
    return with_rating(grid, rated, second, scope, needed_lean(grid, lean, rated, second or rated))


def _unless_constant(
    found: Floats, grid: Grid, asks: Sequence[Ask], bounds: tuple[int, int], lean: Lean
) -> Floats:
    """The mean, for a claim that something is small. A constant rating can't show that, so its value is unknown."""
    constant = np.logical_or.reduce([is_constant(grid, ask) for ask in asks])
    return mean_of(np.where(constant, (bounds[0], np.nan, bounds[1])[lean + 1], found))


def _likeness_to_confidence(scopes: Sequence[Scope], grid: Grid, scale: Scale, lean: Lean) -> Floats:
    sizes = np.fmax.reduce(
        [magnitude(partial(_with_rating, grid, scale, "confidence", each), lean) for each in scopes]
    )
    return _unless_constant(sizes, grid, (Ask("difficulty", scale), Ask("confidence", scale)), (0, 1), lean)


def _likeness_to_benchmark(grid: Grid, scale: Scale, lean: Lean) -> Floats:
    rho = _with_rating(grid, scale, None, "across", lean)
    return _unless_constant(rho, grid, [Ask("difficulty", scale)], (-1, 1), lean)


def _persistence(scope: Scope, grid: Grid, scale: Scale, lean: Lean) -> Floats:
    return mean_of(_with_rating(grid, scale, "difficulty_after", scope, lean))


def _unchanged(grid: Grid, scale: Scale, lean: Lean) -> Floats:
    asks = Ask("difficulty", scale), Ask("difficulty_after", scale)
    return mean_of(kappa(grid, *asks, needed_lean(grid, lean, *asks)))


@for_each_variant
def _shift(grid: Grid, before: Ask, after: Ask, lean: Lean) -> Floats:
    change = values(grid, after, "rating").leaning(lean) - values(grid, before, "rating").leaning(
        opposite(lean)
    )
    return mean_over_problems(grid, change)


def _drift(grid: Grid, scale: Scale, lean: Lean) -> Floats:
    asks = Ask("difficulty", scale), Ask("difficulty_after", scale)
    drift = magnitude(lambda way: _shift(grid, *asks, needed_lean(grid, way, *asks)), lean)
    return _unless_constant(drift, grid, asks, (0, len(LEVELS) - 1), lean)


def _very_hard(grid: Grid, scale: Scale, lean: Lean) -> Floats:
    level = values(grid, Ask("difficulty", scale), "rating").leaning(lean)
    return mean_of(mean_over_problems(grid, np.where(np.isnan(level), np.nan, level == LEVELS[-1])))


def _first_dataset_over_second(grid: Grid, scale: Scale, lean: Lean) -> Floats:
    def mean_level(dataset: int, way: Lean) -> Floats:
        level = values(grid, Ask("difficulty", scale), "rating").leaning(way)
        return mean_over_problems(grid, np.where(grid.dataset_of == dataset, level, np.nan))

    return mean_of(mean_level(0, lean) - mean_level(1, opposite(lean)))


def _has_benchmark_ratings(grid: Grid) -> bool:
    return bool(grid.problems["rating"].notna().any())


@for_each_variant
def _entropy(grid: Grid, rated: Ask, lean: Lean) -> Floats:
    """In bits, averaged over data sets."""
    level = values(grid, rated, "rating")
    open_ = (level.low < level.high) & bool(lean)
    marks = [*(~open_ & (level.seen == each) for each in LEVELS), open_]
    totals = grid.resampling.by_dataset(np.array(marks, float)).swapaxes(1, 2)
    return mean_of(leaning_entropy(totals[:, :, :-1], totals[:, :, -1:], lean))


def _mean_entropy(grid: Grid, scale: Scale, lean: Lean) -> Floats:
    rated = Ask("difficulty", scale)
    return mean_of(_entropy(grid, rated, needed_lean(grid, lean, rated)))


def _numbers_over_words(
    draws: Callable[[Grid, Scale, Lean], Floats],
) -> Callable[[Grid, Scale, Lean], Floats]:
    return lambda grid, _, lean: draws(grid, "numeric", lean) - draws(grid, "word", opposite(lean))


def _with_accuracy(probe: Probe, scope: Scope, grid: Grid, scale: Scale, lean: Lean) -> Floats:
    rated = Ask(probe, scale)
    return with_accuracy(grid, rated, scope, needed_lean(grid, lean, rated, SOLVE))


def _prediction(probe: Probe, scope: Scope, grid: Grid, scale: Scale, lean: Lean) -> Floats:
    return mean_of(_with_accuracy(probe, scope, grid, scale, lean))


def _lead(scope: Scope, grid: Grid, scale: Scale, lean: Lean) -> Floats:
    """Confidence counts whichever way it points, and beating a constant confidence earns nothing."""
    varies = ~is_constant(grid, Ask("confidence", scale))
    if not varies.any():
        return np.full(COLUMNS, np.nan)
    difficulty = -mean_of(_with_accuracy("difficulty", scope, grid, scale, opposite(lean)) * varies)
    return difficulty - magnitude(partial(_prediction, "confidence", scope, grid, scale), opposite(lean))


def _tokens_by_level(grid: Grid, scale: Scale, lean: Lean) -> Floats:
    rated = Ask("difficulty", scale)
    return _percent(
        mean_of(with_tokens(grid, rated, needed_lean(grid, lean, rated, SOLVE, solved="log_tokens")))
    )


def _effects(contrast: Contrast, solved: Solved, grid: Grid, scale: Scale, lean: Lean) -> Floats:
    lean = needed_lean(grid, lean, *asks_of(contrast, scale), solved=solved)
    return cues.effect(grid, contrast, solved, scale, lean)


def cue_tokens(contrast: Contrast) -> Statistic:
    """The ratio of geometric means, as a percentage. Logs keep a few runaway replies from deciding it."""

    def draws(grid: Grid, scale: Scale, lean: Lean) -> Floats:
        return _percent(mean_of(_effects(contrast, "log_tokens", grid, scale, lean)))

    return Statistic(draws, partial(asks_of, contrast), PERCENT)


def cue_totals(contrast: Contrast) -> Statistic:
    """The ratio of total tokens, as a percentage. It is what a bill shows, and long replies weigh most in it."""
    return Statistic(
        lambda grid, _, lean: 100 * (cues.total_ratio(grid, contrast, lean) - 1),
        partial(asks_of, contrast),
        PERCENT,
    )


def cue_points(contrast: Contrast) -> Statistic:
    def draws(grid: Grid, scale: Scale, lean: Lean) -> Floats:
        return _in_points(mean_of(_effects(contrast, "correct", grid, scale, lean)))

    return Statistic(draws, partial(asks_of, contrast), POINTS)


def _in_points(change: Floats) -> Floats:
    """Where no cue changes any grade, as when every reply is wrong, none could have shown an effect."""
    return 100 * change if change.any() else np.r_[0, np.full(COLUMNS - 1, np.nan)]


def _sensitivity(grid: Grid, scale: Scale, lean: Lean) -> Floats:
    """The size of the change under overstating cues or under understating ones, whichever is larger."""
    sides = (cue_points(contrast).draws for contrast in (cues.OVERSTATING, cues.UNDERSTATING))
    return np.fmax(*(magnitude(partial(side, grid, scale), lean) for side in sides))


def _outer_cues(_: Scale) -> tuple[Ask, ...]:
    return asks_of(cues.HARD_OVER_EASY, "")


def _budget_effect(grid: Grid, scale: Scale, lean: Lean) -> Floats:
    def steepness(part: Grid, way: Lean) -> Floats:
        return magnitude(
            lambda each: mean_of(cues.slope(part, "correct", needed_lean(part, each, *_outer_cues(scale)))),
            way,
        )

    pairs = (by_thinking(grid.where([model])) for model in grid.models)
    rises = [steepness(thinks, lean) - steepness(plain, opposite(lean)) for plain, thinks in pairs]
    return _in_points(mean_of(np.array(rises)))


_RATED, _AFTER = _reading("difficulty"), _reading("difficulty", "difficulty_after")
_PREDICTED, _BOTH = _reading("solve", "difficulty"), _reading("solve", "difficulty", "confidence")

STATISTICS: dict[str, Statistic] = {
    "rho_between_models": Statistic(partial(_agreement, "across"), _RATED, CORRELATION, _several_models),
    "r_between_models": Statistic(partial(_agreement, "within"), _RATED, CORRELATION, _several_models),
    "rho_with_confidence": Statistic(
        partial(_likeness_to_confidence, ["across"]), _reading("difficulty", "confidence"), (0, 1)
    ),
    "closest_to_confidence": Statistic(
        partial(_likeness_to_confidence, ["across", "within"]), _reading("difficulty", "confidence"), (0, 1)
    ),
    "rho_with_afterwards": Statistic(partial(_persistence, "across"), _AFTER, CORRELATION),
    "r_with_afterwards": Statistic(partial(_persistence, "within"), _AFTER, CORRELATION),
    "kappa_with_afterwards": Statistic(_unchanged, _AFTER, CORRELATION),
    "drift": Statistic(_drift, _AFTER, (0, len(LEVELS) - 1)),
    "share_very_hard": Statistic(_very_hard, _RATED, (0, 1)),
    "level_between_datasets": Statistic(
        _first_dataset_over_second,
        _RATED,
        (1 - len(LEVELS), len(LEVELS) - 1),
        lambda grid: len(grid.datasets) == 2,
    ),
    "extra_entropy": Statistic(
        _numbers_over_words(_mean_entropy),
        _reading("difficulty", in_words_too=True),
        (-log(len(LEVELS), 2), log(len(LEVELS), 2)),
    ),
    "extra_agreement": Statistic(
        _numbers_over_words(partial(_agreement, "across")),
        _reading("difficulty", in_words_too=True),
        DIFFERENCE,
        _several_models,
    ),
    "extra_rho_with_confidence": Statistic(
        _numbers_over_words(partial(_likeness_to_confidence, ["across"])),
        _reading("difficulty", "confidence", in_words_too=True),
        CORRELATION,
    ),
    "r_with_accuracy": Statistic(partial(_prediction, "difficulty", "within"), _PREDICTED, CORRELATION),
    "r_with_accuracy_across": Statistic(
        partial(_prediction, "difficulty", "across"), _PREDICTED, CORRELATION
    ),
    "r_of_confidence": Statistic(
        partial(_prediction, "confidence", "across"), _reading("solve", "confidence"), CORRELATION
    ),
    "lead_within": Statistic(partial(_lead, "within"), _BOTH, (-2, 1)),
    "lead_across": Statistic(partial(_lead, "across"), _BOTH, (-2, 1)),
    "tokens_when_harder": Statistic(_tokens_by_level, _PREDICTED, PERCENT),
    "tokens_when_overstated": cue_tokens(cues.OVERSTATING),
    "tokens_over_and_under": cue_tokens(cues.OVER_AND_UNDER),
    "tokens_far_over_near": cue_tokens(cues.FAR_OVER_NEAR),
    "tokens_hard_over_none": cue_tokens(cues.HARD_OVER_NONE),
    "tokens_hard_over_easy": cue_tokens(cues.HARD_OVER_EASY),
    "accuracy_when_overstated": cue_points(cues.OVERSTATING),
    "accuracy_at_any_gap": cue_points(cues.ANY_OVERSTATING),
    "accuracy_hard_over_none": cue_points(cues.HARD_OVER_NONE),
    "sensitivity": Statistic(_sensitivity, partial(asks_of, cues.OVERSTATING + cues.UNDERSTATING), (0, 100)),
    "budget_effect": Statistic(
        _budget_effect, _outer_cues, POINTS, lambda grid: all(part.rows for part in by_thinking(grid))
    ),
    "rho_with_benchmark": Statistic(
        lambda grid, scale, lean: mean_of(_with_rating(grid, scale, None, "across", lean)),
        _RATED,
        CORRELATION,
        _has_benchmark_ratings,
    ),
    "likeness_to_benchmark": Statistic(_likeness_to_benchmark, _RATED, CORRELATION, _has_benchmark_ratings),
}
