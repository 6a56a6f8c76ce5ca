"""Which function computes which target, and what those functions share. Each registers itself."""

import importlib
import pkgutil
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from repro.analysis.arrays import in_order
from repro.analysis.grid import Grid
from repro.analysis.results import Row, Table, TargetResult, Value
from repro.protocol.targets import Scale, Target
from repro.protocol.variant import EFFORTS

type Analysis = Callable[[Grid, Target], TargetResult]

_ANALYSES: dict[str, Analysis] = {}

AUTHORS_NOTE = (
    "A sensitivity check, under a grading that imitates the authors' public graders. The final paper may have "
    "graded differently, so it gets no verdict."
)


def analysis(*targets: str) -> Callable[[Analysis], Analysis]:
    def register(function: Analysis) -> Analysis:
        _ANALYSES.update(dict.fromkeys(targets, function))
        return function

    return register


@cache
def analyses() -> dict[str, Analysis]:
    for module in pkgutil.walk_packages([str(Path(__file__).parent)], f"{__package__}."):
        importlib.import_module(module.name)
    return _ANALYSES


def scale_of(target: Target) -> Scale:
    return "numeric" if any(ask.scale == "numeric" for ask in target.asks) else "word"


def all_efforts(grid: Grid) -> list[str]:
    """The paper's, then any others in the run."""
    return in_order([*EFFORTS, *grid.efforts], EFFORTS)


def at_paper_efforts(grid: Grid) -> Grid:
    """A summary over the paper's models leaves out efforts that they did not have there."""
    part = grid.where(efforts=EFFORTS)
    return part if part.paper_models else grid


def nothing(target: Target) -> TargetResult:
    return TargetResult(target, reason="No problem has all the graded samples that it needs from one model.")


def prose(target: Target, values: Mapping[str, Value], digits: int, note: str = "") -> Table:
    """Numbers from the paper's text, each under a label."""
    rows = tuple(Row(words, (value,)) for words, value in values.items())
    return Table(
        target.name, f"{target.title}: numbers in the text", "Quantity", ("Value",), rows, digits, note
    )
