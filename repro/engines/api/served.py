"""Keeps one model from passing as another: announced shutdowns, and the name that each reply reports."""

import re
import tomllib
from datetime import date
from functools import cache
from pathlib import Path
from typing import NamedTuple

from repro.engines.base import Journal
from repro.errors import ReproError
from repro.protocol.variant import PAPER_MODELS, Variant

TOPIC = "served"


class Shutdown(NamedTuple):
    on: date
    successor: str


@cache
def _shutdowns() -> dict[str, Shutdown]:
    table = tomllib.loads(Path(__file__).with_name("shutdowns.toml").read_text(encoding="utf-8"))
    return {name: Shutdown(**fields) for name, fields in table.items()}


def shutdown_of(variant: Variant) -> Shutdown | None:
    return next((found for name, found in _shutdowns().items() if _snapshot_of(name, variant.source)), None)


def choices(*variants: Variant) -> str:
    """What a user can do about models that can't be had."""
    names = {variant.stands_for or variant.model: shutdown_of(variant) for variant in variants}
    endpoints = " ".join(f"--endpoint {name}=URL" for name in names)
    substitutes = " ".join(
        f"--substitute {name}={found.successor if found else 'OTHER'}" for name, found in names.items()
    )
    lines = [
        f"another endpoint that still serves the model: {endpoints}",
        f"a substitute, marked as one in every output: {substitutes}",
    ]
    if not names.keys().isdisjoint(PAPER_MODELS):
        lines.append("the paper's open models alone: --profile open")
    return "The choices are:" + "".join(f"\n  - {line}" for line in lines)


class ServedModel:
    """Checks that every reply comes from the model asked for, and from the same one throughout a run."""

    def __init__(self, journal: Journal, route: str) -> None:
        self._journal, self._route = journal, route
        self._first: str | None = journal.get(TOPIC, route)

    def check(self, variant: Variant, served: str) -> None:
        # The model's bare name always passes. Batch results on Azure give it, as the deployment's name.
        if variant.revision:
            expected, right = variant.revision, served in (variant.revision, variant.source)
        elif self._first is not None:
            expected, right = (
                f"{self._first}, as earlier in this run",
                served in (self._first, variant.source),
            )
        else:
            # Other endpoints call their models what they like.
            expected, right = variant.source, variant.engine == "chat" or _snapshot_of(variant.source, served)
            if right:
                self._first = served
                self._journal.put(TOPIC, self._route, served)
        if not right:
            raise ReproError(
                f"A request for {variant.source} was answered by {served or 'a model that gave no name'}, not by "
                f"{expected}. The reply was not kept. {choices(variant)}"
            )


def _snapshot_of(name: str, served: str) -> bool:
    return bool(re.fullmatch(re.escape(name) + r"(-\d{3}[\d-]*)?", served))
