"""Fixes what a run's open models are, so that on any later day it sends the same prompts to the same weights."""

import dataclasses
import json
import re
from pathlib import Path
from typing import Any

from repro.core.console import say
from repro.core.errors import ReproError
from repro.core.hub import chat_template, folder_digest, hub_commit, whole_folder_digests
from repro.core.markers import markers_of
from repro.core.model_config import needed_overrides
from repro.protocol.models import OPEN_MODELS, PAPER_BASES, Model, known_models
from repro.protocol.variant import OPEN_ENGINES, Variant, hub_revision
from repro.store.database import Store

COMMIT = re.compile(r"[0-9a-f]{40}")
CORRECTIONS = {
    "config_overrides": "the right changes to its config.json",
    "markers": "its own thinking markers",
}


def pinned(variant: Variant, store: Store, *, look_up: bool = True) -> Variant:
    """The variant with its revision, and with the config overrides and the markers that its files call for.

    Without `look_up` nothing is downloaded, written or said, and a model that is new to the run may stay as it is.
    """
    if not variant.open_weights:
        return variant
    held = [each for each in _current(store) if each["source"] == variant.source]
    find = _folder_revision if Path(variant.source).is_dir() else _hub_revision
    revision = find(variant, store, {each["revision"] for each in held}, look_up)
    slot = {"model": variant.model, "effort": variant.effort, "revision": revision}
    before = next((each for each in held if slot.items() <= each.items()), None)
    variant = dataclasses.replace(variant, revision=revision)
    try:
        variant = _corrected(variant, look_up)
    except ReproError:
        if before:  # a finished run needs none of the model's files
            recorded: dict[str, Any] = {name: before.get(name) for name in CORRECTIONS}
            return dataclasses.replace(variant, **recorded)
        if look_up:
            raise
    if look_up and before:
        _announce(variant, before)
    return variant


def misserved_models(store: Store) -> list[str]:
    """Those of the paper's models whose samples were drawn without the overrides that they need."""
    needing = {source for source, model in _paper_weights().items() if model.config_overrides}
    wrong = (
        each["model"]
        for each in _current(store)
        if each["engine"] in OPEN_ENGINES and each["source"] in needing and not each.get("config_overrides")
    )
    return list(dict.fromkeys(wrong))


def _current(store: Store) -> list[dict[str, Any]]:
    rows = store.query("SELECT settings FROM variants WHERE current AND settings NOT NULL")
    return [json.loads(settings) for (settings,) in rows]


def _paper_weights() -> dict[str, Model]:
    return {known_models()[key].source: known_models()[key] for key in OPEN_MODELS + PAPER_BASES}


def _hub_revision(variant: Variant, store: Store, held: set[str], look_up: bool) -> str | None:
    """A run keeps the commit that it first saw, wherever a branch or the kit's own pin has moved since."""
    source, asked = variant.source, variant.revision
    ours = source in _paper_weights() and asked == _paper_weights()[source].revision
    if asked and not ours and (COMMIT.fullmatch(asked) or asked in held):
        return asked
    key = source if ours or not asked else f"{source}@{asked}"
    if look_up and store.get("revisions", key) is None:
        store.put("revisions", key, asked if ours and asked else hub_commit(source, asked))
    kept: str | None = store.get("revisions", key)
    return kept or asked


def _folder_revision(variant: Variant, store: Store, held: set[str], look_up: bool) -> str:
    """A hash of the model's files. A run that knows them by a hash of the whole folder keeps that name."""
    folder = Path(variant.source)
    digest = folder_digest(folder)
    key = f"{variant.source}@{digest}"
    kept: str | None = store.get("revisions", key)
    if not kept and held - {digest}:
        unclaimed = held - set(store.items("revisions").values())  # such a hash can miss an edit
        kept = next((whole for whole in whole_folder_digests(folder) if whole in unclaimed), None)
        if kept and look_up:
            store.put("revisions", key, kept)
    return kept or digest


def _corrected(variant: Variant, download: bool) -> Variant:
    """What a model's file says stands. The files of the paper's models say all that they need."""
    if variant.source in _paper_weights():
        return variant
    files = variant.source, hub_revision(variant)
    markers = markers_of(chat_template(*files, download=download), variant.markers)
    return dataclasses.replace(
        variant,
        config_overrides=variant.config_overrides or needed_overrides(*files, download=download),
        markers=variant.markers or markers.identity(variant.budget),
    )


def _announce(variant: Variant, before: dict[str, Any]) -> None:
    for name, correction in CORRECTIONS.items():
        if before.get(name) != getattr(variant, name):
            say(
                f"The run's samples of {variant.model} at effort {variant.effort} were drawn without {correction}. "
                "They stay in the store but no longer count, and are drawn again."
            )
