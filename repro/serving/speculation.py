"""Suffix decoding: whether a server drafts tokens from earlier replies, and how many.

The model checks every draft, so the distribution of its replies is unchanged. Only the speed is at stake.
"""

import hashlib
import json
import os
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from repro.core.errors import ReproError
from repro.core.files import replacing
from repro.core.resources import cache_dir
from repro.serving.gpus import Gpu

DRAFT_TOKENS = 8
CORPUS_TOKENS = 1 << 19
"""Both were tuned by replaying recorded replies. The corpus takes its memory from the cache."""
STEP_TOKENS, WIDE_STEP_TOKENS = 160, 320
WIDE_CAPABILITIES = (9, 10)
"""Hopper's and Blackwell's data-centre cards."""


class Outcome(BaseModel):
    """What became of speculation with one model on one kind of replica."""

    helps: bool
    evidence: str


def step_tokens(capability: float) -> int:
    """About how many tokens a card can check at no cost while it waits for the weights to be read.

    That is its operations a second over its bytes a second: 165 for an RTX 4090, 155 for an A100, 295 for an H100.
    """
    return WIDE_STEP_TOKENS if int(capability) in WIDE_CAPABILITIES else STEP_TOKENS


def draft_tokens(running: int, step: int) -> int:
    """For each request of a step of at most `step` tokens. Each length has its own CUDA graphs, so there are few."""
    return next((n for n in (DRAFT_TOKENS, 4, 2, 1) if running * (n + 1) <= step), 0)


def speculative_config(step: int) -> dict[str, Any]:
    """Drafts shorten as the batch grows.

    vLLM's adaptive verification would do the same, but it refuses LoRA, and FlashAttention 2, which is what
    cards before the H100 run.
    """
    by_length = groupby(range(1, step + 1), lambda running: draft_tokens(running, step))
    runs = [(length, list(sizes)) for length, sizes in by_length]
    return {
        "method": "suffix",
        "num_speculative_tokens": DRAFT_TOKENS,
        "suffix_decoding_corpus_tokens": CORPUS_TOKENS,
        # vLLM applies the last range to any larger batch.
        "num_speculative_tokens_per_batch_size": [[sizes[0], sizes[-1], length] for length, sizes in runs],
    }


def users_choice() -> bool | None:
    choices = {"": None, "auto": None, "on": True, "off": False}
    setting = os.environ.get("REPRO_SPECULATION", "").strip().lower()
    if setting not in choices:
        raise ReproError(f"REPRO_SPECULATION is '{setting}'. Set it to on, off or auto.")
    return choices[setting]


def remembered(source: str, gpus: Sequence[Gpu]) -> Outcome | None:
    """`gpus` are the cards of one replica."""
    try:
        return Outcome.model_validate_json(_file(source, gpus).read_bytes())
    except OSError, ValidationError:
        return None


def remember(source: str, gpus: Sequence[Gpu], outcome: Outcome) -> None:
    with replacing(_file(source, gpus)) as draft:
        draft.write_text(outcome.model_dump_json(), encoding="utf-8")


def _file(source: str, gpus: Sequence[Gpu]) -> Path:
    weights = str(Path(source).resolve()) if Path(source).is_dir() else source
    key = json.dumps([weights, [gpu.name for gpu in gpus]])
    return cache_dir() / "speculation" / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"
