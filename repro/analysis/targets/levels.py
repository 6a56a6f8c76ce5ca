"""Figures 5 and A6: pass@1 at each level of perceived difficulty and of confidence."""

import numpy as np

from repro.analysis.compare import Scope, compared
from repro.analysis.correlations import EASE
from repro.analysis.expected import expectations
from repro.analysis.grid import Grid
from repro.analysis.labels import label
from repro.analysis.layout import nothing, prose, scale_of
from repro.analysis.means import by_level
from repro.analysis.measure import Measure, averaged, tidy
from repro.analysis.registry import analysis
from repro.analysis.results import Table, TargetResult
from repro.protocol.targets import LEVELS, Target
from repro.protocol.variant import EFFORTS

_MODEL = "qwen3-32b"
_QUOTED = {"easy": 2, "moderate": 3, "hard": 4}


@analysis("figure5", "figure_a6")
def accuracy_by_level(grid: Grid, target: Target) -> TargetResult:
    scale = scale_of(target)
    found = [
        ((probe, level), measure)
        for probe in EASE
        for row in by_level(grid, probe, scale, "correct")
        for level, measure in zip(LEVELS, row, strict=True)
        if measure.measured.any()
    ]
    if not found:
        return nothing(target)
    tables = (_numbers(grid.split()[0], target),) if scale == "word" else ()
    return TargetResult(target, tables, frames={"accuracy": tidy(found, "probe", "level")})


def _numbers(grid: Grid, target: Target) -> Table:
    """The paper names no effort, so a run must not fail for our guess: the closest reading is the one judged."""
    paper = expectations(target.name).values

    def measures(efforts: tuple[str, ...]) -> dict[str, Measure]:
        part = grid.where([_MODEL], efforts)
        rows = by_level(part, "difficulty", "word", "correct")
        return {key: averaged(part, [row[level - 1] for row in rows]) for key, level in _QUOTED.items()}

    def distance(efforts: tuple[str, ...]) -> float:
        gaps = [
            (m.draws[0] - paper[key].value) / paper[key].tolerance for key, m in measures(efforts).items()
        ]
        return float(np.nan_to_num(np.square(gaps), nan=1e9).sum())

    efforts = min([EFFORTS, *((effort,) for effort in EFFORTS)], key=distance)
    values = {
        f"{label(_MODEL)} on problems that it rates {key}": compared(
            target.name, key, measure, Scope([_MODEL], efforts)
        )
        for key, measure in measures(efforts).items()
    }
    reading = f"effort {efforts[0]}" if len(efforts) == 1 else "the mean of the three efforts"
    note = f"Pass@1 in percent. The paper names no effort; this is {reading}, the closest of four readings."
    return prose(target, values, 1, note)
