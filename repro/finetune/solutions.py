"""The problems that Appendix C trains on, each with its solutions: the data set's, or the user's own."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from repro.files import cells
from repro.files.shape import GIB, Shape
from repro.files.table import read_rows
from repro.finetune.recipe import Recipe
from repro.problems.problem import Dataset, Problem
from repro.problems.rows import prose
from repro.protocol.study import Study
from repro.protocol.tuning import tuning_subset

SHAPE = Shape(
    "a file of solutions", ("problem_id", "solution"), ("dataset",), max_rows=100_000, max_bytes=GIB
)

type Place = tuple[str, str]


def training_problems(study: Study, recipe: Recipe) -> tuple[list[Problem], set[Place]]:
    """The problems, which are also the ones rated, and which of them have the user's solutions."""
    subset = tuning_subset((problem.dataset, problem.id) for problem in study.problems)
    own = read_solutions(recipe.solutions, study.datasets) if recipe.solutions else {}
    problems = [
        dataclasses.replace(problem, solutions=own.get(place, problem.solutions))
        for problem in study.problems
        if (place := (problem.dataset, problem.id)) in subset
    ]
    # Sorted, so that the same examples are the same job however the run interleaves its data sets.
    return sorted(problems, key=lambda problem: (problem.dataset, problem.id)), subset & own.keys()


def read_solutions(path: Path, datasets: Sequence[Dataset]) -> dict[Place, tuple[str, ...]]:
    places = defaultdict(list)
    for dataset in datasets:
        for problem in dataset.problems:
            places[problem.id.casefold()].append((dataset.key, problem.id))
    solutions = defaultdict(list)
    for row in read_rows(path, SHAPE):
        id_ = row.need("problem_id", cells.name)
        key = row.get("dataset", cells.one_of([dataset.key for dataset in datasets]))
        found = [place for place in places[id_.casefold()] if key in (None, place[0])]
        if not found:
            example = datasets[0].problems[0].id
            raise row.refusal(
                f"there is no problem '{id_}'. Use an id such as '{example}', or remove the row"
            )
        if len(found) > 1:
            raise row.refusal(f"several data sets have a problem '{id_}'. Say which in a column 'dataset'")
        solutions[found[0]].append(row.need("solution", prose))
    return {place: tuple(texts) for place, texts in solutions.items()}
