"""Which function computes which target. A module of this package registers its own."""

import importlib
import pkgutil
from collections.abc import Callable
from functools import cache
from pathlib import Path

from repro.analysis.grid import Grid
from repro.analysis.results import TargetResult
from repro.protocol.targets import Target

type Analysis = Callable[[Grid, Target], TargetResult]

_ANALYSES: dict[str, Analysis] = {}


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
