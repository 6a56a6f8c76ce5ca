"""The paper's data sets, one file each in `paper_targets/datasets/`."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from repro.core.errors import ReproError
from repro.core.resources import ROOT


@dataclass(frozen=True)
class TrainingPart:
    """What Appendix C takes from a data set."""

    typical_examples: float
    """Examples a problem. This and `typical_tokens` size a plan before the problems are downloaded."""
    typical_tokens: int
    """Tokens an example, by SmolLM2's tokenizer."""
    most: int | None = None
    """Only this many problems, from the start."""
    id_suffix: str = ""
    """Only the problems whose ids end in this."""
    explained: bool = False
    """It has no worked solutions, so an API model explains its gold answers."""
    all_solved: bool = False
    """The paper had a solution for every problem, and the public files don't."""
    note: str = ""
    """How the paper's training data differed, for the report."""


@dataclass(frozen=True)
class PaperDataset:
    key: str
    name: str
    order: int
    """Its place in a run and in tables."""
    size: int
    """How many problems the paper takes from it."""
    loader: str
    """The module of `repro.problems` that reads its files."""
    files: Sequence[dict[str, Any]]
    """Each file's pinned download, in the fields of `HubSource` or `GitHubSource` in `problems/fetch.py`."""
    solution_length: float = 1.0
    """As a share of a solution on Codeforces, for the plan. It is assumed, not measured."""
    upper_case_ids: bool = False
    id_suffixes: Sequence[str] = ("",)
    """The kinds of question that it has in equal numbers, as the ends of their ids."""
    checkers: bool = False
    """The judge has checkers for those of its problems that have several right outputs."""
    finetuning: TrainingPart | None = None


def _read(file: Path) -> PaperDataset:
    """Without pydantic, whose import would slow down every command."""
    try:
        fields = tomllib.loads(file.read_text(encoding="utf-8"))
        part = fields.pop("finetuning", None)
        return PaperDataset(file.stem, **fields, finetuning=part and TrainingPart(**part))
    except (TypeError, ValueError) as error:
        raise ReproError(f"{file} does not describe a data set: {error}") from error


_FOUND = map(_read, (ROOT / "paper_targets" / "datasets").glob("*.toml"))
DATASETS = {dataset.key: dataset for dataset in sorted(_FOUND, key=lambda dataset: dataset.order)}
TRAINING_PARTS = {key: dataset.finetuning for key, dataset in DATASETS.items() if dataset.finetuning}
PAPER_SIZES = {key: dataset.size for key, dataset in DATASETS.items()}
