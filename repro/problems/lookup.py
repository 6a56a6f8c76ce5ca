"""Finds a problem by its data set and id, loading each data set only when it is first asked for."""

from pathlib import Path
from typing import Literal

from repro.problems.fetch import missing
from repro.problems.load import load_datasets
from repro.problems.problem import DATASETS, Problem


class Lookup:
    def __init__(self, folder: Path | None) -> None:
        """Without a folder, the paper's problems are those that `repro data fetch` has downloaded."""
        self._folder = folder
        self._loaded: dict[tuple[str, bool], dict[str, Problem]] = {}

    def find(self, dataset: str, problem_id: str) -> Problem:
        """Letter case doesn't matter. Raises LookupError with the cause and the remedy."""
        key, wanted = dataset.lower(), problem_id.casefold()
        if key not in DATASETS:
            raise LookupError(f"there is no data set '{dataset}'. Choose from: {', '.join(DATASETS)}")
        mini = wanted.startswith("mini-")
        if (key, mini) not in self._loaded:
            (loaded,) = load_datasets(self._source(key, mini), [key])
            self._loaded[key, mini] = {problem.id.casefold(): problem for problem in loaded.problems}
        problems = self._loaded[key, mini]
        if wanted not in problems:
            example = "".join(f", such as {problem.id}" for problem in list(problems.values())[:1])
            raise LookupError(f"{key} has no problem '{problem_id}'. Use one of its {len(problems)}{example}")
        return problems[wanted]

    def _source(self, key: str, mini: bool) -> Path | Literal["mini", "upstream"]:
        if mini:
            return "mini"
        if self._folder:
            return self._folder
        if missing([key]):
            raise LookupError(f"it needs the problems of {key}. Pass --data DIR, or run `repro data fetch`")
        return "upstream"
