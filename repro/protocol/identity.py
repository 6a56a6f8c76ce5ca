"""What makes a sample the sample it is. Stored runs depend on these hashes, so they never change."""

import dataclasses
import hashlib
import json
from typing import Any

from repro.problems.problem import Message, Problem
from repro.protocol.prompts import labels_for, wording
from repro.protocol.targets import Ask
from repro.protocol.variant import OPEN_ENGINES, Variant


def variant_fingerprint(variant: Variant, seed: int) -> str:
    """Unset fields are left out, so that a new optional setting leaves old samples valid."""
    fields = dataclasses.asdict(variant) | {"seed": seed, "stands_for": None}
    if variant.adapter:
        fields["adapter"] = variant.adapter.digest
    if variant.budget and variant.engine in OPEN_ENGINES:
        fields["cut"] = wording().cut
    return _digest({name: value for name, value in fields.items() if value is not None})


def prompt_fingerprint(problem: Problem, ask: Ask, messages: tuple[Message, ...], solves: int) -> str:
    """`solves` decides which answer an after-solving rating is shown."""
    shown = solves if ask.probe == "difficulty_after" else None
    return _digest([problem.dataset, problem.id, ask, messages, labels_for(ask), shown])


def sample_key(variant: str, prompt: str, trial: int) -> str:
    return hashlib.sha256(f"{variant}/{prompt}/{trial}".encode()).hexdigest()[:32]


def seed_of(key: str) -> int:
    return int(key[:8], 16) >> 1


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
