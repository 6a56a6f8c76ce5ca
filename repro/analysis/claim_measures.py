"""What each claim in `expected/claims.toml` is tested on. None means that the run's design can't test it."""

from collections.abc import Callable
from dataclasses import replace
from math import hypot

import numpy as np

from repro.analysis.correlations import EASE, agreement, mean_over_problems, mean_within_datasets, over_cells
from repro.analysis.grid import Grid
from repro.analysis.means import OVERSTATING, entropy, harder_over_easier, mean_in_band, share_where
from repro.analysis.measure import CORRELATION, Measure, mean_of
from repro.protocol.models import OPEN_MODELS
from repro.protocol.targets import SOLVE, Ask, Scale


def advantage(difficulty: Measure, confidence: Measure) -> Measure:
    """How much better difficulty follows accuracy. Both come from the same resamples, so the test is paired."""
    return Measure(
        difficulty.grid,
        EASE["difficulty"] * difficulty.draws - EASE["confidence"] * confidence.draws,
        {**difficulty.counted, **confidence.counted},
        least_noise=hypot(difficulty.least_noise, confidence.least_noise) / 2,
    )


def _advantage_over_cells(grid: Grid, scale: Scale) -> Measure:
    parts = [
        advantage(*(over_cells(grid.where(efforts=[effort]), probe, scale, "correct")[0] for probe in EASE))
        for effort in grid.efforts
    ]
    draws = [part.draws for part in parts if not np.isnan(part.draws[0])]
    counted = {Ask("difficulty", scale): grid.known(Ask("difficulty", scale)) & grid.known(SOLVE)}
    return Measure(grid, mean_of(np.array(draws)) if draws else parts[0].draws, counted)


def _advantage_within_datasets(grid: Grid, scale: Scale) -> Measure:
    return advantage(*(mean_within_datasets(grid, Ask(probe, scale), SOLVE) for probe in EASE))


def _between_models(grid: Grid, scale: Scale) -> Measure | None:
    return agreement(grid, scale, 0.5, same_model=False) if len(grid.models) > 1 else None


def _with_confidence(grid: Grid, scale: Scale) -> Measure:
    rho = mean_over_problems(grid, Ask("difficulty", scale), Ask("confidence", scale))
    return replace(rho, draws=rho.draws * (-1 if rho.draws[0] < 0 else 1), bounds=(0, CORRELATION[1]))


def _small_changes(grid: Grid, scale: Scale) -> Measure:
    change = grid.level("difficulty_after", scale) - grid.level("difficulty", scale)
    return share_where(grid, abs(change) <= 1, Ask("difficulty", scale), Ask("difficulty_after", scale))


def _very_hard(grid: Grid, scale: Scale) -> Measure:
    """In the data set where it is commonest, since the paper says that it is rare in all."""

    def share(part: Grid) -> Measure:
        return share_where(part, part.level("difficulty", scale) == 5, Ask("difficulty", scale))

    each = [share(grid.where(datasets=[name])).draws for name in grid.datasets]
    return replace(share(grid), draws=np.fmax.reduce(each))


def _with_benchmark(dataset: str) -> Callable[[Grid, Scale], Measure | None]:
    def measure(grid: Grid, scale: Scale) -> Measure | None:
        part = grid.where(datasets=[dataset])
        if dataset not in grid.run_data.paper_datasets or part.problems["rating"].isna().all():
            return None
        return mean_over_problems(part, Ask("difficulty", scale), None)

    return measure


def _extra_entropy(grid: Grid, _: Scale) -> Measure:
    extra = [
        entropy(grid, "numeric", name).draws - entropy(grid, "word", name).draws for name in grid.datasets
    ]
    rated = Ask("difficulty", "numeric")
    return Measure(grid, mean_of(np.array(extra)), {rated: grid.known(rated)})


def _without_api_models(grid: Grid) -> Grid:
    """The paper counts tokens for open models only. A run of its API models alone is tested on those."""
    kept = [model for model in grid.models if model in OPEN_MODELS or model not in grid.paper_models]
    return grid.where(kept or grid.models)


MEASURES: dict[str, Callable[[Grid, Scale], Measure | None]] = {
    "rho_between_models": _between_models,
    "rho_with_confidence": _with_confidence,
    "rho_with_afterwards": lambda g, s: mean_over_problems(
        g, Ask("difficulty", s), Ask("difficulty_after", s)
    ),
    "share_changed_little": _small_changes,
    "share_very_hard": _very_hard,
    "extra_entropy": _extra_entropy,
    "rho_with_accuracy": lambda g, s: mean_over_problems(g, Ask("difficulty", s), SOLVE),
    "rho_with_accuracy_within": lambda g, s: mean_within_datasets(g, Ask("difficulty", s), SOLVE),
    "advantage_over_cells": _advantage_over_cells,
    "advantage_within": _advantage_within_datasets,
    "tokens_when_harder": lambda g, s: harder_over_easier(_without_api_models(g), s),
    "tokens_when_overstated": lambda g, s: mean_in_band(_without_api_models(g), s, "tokens", OVERSTATING),
    "accuracy_when_overstated": lambda g, s: mean_in_band(g, s, "correct", OVERSTATING),
    "rho_with_humans": _with_benchmark("e2h-codeforces"),
    "rho_with_leaderboards": _with_benchmark("e2h-arc"),
}
