"""The parts of a run on which a claim has to hold, such as each model or each effort."""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Literal

from repro.analysis.grid import Grid
from repro.protocol.models import label

type Split = Literal["whole", "model", "pair", "effort", "dataset", "all_but_one", "thinking", "variant"]
type Parts = Iterator[tuple[str, Grid]]

FEWEST_IN_A_PART = 20


def _all_but_one(grid: Grid) -> Parts:
    for place, name in enumerate(grid.datasets):
        if (grid.dataset_of != place).sum() >= FEWEST_IN_A_PART:
            yield f"all data sets but {label(name)}", grid.where(datasets=set(grid.datasets) - {name})


def by_thinking(grid: Grid) -> tuple[Grid, Grid]:
    """The variants that don't think, and those that do."""
    return grid.where(efforts=["none"]), grid.where(efforts=set(grid.efforts) - {"none"})


def _variants(grid: Grid) -> Parts:
    for place, (model, effort) in enumerate(grid.variants):
        yield f"{label(model)} at effort {effort}", grid.single(place)


SPLITS: dict[Split, tuple[str, Callable[[Grid], Parts]]] = {
    "whole": ("over all models and efforts", lambda grid: iter([("all models together", grid)])),
    "model": ("for {} models", lambda grid: ((label(name), grid.where([name])) for name in grid.models)),
    "pair": (
        "for {} pairs of models",
        lambda grid: (
            (" with ".join(map(label, two)), grid.where(two)) for two in combinations(grid.models, 2)
        ),
    ),
    "effort": (
        "at {} efforts",
        lambda grid: ((f"effort {name}", grid.where(efforts=[name])) for name in grid.efforts),
    ),
    "dataset": (
        "in {} data sets",
        lambda grid: ((label(n), grid.where(datasets=[n])) for n in grid.datasets),
    ),
    "all_but_one": ("with any one data set left out", _all_but_one),
    "thinking": (
        "both with and without thinking",
        lambda grid: zip(("effort none", "the efforts with thinking"), by_thinking(grid), strict=True),
    ),
    "variant": ("for every model at every effort", _variants),
}
"""Each split in words, where a quantity such as "all" fills the braces, and its parts with their names."""
