"""ARC-Challenge, with Easy2Hard-Bench's ratings."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from repro.core.datasets import PaperDataset
from repro.core.records import Problem
from repro.core.tables import cells
from repro.core.tables.reading import Row, read_rows
from repro.problems.rows import (
    deciles,
    distinct,
    options,
    problem_shape,
    prose,
    right_labels,
    round_robin,
    with_options,
)

SHAPE = problem_shape("an E2H-ARC file", ["id", "question", "choices", "answer_key", "rating"])


def load(dataset: PaperDataset, files: Mapping[str, Path]) -> list[Problem]:
    (path,) = files.values()
    pool = distinct((row, _problem(dataset.key, row)) for row in read_rows(path, SHAPE))
    return list(islice(round_robin(deciles(pool)), dataset.size))


def _problem(key: str, row: Row) -> Problem:
    choices = row.need("choices", options)
    return Problem(
        dataset=key,
        id=row.need("id", cells.name),
        kind="choice",
        question=with_options(row.need("question", prose), choices),
        answers=right_labels(row, "answer_key", choices),
        choices=choices,
        rating=row.need("rating", cells.real),
    )
