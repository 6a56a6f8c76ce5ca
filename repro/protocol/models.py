"""The models that the kit knows, one file each in `paper_targets/models/`, and their variants under a profile."""

import json
import os
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, field_validator

from repro.core.datasets import DATASETS
from repro.core.errors import ReproError
from repro.core.resources import ROOT
from repro.core.settings import read_settings
from repro.protocol.profile import PAPER_BUDGETS, PAPER_MAX_TOKENS, Profile
from repro.protocol.providers import PROVIDERS
from repro.protocol.tuning import ALTERED, explainer_name
from repro.protocol.variant import EFFORTS, Variant

BYTES_PER_NUMBER = 2

THINKING_SAMPLING = (0.6, 0.95, 20)
PLAIN_SAMPLING = (0.7, 0.8, 20)
"""Temperature, top-p and top-k, from the paper's Appendix A."""


class Shutdown(NamedTuple):
    """What a provider has announced for its own service."""

    on: date
    successor: str
    """The key of another model."""


@dataclass(frozen=True)
class Weights:
    size: int
    """Bytes, once loaded as 16-bit numbers."""
    layers: int
    """Those that keep keys and values."""
    heads: int
    kv_heads: int
    head_size: int
    context: int
    """Most tokens that the model is made for."""
    gated: bool = False
    """The hub is known to ask for a token."""

    @property
    def cache_bytes_per_token(self) -> int:
        return 2 * self.layers * self.kv_heads * self.head_size * BYTES_PER_NUMBER


class Model(BaseModel):
    """A file in `paper_targets/models/`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    key: str
    name: str
    provider: str = "open"
    """A key of `PROVIDERS`, `open` for open weights, or `chat` for an endpoint that speaks Chat Completions."""
    source: str
    source_without_thinking: str | None = None
    """Other weights for effort `none`, where the model can't stop thinking."""
    revision: str | None = None
    """The commit of `source`, or for an API model the snapshot that every reply must name."""
    config_overrides: dict[str, Any] | None = None
    """Top-level keys that replace those of the config.json of `source`. By default the kit derives what it needs."""
    markers: str | None = None
    """A name from `repro/core/markers.toml`, where the chat template doesn't show which the model uses."""
    reasoning_efforts: dict[str, str] | None = None
    """For a model that takes named efforts and no sampling settings: its name for each of ours."""
    paper_order: int | None = None
    """Its place among the paper's six models."""
    finetuning_order: int | None = None
    """Its place among the three that Appendix C trains."""
    lengths_like: str | None = None
    """The model whose recorded solutions a plan takes in place of its own."""
    shutdown: Shutdown | None = None
    weights: Weights | None = None
    """The shape of `source`, so that fit and disk are known before any download."""

    @field_validator("provider")
    @classmethod
    def _known(cls, provider: str) -> str:
        if provider not in (known := ("open", *PROVIDERS, "chat")):
            raise ValueError(f"choose from {', '.join(known)}")
        return provider


@cache
def known_models() -> dict[str, Model]:
    files = sorted((ROOT / "paper_targets" / "models").glob("*.toml"))
    return {file.stem: read_settings(file, Model, key=file.stem) for file in files}


@cache
def known_weights() -> dict[str, Weights]:
    """By source. Any other model's shape is read from its own files."""
    return {model.source: model.weights for model in known_models().values() if model.weights}


def _in_order(field: str) -> tuple[str, ...]:
    places = {key: place for key, model in known_models().items() if (place := getattr(model, field))}
    return tuple(sorted(places, key=places.__getitem__))


PAPER_MODELS = _in_order("paper_order")
"""A run uses one of these keys only for the paper's own model under the paper's settings."""
OPEN_MODELS = tuple(key for key in PAPER_MODELS if known_models()[key].provider == "open")
PAPER_BASES = _in_order("finetuning_order")
"""The weights that three of the paper's open models use at effort `none`."""


def effort_names(budgets: tuple[int, ...]) -> dict[str, int]:
    """0 is `none`; the others, ascending, are `low`, `medium`, `high` and then `budget-N`."""
    names = iter(("low", "medium", "high"))
    return {next(names, f"budget-{budget}") if budget else "none": budget for budget in budgets}


