"""What a report says about the run itself, apart from its results."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

from repro.analysis.evidence import Evidence
from repro.protocol.tuning import is_tuned
from repro.protocol.variant import PAPER_MODELS
from repro.run.provenance import Setup, read_setup, read_steps
from repro.run.store import Store


@dataclass(frozen=True)
class Facts:
    setup: Setup
    settings: dict[tuple[str, str], dict[str, Any]]
    """The fields of each generated variant, by model and effort. An imported one has none."""
    efforts: dict[str, list[str]]
    """The efforts at which each model has samples. Appendix C's fine-tuned models are left out."""
    problems: dict[str, int]
    """How many problems of each data set have samples."""
    paper_datasets: frozenset[str]
    substitutes: dict[str, str]
    rehearsal: bool
    samples: int
    steps: dict[str, dict[str, Any]]
    """The commands that made the run, by time."""

    @property
    def absent_models(self) -> list[str]:
        """Empty for a run of Appendix C alone, which uses other models."""
        return [model for model in PAPER_MODELS if model not in self.efforts and not self.tuned_only]

    @property
    def tuned_only(self) -> bool:
        return bool(self.samples) and not self.efforts


def gather_facts(store: Store, evidence: Evidence) -> Facts:
    stored = store.query("SELECT model, effort, settings FROM variants WHERE current AND settings NOT NULL")
    efforts: dict[str, list[str]] = {}
    for model, effort in _present(evidence, "model", "effort"):
        if not is_tuned(model):
            efforts.setdefault(model, []).append(effort)
    return Facts(
        setup=read_setup(store) or Setup(),
        settings={(model, effort): json.loads(settings) for model, effort, settings in stored},
        efforts=efforts,
        problems=Counter(dataset for dataset, _ in _present(evidence, "dataset", "problem_id")),
        paper_datasets=evidence.paper_datasets,
        substitutes=evidence.substitutes,
        rehearsal=evidence.rehearsal,
        samples=len(evidence.samples),
        steps=read_steps(store),
    )


def _present(evidence: Evidence, *columns: str) -> list[tuple[str, str]]:
    return list(evidence.samples.groupby(list(columns), observed=True).size().index)
