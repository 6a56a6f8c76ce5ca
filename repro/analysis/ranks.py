"""Spearman's rho, with average ranks for ties, for every draw at once. A constant column gives NaN."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from repro.analysis.arrays import Floats, ratio
from repro.analysis.resampling import COLUMNS, Resampling
from repro.protocol.targets import LEVELS

_CELLS_AT_ONCE = 1000


def rho_of_columns(levels: NDArray[Any], y: Floats) -> Floats:
    """Between `levels` [item] and each column of `y` [item, draw], over the items where that is not NaN."""
    present = ~np.isnan(y)
    # Means that are equal on paper can differ in the last bit, and would then not tie.
    ranks = pd.DataFrame(y.round(10)).rank().to_numpy()
    b = np.where(present, ranks - (present.sum(axis=0) + 1) / 2, 0)
    at_level = (np.array(LEVELS)[:, None] == levels).astype(float)
    a, a_squares = _midranks(at_level @ present)
    return ratio((a * (at_level @ b)).sum(axis=0), np.sqrt(a_squares * (b * b).sum(axis=0)))


def rho_over_problems(resampling: Resampling, levels: NDArray[Any], other: Floats) -> Floats:
    """Draws for each row of `levels` (0 for none) against the same row of `other` (NaN for none).

    Levels take five values, so a table of counts holds all that ranks need, and no resample is ever sorted.
    """
    present = (levels > 0) & ~np.isnan(other)
    distinct = np.unique(other[present])
    size = len(LEVELS) * len(distinct)
    rho = np.full((len(levels), COLUMNS), np.nan)
    if not size:
        return rho
    slots = (levels.astype(int) - 1) * len(distinct) + np.searchsorted(distinct, other)
    step = max(1, _CELLS_AT_ONCE // size)
    for start in range(0, len(levels), step):
        rows = slice(start, start + step)
        count = len(slots[rows])
        groups = np.where(present[rows], slots[rows] + size * np.arange(count)[:, None], -1)
        tables = resampling.sums(groups, count * size).reshape(count, len(LEVELS), len(distinct), COLUMNS)
        rho[rows] = _rho_of_tables(tables)
    return rho


def _rho_of_tables(tables: Floats) -> Floats:
    (a, a_squares), (b, b_squares) = _midranks(tables.sum(axis=2)), _midranks(tables.sum(axis=1))
    return ratio(np.einsum("vijr,vir,vjr->vr", tables, a, b), np.sqrt(a_squares * b_squares))


def _midranks(counts: Floats) -> tuple[Floats, Floats]:
    """Each value's centred rank, and the sum of their squares over all problems."""
    ranks = counts.cumsum(axis=-2) - (counts + counts.sum(axis=-2, keepdims=True)) / 2
    return ranks, (counts * ranks**2).sum(axis=-2)