def variants_of(profile: Profile) -> list[Variant]:
    models = [name.lower() for name in profile.models]
    if not models:
        raise ReproError(f"The profile '{profile.name}' names no model. Give one with --model.")
    by_model = {
        "substitute": profile.substitutes,
        "endpoint": profile.endpoints,
        "revision": profile.revisions,
    }
    for setting, given in by_model.items():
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
        prefix = f"{model.provider}:" if unlisted and model.provider in PROVIDERS else ""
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
    if (revision := _for_model(profile.revisions, name)) and Path(model.source).is_dir():
        raise ReproError(f"{model.key} is a folder, which has no revisions. Leave --revision out.")
    variants = []
    for effort, budget in effort_names(profile.budgets).items():
        if model.reasoning_efforts and effort not in model.reasoning_efforts:
            raise ReproError(
                f"{model.key} has only the efforts {', '.join(model.reasoning_efforts)}. Give fewer budgets."
            )
        source = model.source if budget else model.source_without_thinking or model.source
        weights = model if source == model.source else _with_source(source)
        overrides = weights.config_overrides
        temperature, top_p, top_k = _sampling(model, profile, budget)
        variants.append(
            Variant(
                model=_key(model, profile, revision),
                effort=effort,
                engine=(profile.engine or "embedded") if model.provider == "open" else model.provider,
                source=source,
                budget=budget,
                max_tokens=profile.max_tokens,
                temperature=temperature,
                top_p=top_p,
                top_k=top_k,
                reasoning_effort=model.reasoning_efforts[effort] if model.reasoning_efforts else None,
                revision=(revision if weights is model else None) or weights.revision,
                config_overrides=json.dumps(overrides, sort_keys=True) if overrides else None,
                markers=weights.markers,
                endpoint=endpoint,
                stands_for=stands_for,
                rehearsal=profile.rehearsal,
            )
        )
    return variants


def _with_source(source: str) -> Model:
    listed = (model for model in known_models().values() if model.source == source)
    return next(listed, Model(key=source, name=source, source=source))


def _sampling(model: Model, profile: Profile, budget: int) -> tuple[float | None, float | None, int | None]:
    paper = THINKING_SAMPLING if budget else PLAIN_SAMPLING
    temperature, top_p, top_k = (None, None, None) if model.reasoning_efforts else paper
    if profile.top_k and model.provider == "openai":
        raise ReproError(
            f"OpenAI's API has no top-k, so {model.key} can't be run with one. Leave --top-k out."
        )
    if profile.top_k is not None:  # a vLLM server that is sent none takes the model's own
        top_k = profile.top_k if model.provider == "open" else profile.top_k or None
    return temperature if profile.temperature is None else profile.temperature, profile.top_p or top_p, top_k


def _for_model(settings: dict[str, str], name: str) -> str | None:
    return next((value for key, value in settings.items() if key.lower() == name.lower()), None)


def _find(name: str, endpoint: str | None) -> Model:
    if name.lower() in known_models():
        return known_models()[name.lower()]
    prefix, _, source = name.partition(":")
    if source and (provider := PROVIDERS.get(prefix.lower())):
        efforts = None if provider.takes_budgets else {effort: effort for effort in (*EFFORTS, "high")}
        return Model(key=name, name=name, provider=provider.key, source=source, reasoning_efforts=efforts)
    if not endpoint and Path(name).is_dir():  # one folder is one model, however it is spelled
        name = os.path.normpath(name)
        name = f"./{name}" if name.lower() in known_models() else name
    return Model(key=name, name=name, provider="chat" if endpoint else "open", source=name)


def _key(model: Model, profile: Profile, revision: str | None) -> str:
    """Only the paper's model under the paper's settings gets the paper's key, wherever its samples travel."""
    if profile.rehearsal:
        return f"rehearsal-{model.key}"
    as_in_paper = (
        dict(zip(EFFORTS, PAPER_BUDGETS, strict=True)).items() >= effort_names(profile.budgets).items()
    )
    own = (
        profile.temperature,
        profile.top_p,
        profile.top_k,
        revision if revision != model.revision else None,
    )
    as_in_paper &= profile.max_tokens == PAPER_MAX_TOKENS and all(setting is None for setting in own)
    if model.key in PAPER_MODELS and not as_in_paper:
        return model.key + ALTERED
    return model.key


def label(key: str) -> str:
    """The name of a model or a data set."""
    found = known_models().get(key) or DATASETS.get(key)
    return found.name if found else key
