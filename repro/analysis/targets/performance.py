"""Tables 1 and A4 and Figures 5 and A6: how pass@1 follows perceived difficulty and confidence.

Table 1 pools data sets, so a model that only tells AIME from ARC would already score well in it. The target
`predictors` therefore goes past the paper, and compares the two ratings within data sets and problem by problem.
"""

from collections.abc import Callable
from dataclasses import replace
from math import hypot

import numpy as np

from repro.analysis.arrays import GradeColumn
from repro.analysis.compare import ROUGH, Scope, compared, expectations, shown, unjudged
from repro.analysis.correlations import EASE, mean_over_problems, over_cells
from repro.analysis.grid import Grid
from repro.analysis.means import by_level
from repro.analysis.measure import Measure, absent, averaged, tidy
from repro.analysis.registry import (
    AUTHORS_NOTE,
    all_efforts,
    analysis,
    at_paper_efforts,
    nothing,
    prose,
    scale_of,
)
from repro.analysis.results import Row, Table, TargetResult, Value
from repro.core.datasets import PAPER_SIZES
from repro.protocol.models import OPEN_MODELS, PAPER_MODELS, label
from repro.protocol.targets import LEVELS, PROBE_LABELS, SOLVE, Ask, Probe, Scale, Target
from repro.protocol.variant import EFFORTS

_QUOTED = {"easy": 2, "moderate": 3, "hard": 4}

_ADVANTAGE_NOTE = (
    "The advantage is how much more closely difficulty follows accuracy than confidence does. Both are computed "
    "on the same resamples, so an interval above 0 is a paired test in favour of difficulty."
)


def rated_and_graded(grid: Grid, *scales: Scale) -> Grid:
    rated = np.logical_or.reduce([grid.known(Ask(probe, scale)) for probe in EASE for scale in scales])
    return grid.having(rated & ~np.isnan(grid.accuracy()))


@analysis("table1", "table_a4")
def correlations_with_accuracy(grid: Grid, target: Target) -> TargetResult:
    grid = rated_and_graded(grid, scale_of(target))
    if not grid.rows:
        return nothing(target)
    panel, others = grid.panel(), grid.split()[1]
    tables = [_table(panel, target, "correct"), _row_means(at_paper_efforts(panel), target)]
    if not np.isnan(panel.accuracy(0, "correct_authors")).all():
        beside = _table(panel, target, "correct_authors")
        tables.append(
            unjudged(beside, f"{target.name}_authors", f"{target.title}, authors' grading", AUTHORS_NOTE)
        )
    if others.rows and len(grid.models) > 1:
        tables.append(_other_models(others, target))
    return TargetResult(target, tuple(tables), notes=_what_was_compared(panel, tables[0]))


def _row_means(grid: Grid, target: Target) -> Table:
    """A shift that all three efforts share can hide within the cells' tolerances, but not within their mean's."""

    def mean(probe: Probe) -> Value:
        rated = Ask(probe, scale_of(target))
        cells = [over_cells(grid.where(efforts=[e]), probe, scale_of(target), "correct")[0] for e in EFFORTS]
        both = grid.known(rated) & ~np.isnan(grid.accuracy())
        least, most = np.mean([cell.extremes for cell in cells], axis=0)
        draws = np.mean([cell.draws for cell in cells], axis=0)
        measure = replace(
            cells[0], grid=grid, draws=draws, counted={rated: both, SOLVE: both}, worst=(least, most)
        )
        return compared(target.name, f"{probe}.mean", measure, Scope())

    rows = tuple(Row(PROBE_LABELS[probe], (mean(probe),)) for probe in EASE)
    title, note = f"{target.title}: row means", "The mean over the paper's three efforts."
    return Table(f"{target.name}_means", title, "Rating", ("Mean",), rows, note=note)


