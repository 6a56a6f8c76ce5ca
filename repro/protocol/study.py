"""Targets, a profile and problems make a study: every sample that is to be drawn."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from repro.problems.problem import Dataset, Problem
from repro.protocol.models import variants_of
from repro.protocol.profile import Profile
from repro.protocol.targets import Ask, Target
from repro.protocol.variant import PAPER_MODELS, Variant

Work = dict[Variant, dict[str, frozenset[Ask]]]
"""For each variant, what it is asked about the problems of each data set."""


@dataclass(frozen=True)
class Study:
    profile: Profile
    targets: tuple[Target, ...]
    datasets: tuple[Dataset, ...]
    """Whole, as they were loaded."""
    problems: tuple[Problem, ...]
    """The profile's part of them, interleaved so that every prefix is a balanced, stratified part."""
    work: Work
    """Fine-tuned variants join it once they are trained."""

    def trials(self, ask: Ask) -> int:
        return self.profile.trials if ask.probe == "solve" else self.profile.ratings

    def samples(self, variant: Variant) -> dict[tuple[str, Ask], int]:
        """How many samples a literal run draws, by data set and ask."""
        sizes = Counter(problem.dataset for problem in self.problems)
        return {
            (dataset, ask): sizes[dataset] * self.trials(ask)
            for dataset, asks in self.work[variant].items()
            for ask in sorted(asks)
        }


def design_study(targets: Sequence[Target], profile: Profile, datasets: Sequence[Dataset]) -> Study:
    plain = [target for target in targets if not target.finetuned]
    work = work_for(variants_of(profile), plain, [dataset.key for dataset in datasets])
    return Study(profile, tuple(targets), tuple(datasets), _interleave(datasets, profile), work)


def work_for(variants: Iterable[Variant], targets: Sequence[Target], datasets: Sequence[str]) -> Work:
    """A model that no target uses is left out; one that is used keeps all its efforts, even idle ones."""
    work = {
        variant: {
            dataset: frozenset(ask for t in targets if _uses(t, variant, dataset) for ask in t.asks)
            for dataset in datasets
        }
        for variant in variants
    }
    used = {variant.model for variant, asks in work.items() if any(asks.values())}
    return {variant: asks for variant, asks in work.items() if variant.model in used}


def _uses(target: Target, variant: Variant, dataset: str) -> bool:
    role = variant.stands_for or variant.model
    return (
        (target.datasets is None or dataset in target.datasets)
        and (target.efforts is None or variant.effort in target.efforts)
        and (target.models is None or role in target.models or role not in PAPER_MODELS)
    )


def _interleave(datasets: Sequence[Dataset], profile: Profile) -> tuple[Problem, ...]:
    placed = []
    for dataset in datasets:
        taken = dataset.problems[: math.ceil(len(dataset.problems) * profile.share)][: profile.per_dataset]
        placed += [(index / len(taken), problem) for index, problem in enumerate(taken)]
    return tuple(problem for _, problem in sorted(placed, key=lambda pair: pair[0]))
