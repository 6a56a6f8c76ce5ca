"""What a study fine-tunes, worked out without a model, a key or the network."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from repro.finetune.corpus import Example, unexplained
from repro.finetune.job import ALL_LINEAR, Training
from repro.finetune.recipe import Recipe, bases_of, explainer_of, paper_recipe, recipe_for
from repro.finetune.solutions import Place, training_problems
from repro.problems.problem import Problem
from repro.protocol.study import Study, Work, work_for
from repro.protocol.tuning import ALTERED, PAPER_BASES, PAPER_EXPLAINER, PAPER_PROBLEMS, tuned_key
from repro.protocol.variant import Adapter, Variant

FOLDER = "finetune"


@dataclass(frozen=True)
class Plan:
    study: Study
    recipe: Recipe
    bases: list[Variant]
    explainer: Variant | None
    problems: list[Problem]
    supplied: set[Place]
    """The problems whose solutions come from the user's file."""

    @property
    def differences(self) -> list[str]:
        """What keeps a run of the paper's models from being compared with C.1's numbers."""
        ours, theirs = self.recipe.training.model_dump(), paper_recipe().training.model_dump()
        found = [f"{name} is {ours[name]}" for name in ours if ours[name] != theirs[name]]
        origins = {dataset.origin for dataset in self.study.datasets}
        if origins & {"mini", "user"}:
            found.append("the problems are not the paper's")
        elif len(self.problems) != PAPER_PROBLEMS:
            found.append(f"it takes {len(self.problems)} of the {PAPER_PROBLEMS} problems")
        if not self.explainer and unexplained(self.problems):
            found.append("CoordinationQA's answers have no explanations")
        elif self.explainer and self.explainer.model != PAPER_EXPLAINER and unexplained(self.problems):
            found.append(f"{self.explainer.model} substitutes for {PAPER_EXPLAINER} in writing explanations")
        return found

    def key(self, base: Variant) -> str:
        """As elsewhere, only the paper's model under the paper's settings gets the paper's key."""
        altered = base.model in PAPER_BASES and self.differences
        return base.model + ALTERED if altered else base.model

    def training(self, base: Variant) -> Training:
        """Table A2's layers are all the linear ones of its models. Other architectures name theirs otherwise."""
        training = self.recipe.training
        if base.model in PAPER_BASES or training.modules != paper_recipe().training.modules:
            return training
        return training.model_copy(update={"modules": (ALL_LINEAR,)})

    def folder(self, run: Path, base: Variant, examples: Sequence[Example]) -> Path:
        """Named for all that shapes the adapters, so that no change finds old ones. `base` is pinned."""
        shape = [
            base.model,
            base.revision,
            self.training(base).model_dump(exclude_none=True),
            self.study.profile.seed,
            [(example.messages, example.reply) for example in examples],
        ]
        digest = hashlib.sha256(json.dumps(shape, sort_keys=True).encode()).hexdigest()[:16]
        name = re.sub(r"[^a-z0-9.]+", "-", Path(base.model).name.lower())
        return run / FOLDER / f"{name[:60]}-{digest}"

    def work(self, base: Variant, adapters: Sequence[Adapter | None]) -> Work:
        """The ratings to draw from the base and from the adapter of each epoch."""
        variants = [
            dataclasses.replace(base, model=tuned_key(self.key(base), epoch), adapter=adapter)
            for epoch, adapter in enumerate([None, *adapters])
        ]
        targets = [target for target in self.study.targets if target.finetuned]
        return work_for(variants, targets, sorted({problem.dataset for problem in self.problems}))


def plan_tuning(study: Study) -> Plan:
    recipe = recipe_for(study.profile)
    return Plan(
        study, recipe, bases_of(study.profile), explainer_of(study.profile), *training_problems(study, recipe)
    )
