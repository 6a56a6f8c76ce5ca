"""Targets, a profile and problems make a study: every sample that is to be drawn."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from repro.core.errors import ReproError
from repro.core.records import Dataset, Problem
from repro.protocol.models import PAPER_MODELS, variants_of
from repro.protocol.profile import Profile
from repro.protocol.prompts import Wording
from repro.protocol.targets import Ask, Target
from repro.protocol.tuning import is_tuned, tuning_subset
from repro.protocol.variant import Variant

type Work = dict[Variant, dict[str, frozenset[Ask]]]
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

    @cached_property
    def wording(self) -> Wording:
        return self.profile.wording()

    def trials(self, ask: Ask) -> int:
        return self.profile.trials if ask.probe == "solve" else self.profile.ratings

    def asks(self, variant: Variant, problem: Problem) -> list[Ask]:
        if is_tuned(variant.model) and (problem.dataset, problem.id) not in self._tuning_subset:
            return []
        return sorted(self.work[variant].get(problem.dataset, ()))

    def samples(self, variant: Variant) -> dict[tuple[str, Ask], int]:
        """How many samples a literal run draws, by data set and ask."""
        asked = Counter(
            (problem.dataset, ask) for problem in self.problems for ask in self.asks(variant, problem)
        )
        return {(dataset, ask): count * self.trials(ask) for (dataset, ask), count in asked.items()}

    @cached_property
    def _tuning_subset(self) -> set[tuple[str, str]]:
        return tuning_subset((problem.dataset, problem.id) for problem in self.problems)


def design_study(targets: Sequence[Target], profile: Profile, datasets: Sequence[Dataset]) -> Study:
    plain = [target for target in targets if not target.finetuned]
    work = work_for(variants_of(profile), plain, [dataset.key for dataset in datasets])
    if not work and len(plain) == len(targets):
        wanted = sorted({key for target in plain for key in target.datasets or ()})
        lacking = f"problems from {' or '.join(wanted)}" if wanted else "other efforts"
        raise ReproError(f"These targets need {lacking}, which this study lacks. Choose other targets.")
    return Study(profile, tuple(targets), tuple(datasets), _interleave(datasets, profile), work)


def work_for(variants: Iterable[Variant], targets: Sequence[Target], datasets: Sequence[str]) -> Work:
    """A model that no target uses is left out; one that is used keeps all its efforts, even idle ones."""
    variants = list(variants)
    roles = {variant.stands_for or variant.model for variant in variants}
    # A figure of one model that the profile lacks is drawn for the models that it has.
    targets = [t if roles & set(t.models or ()) else t.model_copy(update={"models": None}) for t in targets]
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
