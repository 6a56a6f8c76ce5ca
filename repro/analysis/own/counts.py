"""How many samples of each kind a model has, by effort and data set."""

from dataclasses import replace

import numpy as np
import pandas as pd

from repro.analysis.grid import Grid
from repro.analysis.own.findings import Doubt
from repro.core.run_data import RunData
from repro.protocol.targets import LEVELS, SOLVE, Ask

PART = ["model", "effort", "dataset"]
BY_CUE: tuple[Doubt, ...] = ("truncated", "unanswered")
"""These are also counted under each cue, as in `truncated_5`."""


def flagged(run_data: RunData, keep: pd.Series[bool]) -> Grid:
    """The kept samples, with the columns `unanswered` and `overran`."""
    samples = run_data.samples[keep]
    flags = {name: samples["sample_id"].isin(getattr(run_data, name)()) for name in ("unanswered", "overran")}
    return Grid.of(replace(run_data, samples=samples.assign(**flags)))


def count_samples(grid: Grid) -> pd.DataFrame:
    """A row for each `PART` with samples. Counts are of solutions under any cue, and `plain_` ones under none.

    `due` solutions were asked for, and those of them that are not `graded` are missing.
    """
    samples = grid.run_data.samples
    solve, graded = samples["probe"] == "solve", samples["correct"].notna()
    kinds = {
        "solutions": solve,
        "graded": graded,
        "right": samples["correct"] == 1,
        **{name: solve & samples[name] for name in ("cut", "truncated", "unanswered", "overran")},
    }
    columns = kinds | {f"plain_{name}": flags & (samples["cue"] == 0) for name, flags in kinds.items()}
    for cue in (0, *LEVELS):
        under = samples["cue"] == cue
        columns |= {f"{name}_{cue}": kinds[name] & under for name in ("solutions", *BY_CUE)}
    columns |= {"samples": solve | ~solve, "redrawn": _optional(samples, "redrawn") > 0}
    by_part = [samples[name] for name in PART]
    counts = pd.DataFrame(columns).groupby(by_part, observed=True).sum()
    mass = _optional(samples, "label_mass").where(samples["probe"] == "difficulty")
    # It is measured on few ratings, so a variant's median stands for all of its data sets.
    medians = mass.groupby(by_part[:2], observed=True).median()
    counts["label_mass"] = [medians[model, effort] for model, effort, _ in counts.index]
    listed = grid.run_data.problems["dataset"].value_counts().to_dict()
    parts = [grid.where([model], [effort], [dataset]) for model, effort, dataset in counts.index]
    counts["listed"] = [listed.get(part.datasets[0], len(part.dataset_of)) for part in parts]
    plain = np.array([_due(part, size, [SOLVE]) for part, size in zip(parts, counts["listed"], strict=True)])
    cued = [Ask("solve", cue=cue) for cue in LEVELS]
    counts["plain_due"] = plain
    counts["due"] = plain + [
        _due(part, size, cued) for part, size in zip(parts, counts["listed"], strict=True)
    ]
    return counts.reset_index().astype(dict.fromkeys(PART, str))


def _optional(samples: pd.DataFrame, name: str) -> pd.Series[float]:
    return samples[name] if name in samples else pd.Series(np.nan, samples.index)


def _due(part: Grid, problems: int, asks: list[Ask]) -> int:
    """A run asks for all of `asks` or for none. An imported table has no plan, so its fullest prompt stands in."""
    if not any(part.reached(ask).any() for ask in asks):
        return 0
    if part.run_data.trials:
        return part.run_data.trials * problems * len(asks)
    own = (part.arrays.problems["dataset"] == part.datasets[0]).to_numpy()
    return sum(int(part.arrays.due(ask)[part.rows[0], own].sum()) for ask in asks)
