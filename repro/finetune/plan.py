"""What a study fine-tunes: the recipe, the models and the problems. It needs no model, key or network."""

import dataclasses
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from repro.core.errors import ReproError
from repro.core.records import Dataset, Problem
from repro.core.resources import ROOT
from repro.core.settings import checked, read_settings
from repro.core.tables import cells
from repro.core.tables.reading import read_rows
from repro.core.tables.shape import GIB, Shape
from repro.finetune.corpus import Example, unexplained
from repro.finetune.job import ALL_LINEAR, Training
from repro.problems.rows import prose
from repro.protocol.models import PAPER_BASES, PAPER_MODELS, known_models, model_variants, variants_of
from repro.protocol.profile import Profile
from repro.protocol.study import Study, Work, work_for
from repro.protocol.tuning import (
    ALTERED,
    PAPER_EXPLAINER,
    PAPER_PROBLEMS,
    explainer_name,
    tuned_key,
    tuning_subset,
)
from repro.protocol.variant import Adapter, Variant

MOST_EXPLANATION_TOKENS = 2048
"""Far more than two lines need, since a reasoning model's cap covers its thinking."""

SHAPE = Shape(
    "a file of solutions", ("problem_id", "solution"), ("dataset",), max_rows=100_000, max_bytes=GIB
)

type ProblemKey = tuple[str, str]

FOLDER = "finetune"


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    explainer: str | None = None
    """An API model, named as in a profile, or `none`. Read it through `explainer_of`."""
    tries: int = Field(ge=1, le=100)
    solutions: Path | None = None
    """The user's own solutions, which replace the data sets' for the problems that they cover."""
    training: Training


@cache
def paper_recipe() -> Recipe:
    return read_settings(ROOT / "paper_targets" / "study" / "finetune.toml", Recipe)


def recipe_for(profile: Profile) -> Recipe:
    fields, changes = paper_recipe().model_dump(), _lowered(profile.finetune)
    if isinstance(changes.get("training"), dict):
        changes["training"] = fields["training"] | _lowered(changes["training"])
    return checked(Recipe, fields | changes, f"[finetune] in the profile '{profile.name}'")


def bases_of(profile: Profile) -> list[Variant]:
    """The profile's open weights with thinking off. Qwen3 32B, which the paper skips, only if it is alone."""
    paper = {known_models()[key].source: key for key in PAPER_BASES}
    plain = variants_of(profile.model_copy(update={"budgets": (0,)}))
    bases = {
        variant.source: dataclasses.replace(
            variant, model=paper.get(variant.source, variant.model), stands_for=None
        )
        for variant in plain
        if variant.open_weights
    }
    skipped = {known_models()[key].source for key in PAPER_MODELS} - set(paper)
    return [base for source, base in bases.items() if source not in skipped] or list(bases.values())


def explainer_of(profile: Profile) -> Variant | None:
    """It takes an endpoint or a substitute like any model, and samples at the provider's defaults."""
    name = explainer_name(profile.finetune)
    if name.lower() == "none":
        return None
    plain = profile.model_copy(update={"budgets": (0,), "max_tokens": MOST_EXPLANATION_TOKENS})
    (variant,) = model_variants(name, plain)
    if variant.open_weights:
        raise ReproError(
            f"The explainer '{name}' is no API model. Under [finetune], name openai:NAME, gemini:NAME, "
            "a model that has an --endpoint, or none."
        )
    return dataclasses.replace(variant, temperature=None, top_p=None, top_k=None)


def _lowered(settings: dict[str, Any]) -> dict[str, Any]:
    return {name.lower(): value for name, value in settings.items()}


def training_problems(study: Study, recipe: Recipe) -> tuple[list[Problem], set[ProblemKey]]:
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


def read_solutions(path: Path, datasets: Sequence[Dataset]) -> dict[ProblemKey, tuple[str, ...]]:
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


@dataclass(frozen=True)
class TuningPlan:
    study: Study
    recipe: Recipe
    bases: list[Variant]
    explainer: Variant | None
    problems: list[Problem]
    supplied: set[ProblemKey]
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
            *filter(None, (base.config_overrides, base.markers)),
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


def plan_tuning(study: Study) -> TuningPlan:
    recipe = recipe_for(study.profile)
    return TuningPlan(
        study, recipe, bases_of(study.profile), explainer_of(study.profile), *training_problems(study, recipe)
    )
