"""Table A2's recipe with a profile's changes, and the models that it applies to."""

import dataclasses
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from repro.errors import ReproError
from repro.finetune.job import Training
from repro.protocol.models import known_models, model_variants, variants_of
from repro.protocol.profile import Profile
from repro.protocol.settings import checked, read_settings
from repro.protocol.tuning import PAPER_BASES, explainer_name
from repro.protocol.variant import OPEN_ENGINES, PAPER_MODELS, Variant
from repro.resources import ROOT

MOST_EXPLANATION_TOKENS = 2048
"""Far more than two lines need, since a reasoning model's cap covers its thinking."""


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
        if variant.engine in OPEN_ENGINES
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
    if variant.engine in OPEN_ENGINES:
        raise ReproError(
            f"The explainer '{name}' is no API model. Under [finetune], name openai:NAME, gemini:NAME, "
            "a model that has an --endpoint, or none."
        )
    return dataclasses.replace(variant, temperature=None, top_p=None, top_k=None)


def _lowered(settings: dict[str, Any]) -> dict[str, Any]:
    return {name.lower(): value for name, value in settings.items()}