def _what_was_compared(grid: Grid, table: Table) -> tuple[str, ...]:
    if not any(ROUGH in value.marks for value in table.values):
        return ()
    return (
        f"This verdict covers {', '.join(map(label, grid.models))}, on {len(grid.dataset_of)} problems. The "
        f"paper pools six models on {sum(PAPER_SIZES.values())}, so its single cells are not confirmed here. "
        "The verdict rests on the claims, on each row's mean under a wider tolerance, and on no cell being far "
        "from the paper's.",
    )


def _table(grid: Grid, target: Target, grading: GradeColumn) -> Table:
    efforts = all_efforts(grid)

    def cell(probe: Probe, effort: str) -> Value:
        rho, _ = over_cells(grid.where(efforts=[effort]), probe, scale_of(target), grading)
        return compared(target.name, f"{probe}.{effort}", rho, Scope(efforts=[effort]))

    rows = tuple(Row(PROBE_LABELS[probe], tuple(cell(probe, e) for e in efforts)) for probe in EASE)
    note = (
        f"Spearman's rho over (data set, model, level) cells, from {', '.join(map(label, grid.models))}. "
        "The tolerances are wider than the gap between the rows, so that gap is tested as a claim."
    )
    return Table(target.name, target.title, "Effort", tuple(efforts), rows, note=note)


def _other_models(grid: Grid, target: Target) -> Table:
    name = f"{target.name}_others"

    def cell(model: str, probe: Probe, effort: str) -> Value | None:
        rho, _ = over_cells(grid.where([model], [effort]), probe, scale_of(target), "correct")
        return shown(name, f"{model}.{probe}.{effort}", rho) if rho.problems else None

    def heading(model: str) -> str:
        stands_for = grid.run_data.substitutes.get(model)
        return f"{model}, a substitute for {label(stands_for)}" if stands_for else label(model)

    rows = tuple(
        Row(PROBE_LABELS[probe], tuple(cell(model, probe, e) for e in grid.efforts), heading(model))
        for model in grid.models
        for probe in EASE
    )
    note = "Each model alone. Its cells do not differ in ability, so rho runs higher than when models are pooled."
    return Table(name, f"{target.title} for other models", "Effort", tuple(grid.efforts), rows, note=note)


@analysis("cells")
def cell_counts(grid: Grid, target: Target) -> TargetResult:
    """The captions' "78 to 93" and "75 to 100" data points."""
    rows = []
    scales: dict[str, Scale] = {"Table 1": "word", "Table A4": "numeric"}
    for title, scale in scales.items():
        panel = at_paper_efforts(rated_and_graded(grid, scale).panel())
        cells = [
            compared(target.name, f"{scale}.{end}", count, Scope(by_model=True))
            for end, count in _ends(panel, scale).items()
        ]
        rows.append(Row(title, tuple(cells)))
    note = "With the four open models but not all six, counts are scaled up to six models."
    table = Table(target.name, target.title, "Cells", ("Fewest", "Most"), tuple(rows), digits=0, note=note)
    return (
        TargetResult(target, (table,)) if any(value.problems for value in table.values) else nothing(target)
    )


def _ends(grid: Grid, scale: Scale) -> dict[str, Measure]:
    efforts = grid.efforts
    counts = [
        over_cells(grid.where(efforts=[e]), probe, scale, "correct")[1] for probe in EASE for e in efforts
    ]
    draws = np.array([(*count.extremes, *count.draws) for count in counts if count.problems])
    both = np.logical_and.reduce([grid.known(Ask(probe, scale)) for probe in EASE]) & ~np.isnan(
        grid.accuracy()
    )
    counted = {Ask(probe, scale): both for probe in EASE}
    scaled = set(OPEN_MODELS) <= set(grid.paper_models)
    models = len(PAPER_MODELS) if scaled else len(grid.models)
    whole = replace(
        absent(grid), counted=counted, bounds=(0, models * len(grid.datasets) * len(LEVELS)), shrinks=True
    )
    if not both.any() or not len(draws):
        return {"fewest": whole, "most": whole}
    draws = draws * models / len(grid.models)
    ends = {"fewest": draws.min(axis=0), "most": draws.max(axis=0)}
    return {name: replace(whole, draws=end[2:], worst=(end[0], end[1])) for name, end in ends.items()}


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
    tables = (_quoted_accuracies(grid.split()[0], target),) if scale == "word" else ()
    return TargetResult(target, tables, frames={"accuracy": tidy(found, "probe", "level")})


