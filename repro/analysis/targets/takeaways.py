"""The three takeaways. They are claims, which `expected/claims.toml` lists, and the cue effects behind the third."""

from math import isinf, nan

import numpy as np

from repro.analysis.claims.cue_effects import EASY_OVER_NONE, HARD_OVER_EASY, HARD_OVER_NONE
from repro.analysis.claims.definitions import claims_of
from repro.analysis.claims.judging import REPORT, reached, read, tested_on
from repro.analysis.claims.statistics import Statistic, cue_points, cue_tokens, cue_totals
from repro.analysis.grid import Grid
from repro.analysis.registry import analysis, nothing
from repro.analysis.results import Row, Table, TargetResult, Value
from repro.protocol.models import label
from repro.protocol.targets import Target

_CONTRASTS = {
    "hard_over_none": ("Hard cues against none", HARD_OVER_NONE),
    "hard_over_easy": ("Hard against easy cues", HARD_OVER_EASY),
    "easy_over_none": ("Easy cues against none", EASY_OVER_NONE),
}
_KINDS = {
    "tokens": (cue_tokens, "Extra tokens in a typical reply, in percent", "Ratios of geometric means"),
    "total_tokens": (cue_totals, "Extra tokens in total, in percent", "Ratios of totals"),
    "accuracy": (cue_points, "Change in pass@1 under cues, in points", "Mean differences"),
}
_NOTE = (
    '{}, paired within a problem. The hard cues are "hard" and "very hard", and the easy ones "easy" and '
    '"very easy". No rating is used. The intervals allow for the worst that missing samples could hide.'
)


@analysis("takeaway1", "takeaway2", "takeaway3")
def takeaway(grid: Grid, target: Target) -> TargetResult:
    if not any(tested_on(grid, test).rows for test in claims_of([target]).values() if test.place):
        return nothing(target)
    tables = (_cue_table(grid, target, kind) for kind in _KINDS if "solve.cued" in target.needs)
    return TargetResult(target, tuple(table for table in tables if table.rows))


def _cue_table(grid: Grid, target: Target, kind: str) -> Table:
    measure, title, method = _KINDS[kind]
    statistics = {name: measure(contrast) for name, (_, contrast) in _CONTRASTS.items()}
    grid = grid.having(np.logical_or.reduce([reached(grid, each.asks("")) for each in statistics.values()]))
    rows = []
    for model in (*[None] * (len(grid.models) > 1), *grid.models):
        own = grid.where(model and [model])
        for effort in (*[None] * (len(own.efforts) > 1), *own.efforts):
            part, key = own.where(efforts=effort and [effort]), f"{model or 'all'}.{effort or 'all'}"
            cells = tuple(
                _cell(target, f"{kind}.{name}.{key}", each, part) for name, each in statistics.items()
            )
            if any(cells):
                rows.append(Row(effort or "all efforts", cells, label(model) if model else "All models"))
    columns = tuple(words for words, _ in _CONTRASTS.values())
    return Table(f"{target.name}_{kind}", title, "Effort", columns, tuple(rows), 1, _NOTE.format(method))


def _cell(target: Target, key: str, statistic: Statistic, grid: Grid) -> Value | None:
    asks = statistic.asks("")
    grid = grid.having(reached(grid, asks))
    if not grid.rows or np.isnan((reading := read(grid, statistic, "")).value):
        return None
    ends = reading.interval(REPORT.confirming, REPORT.confirming)
    low, high = (nan if isinf(end) else float(np.clip(end, *statistic.bounds)) for end in ends)
    return Value(
        target.name,
        key,
        reading.value,
        low,
        high,
        problems=reading.problems,
        rests_on=lambda: grid.sample_ids(dict.fromkeys(asks, reached(grid, asks))),
    )
