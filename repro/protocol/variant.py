"""One model at one effort, and the hashes that identify its samples.

Stored runs depend on those hashes, so they never change.
"""

import dataclasses
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from repro.core.records import Message, Problem
from repro.protocol.prompts import wording
from repro.protocol.providers import PROVIDERS, Provider
from repro.protocol.targets import Ask

OPEN_ENGINES = ("embedded", "vllm")
EFFORTS = ("none", "low", "medium")


@dataclass(frozen=True)
class Adapter:
    path: str
    digest: str
    """Hash of the adapter's files. It, and not the path, is part of a sample's identity."""


@dataclass(frozen=True)
class Variant:
    model: str
    """The key under which samples are stored and reported."""
    effort: str
    engine: str
    """One of `OPEN_ENGINES`, a provider's key, or `chat` for any endpoint that speaks Chat Completions."""
    source: str
    """A Hugging Face repository, a local folder, or an API's name for the model."""
    budget: int
    """Most thinking tokens; 0 turns thinking off."""
    max_tokens: int
    """Cap on thinking and answer together."""
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    reasoning_effort: str | None = None
    """The provider's own effort name, for APIs that take one in place of a budget."""
    revision: str | None = None
    """The commit of open weights, or the snapshot that an API must report having served."""
    endpoint: str | None = None
    """An API's base URL, where it is not the provider's own."""
    adapter: Adapter | None = None
    stands_for: str | None = None
    """The paper's model that this one substitutes for."""
    rehearsal: bool = False
    """Replies come from the loopback stand-in for an API, and never count as a reproduction."""
    config_overrides: str | None = None
    """JSON: changes to the model's `config.json`."""
    markers: str | None = None
    """The name of the model's thinking markers, where they are not `<think>` and `</think>`."""

    @property
    def open_weights(self) -> bool:
        return self.engine in OPEN_ENGINES

    @property
    def provider(self) -> Provider | None:
        return PROVIDERS.get(self.engine)


def hub_revision(variant: Variant) -> str | None:
    """What to pass as `revision` when loading. A folder has none."""
    return None if Path(variant.source).is_dir() else variant.revision


def variant_fingerprint(variant: Variant, seed: int) -> str:
    """Unset fields are left out, so that a new optional setting leaves old samples valid."""
    fields = dataclasses.asdict(variant) | {"seed": seed, "stands_for": None}
    if variant.adapter:
        fields["adapter"] = variant.adapter.digest
    if variant.budget and variant.open_weights:
        fields["cut"] = wording().cut
    return _digest({name: value for name, value in fields.items() if value is not None})


def prompt_fingerprint(
    problem: Problem,
    ask: Ask,
    messages: tuple[Message, ...],
    solves: int,
    labels: tuple[str, ...] | None = None,
) -> str:
    """`solves` decides which answer an after-solving rating is shown."""
    shown = solves if ask.probe == "difficulty_after" else None
    return _digest([problem.dataset, problem.id, ask, messages, labels, shown])


def sample_key(variant: str, prompt: str, trial: int) -> str:
    return hashlib.sha256(f"{variant}/{prompt}/{trial}".encode()).hexdigest()[:32]


def seed_of(key: str) -> int:
    return int(key[:8], 16) >> 1


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
