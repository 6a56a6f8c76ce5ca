"""From a model's name in a profile to its variants, one for each effort."""

import os
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from repro.errors import ReproError
from repro.protocol.profile import PAPER_BUDGETS, PAPER_MAX_TOKENS, Profile
from repro.protocol.settings import read_settings
from repro.protocol.tuning import ALTERED, explainer_name
from repro.protocol.variant import EFFORTS, PAPER_MODELS, Variant
from repro.resources import ROOT

THINKING_SAMPLING = (0.6, 0.95, 20)
PLAIN_SAMPLING = (0.7, 0.8, 20)
"""Temperature, top-p and top-k, from the paper's Appendix A."""


class Model(BaseModel):
    """A file in `paper_targets/models/`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    key: str
    name: str
    provider: Literal["open", "openai", "gemini", "chat"] = "open"
    source: str
    source_without_thinking: str | None = None
    """Other weights for effort `none`, where the model can't stop thinking."""
    revision: str | None = None
    reasoning_efforts: dict[str, str] | None = None
    """For a model that takes named efforts and no sampling settings: its name for each of ours."""


@cache
def known_models() -> dict[str, Model]:
    files = sorted((ROOT / "paper_targets" / "models").glob("*.toml"))
    return {file.stem: read_settings(file, Model, key=file.stem) for file in files}


def effort_names(budgets: tuple[int, ...]) -> dict[str, int]:
    """0 is `none`; the others, ascending, are `low`, `medium`, `high` and then `budget-N`."""
    names = iter(("low", "medium", "high"))
    return {next(names, f"budget-{budget}") if budget else "none": budget for budget in budgets}


def variants_of(profile: Profile) -> list[Variant]:
    models = [name.lower() for name in profile.models]
    if not models:
        raise ReproError(f"The profile '{profile.name}' names no model. Give one with --model.")
    for setting, given in (("substitute", profile.substitutes), ("endpoint", profile.endpoints)):
        if stray := {name.lower() for name in given} - {*models, explainer_name(profile.finetune).lower()}:
            raise ReproError(
                f"The {setting} for '{min(stray)}' matches none of the models: {', '.join(models)}."
            )
    return list(
        dict.fromkeys(variant for name in profile.models for variant in model_variants(name, profile))
    )


def model_variants(name: str, profile: Profile) -> list[Variant]:
    endpoint = _for_model(profile.endpoints, name)
    model = _find(name, endpoint)
    stands_for = None
    if substitute := _for_model(profile.substitutes, name):
        unlisted = substitute.lower() not in known_models() and ":" not in substitute
        prefix = f"{model.provider}:" if unlisted and model.provider in ("openai", "gemini") else ""
        stands_for, model = model.key, _find(prefix + substitute, endpoint)
    if model.provider == "open" and (endpoint or profile.rehearsal):
        remedy = (
            "A rehearsal runs API models only." if profile.rehearsal else "Name a vLLM server with --server."
        )
        raise ReproError(f"{model.key} has open weights, which the kit runs token by token. {remedy}")
    if profile.budgets[-1] >= profile.max_tokens:
        raise ReproError(
            f"A budget of {profile.budgets[-1]} leaves no room within max_tokens = {profile.max_tokens}."
        )
    variants = []
    for effort, budget in effort_names(profile.budgets).items():
        if model.reasoning_efforts and effort not in model.reasoning_efforts:
            raise ReproError(
                f"{model.key} has only the efforts {', '.join(model.reasoning_efforts)}. Give fewer budgets."
            )
        sampling = THINKING_SAMPLING if budget else PLAIN_SAMPLING
        temperature, top_p, top_k = (None, None, None) if model.reasoning_efforts else sampling
        variants.append(
            Variant(
                model=_key(model, profile),
                effort=effort,
                engine=(profile.engine or "embedded") if model.provider == "open" else model.provider,
                source=model.source if budget else model.source_without_thinking or model.source,
                budget=budget,
                max_tokens=profile.max_tokens,
                temperature=temperature,
                top_p=top_p,
                top_k=top_k,
                reasoning_effort=model.reasoning_efforts[effort] if model.reasoning_efforts else None,
                revision=model.revision,
                endpoint=endpoint,
                stands_for=stands_for,
                rehearsal=profile.rehearsal,
            )
        )
    return variants


def _for_model(settings: dict[str, str], name: str) -> str | None:
    return next((value for key, value in settings.items() if key.lower() == name.lower()), None)


def _find(name: str, endpoint: str | None) -> Model:
    if name.lower() in known_models():
        return known_models()[name.lower()]
    provider, _, source = name.partition(":")
    if provider.lower() == "openai" and source:
        efforts = {effort: effort for effort in (*EFFORTS, "high")}
        return Model(key=name, name=name, provider="openai", source=source, reasoning_efforts=efforts)
    if provider.lower() == "gemini" and source:
        return Model(key=name, name=name, provider="gemini", source=source)
    if not endpoint and Path(name).is_dir():  # one folder is one model, however it is spelled
        name = os.path.normpath(name)
        name = f"./{name}" if name.lower() in known_models() else name
    return Model(key=name, name=name, provider="chat" if endpoint else "open", source=name)


def _key(model: Model, profile: Profile) -> str:
    """Only the paper's model under the paper's settings gets the paper's key, wherever its samples travel."""
    if profile.rehearsal:
        return f"rehearsal-{model.key}"
    as_in_paper = (
        dict(zip(EFFORTS, PAPER_BUDGETS, strict=True)).items() >= effort_names(profile.budgets).items()
    )
    if model.key in PAPER_MODELS and not (as_in_paper and profile.max_tokens == PAPER_MAX_TOKENS):
        return model.key + ALTERED
    return model.key
