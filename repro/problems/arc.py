"""ARC-Challenge, with Easy2Hard-Bench's ratings."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from repro.files import cells
from repro.files.table import Row, read_rows
from repro.problems.problem import DATASETS, Problem
from repro.problems.rows import distinct, options, problem_shape, prose, right_labels, with_options
from repro.problems.selection import deciles, round_robin

KEY = "e2h-arc"
SHAPE = problem_shape("an E2H-ARC file", ["id", "question", "choices", "answer_key", "rating"])


def load(files: Mapping[str, Path]) -> list[Problem]:
    pool = distinct((row, _problem(row)) for row in read_rows(files["e2h_arc"], SHAPE))
    return list(islice(round_robin(deciles(pool)), DATASETS[KEY]))


def _problem(row: Row) -> Problem:
    choices = row.need("choices", options)
    return Problem(
        dataset=KEY,
        id=row.need("id", cells.name),
        kind="choice",
        question=with_options(row.need("question", prose), choices),
        answers=right_labels(row, "answer_key", choices),
        choices=choices,
        rating=row.need("rating", cells.real),
    )
