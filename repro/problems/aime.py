"""AIME 2024 and 2025."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from repro.core.datasets import PaperDataset
from repro.core.records import Problem
from repro.core.tables import cells
from repro.core.tables.reading import Row, read_rows
from repro.problems.rows import distinct, problem_shape, prose, round_robin, shuffled

SHAPE = problem_shape("an AIME file", ["id", "problem", "answer"], ["solution"])


def load(dataset: PaperDataset, files: Mapping[str, Path]) -> list[Problem]:
    """All problems, the years taking turns."""
    years = [
        distinct(
            (row, _problem(dataset.key, row, stem.removeprefix("aime_"))) for row in read_rows(path, SHAPE)
        )
        for stem, path in files.items()
    ]
    return list(round_robin(map(shuffled, years)))


def _integer(cell: Any) -> int:
    """Copies of the set differ in whether an angle keeps its degree sign."""
    return cells.whole(0, 999)(cells.text(cell).removesuffix("^\\circ"))


def _problem(key: str, row: Row, year: str) -> Problem:
    answer = str(row.need("answer", _integer))
    solution = (row.get("solution", prose) or "").strip()
    return Problem(
        dataset=key,
        id=f"{year}-{row.need('id', cells.name)}",
        kind="math",
        question=row.need("problem", prose),
        answers=(answer,),
        # A bare number in this column repeats the answer and is no worked solution.
        solutions=(solution,) if solution and not solution.isdigit() else (),
    )
