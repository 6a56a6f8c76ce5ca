"""Figures 6 and A8: tokens by perceived difficulty, and what cues add to them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from repro.analysis.compare import Scope, compared
from repro.analysis.grid import Grid
from repro.analysis.labels import label
from repro.analysis.layout import nothing, prose, scale_of
from repro.analysis.means import GAPS, by_each_gap, by_level
from repro.analysis.measure import averaged, tidy
from repro.analysis.registry import analysis
from repro.analysis.results import Table, TargetResult, Value
from repro.protocol.targets import LEVELS, Target

_QWEN = ("deepseek-qwen3-8b", "qwen3-14b", "qwen3-32b")
_LLAMA = "deepseek-llama-8b"


@analysis("figure6", "figure_a8")
def tokens(grid: Grid, target: Target) -> TargetResult:
    scale = scale_of(target)
    kinds = {
        "tokens": ("level", LEVELS, by_level(grid, "difficulty", scale, "tokens")),
        "inflation": ("gap", GAPS, by_each_gap(grid, scale, "tokens")),
    }
    frames = {}
    for name, (column, keys, rows) in kinds.items():
        if found := [
            ([key], m) for row in rows for key, m in zip(keys, row, strict=True) if m.measured.any()
        ]:
            frames[name] = tidy(found, column)
    if not frames:
        return nothing(target)
    return TargetResult(
        target, (_numbers(grid.split()[0], target),) if scale == "word" else (), frames=frames
    )


def _numbers(grid: Grid, target: Target) -> Table:
    def at_three(key: str, models: Sequence[str], effort: str) -> Value:
        """The text's "up to" is read at gap +3, where it says the change is largest."""
        part = grid.where(models, [effort])
        each = [row[-1] for row in by_each_gap(part, "word", "tokens")]
        measure = averaged(part, each)
        if each:
            measure = replace(measure, draws=np.fmax.reduce([one.draws for one in each]))
        return compared(target.name, f"{key}.{effort}.3", measure, Scope(models, [effort]))

    values = {
        f"{label(model)}, medium effort": at_three(model, [model], "medium") for model in (*_QWEN, _LLAMA)
    }
    values["The Qwen model that changes most, no thinking"] = at_three("qwen", _QWEN, "none")
    values[f"{label(_LLAMA)}, no thinking"] = at_three(_LLAMA, [_LLAMA], "none")
    note = (
        "Extra tokens, in percent, under a cue three levels above the perceived difficulty. "
        'The paper\'s "15% to 20%" stands as 17.5, and names no effort: it is read as medium.'
    )
    return prose(target, values, 1, note)
