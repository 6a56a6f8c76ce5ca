"""This module lists the studies and draws their samples."""

from pathlib import Path

import numpy as np
import pandas as pd

from . import faithful, table1, takeaway1, takeaway2, takeaway3
from .design import SIZES, Size
from .noise import load_recording
from .study import Study
from .tables import problem_table, sample_table
from .world import World

STUDIES: dict[str, Study] = {
    **faithful.STUDIES,
    **takeaway1.STUDIES,
    **takeaway2.STUDIES,
    **takeaway3.STUDIES,
    **table1.STUDIES,
}


def simulate(
    study: Study, size: Size, seed: int, data_folder: str | Path
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the samples and the problems of any study at any size."""
    world = World(study.parameters, size, np.random.default_rng(seed))
    world.run(load_recording(Path(data_folder)), study.changes)
    problems = problem_table(world)
    return sample_table(world, problems), problems


def draw(name: str, size: str, seed: int, data_folder: str | Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the samples and the problems of a listed study.

    The data folder must hold `recorded/samples.jsonl.gz`. The same arguments give the same tables.
    """
    study = STUDIES[name]
    if size not in study.sizes:
        raise ValueError(f"The study {name} has no size {size!r}. Its sizes are {', '.join(study.sizes)}.")
    return simulate(study, SIZES[size], seed, data_folder)