def _quoted_accuracies(grid: Grid, target: Target) -> Table:
    """The paper names no effort, so a run must not fail for our guess: the closest reading is the one judged."""
    paper, models = expectations(target.name).values, target.models or ()

    def measures(efforts: tuple[str, ...]) -> dict[str, Measure]:
        part = grid.where(models, efforts)
        rows = by_level(part, "difficulty", "word", "correct")
        return {key: averaged(part, [row[level - 1] for row in rows]) for key, level in _QUOTED.items()}

    def distance(efforts: tuple[str, ...]) -> float:
        gaps = [
            (m.draws[0] - paper[key].value) / paper[key].tolerance for key, m in measures(efforts).items()
        ]
        return float(np.nan_to_num(np.square(gaps), nan=1e9).sum())

    efforts = min([EFFORTS, *((effort,) for effort in EFFORTS)], key=distance)
    values = {
        f"{label(models[0])} on problems that it rates {key}": compared(
            target.name, key, measure, Scope(models, efforts)
        )
        for key, measure in measures(efforts).items()
    }
    reading = f"effort {efforts[0]}" if len(efforts) == 1 else "the mean of the three efforts"
    note = f"Pass@1 in percent. The paper names no effort; this is {reading}, the closest of four readings."
    return prose(target, values, 1, note)


@analysis("predictors")
def predictors(grid: Grid, target: Target) -> TargetResult:
    grid = rated_and_graded(grid, "word")
    if not grid.rows:
        return nothing(target)
    grid = grid.where(grid.pooled_models)
    units: dict[str, Callable[[Grid, Probe], Measure]] = {
        "cells": lambda part, probe: over_cells(part, probe, "word", "correct")[0],
        "problems": lambda part, probe: mean_over_problems(part, Ask(probe, "word"), SOLVE),
    }
    titles = {"cells": "Rho over Table 1's cells", "problems": "Rho over problems, averaged over models"}
    return TargetResult(
        target, tuple(_predictor_table(grid, target, unit, titles[unit], rho) for unit, rho in units.items())
    )


def _predictor_table(
    grid: Grid, target: Target, unit: str, title: str, rho: Callable[[Grid, Probe], Measure]
) -> Table:
    parts = [("pooled", "All data sets", grid.panel())]
    parts += [(f"within.{name}", label(name), grid.where(datasets=[name])) for name in grid.datasets]
    rows = []
    for effort in grid.efforts:
        for key, words, part in parts:
            pair = {probe: rho(part.where(efforts=[effort]), probe) for probe in EASE}
            measures = [*pair.items(), ("advantage", _advantage(*pair.values()))]
            cells = (shown(target.name, f"{unit}.{key}.{name}.{effort}", m) for name, m in measures)
            rows.append(Row(words, tuple(cells), f"Effort: {effort}"))
    columns = (*PROBE_LABELS.values(), "Advantage")
    return Table(f"{target.name}_{unit}", title, "Data set", columns, tuple(rows), note=_ADVANTAGE_NOTE)


def _advantage(difficulty: Measure, confidence: Measure) -> Measure:
    """How much better difficulty follows accuracy. Both come from the same resamples, so the test is paired."""
    return Measure(
        difficulty.grid,
        EASE["difficulty"] * difficulty.draws - EASE["confidence"] * confidence.draws,
        {**difficulty.counted, **confidence.counted},
        bounds=(-2, 2),
        worst=(
            -difficulty.extremes[1] - confidence.extremes[1],
            -difficulty.extremes[0] - confidence.extremes[0],
        ),
        least_noise=hypot(difficulty.least_noise, confidence.least_noise) / 2,
    )
