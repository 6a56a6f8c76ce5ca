"""The recorded programs that the judge is measured on."""

import gzip
import json
from pathlib import Path
from typing import Any

from repro.core.records import Problem
from repro.problems.load import load_datasets


def codeforces(data: Path) -> dict[str, Problem]:
    (dataset,) = load_datasets(data / "problems", ["e2h-codeforces"])
    return {problem.id: problem for problem in dataset.problems}


def recorded(data: Path, name: str) -> list[dict[str, Any]]:
    with gzip.open(data / "recorded" / f"{name}.jsonl.gz") as lines:
        return [json.loads(line) for line in lines]
