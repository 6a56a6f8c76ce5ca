"""The options of `vllm serve` for one replica."""

import json
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from repro.core.errors import ReproError
from repro.protocol.tuning import MOST_RANK
from repro.protocol.variant import Variant
from repro.serving.fit import ContextNeed, Replica, adapters_of
from repro.serving.speculation import DRAFT_TOKENS, speculative_config, step_tokens

CPU_CACHE_BYTES = 2 << 30
SURE_FIT = 1.5
BATCH_TOKENS = 2048
"""vLLM's smallest default for one step. With LoRA it must hold a whole draft for every sequence."""


def serve_arguments(
    variants: Sequence[Variant], weights: Path, need: ContextNeed, replica: Replica, *, speculate: bool
) -> list[str]:
    """There is no reasoning parser: the kit cuts the thinking, and a parser would delay label constraints."""
    words = ["serve", str(weights), "--served-model-name", variants[0].source]
    words += ["--generation-config", "vllm", "--enable-prompt-tokens-details", "--disable-uvicorn-access-log"]
    # The answer to cut thinking then goes ahead of new requests, which push that thinking out of the cache.
    words += ["--scheduling-policy", "priority"]
    if variants[0].config_overrides:
        words += ["--hf-overrides", variants[0].config_overrides]
    # Our figure for the room is an estimate, so where it is close vLLM measures what fits.
    sure = not replica.gpus or replica.room >= SURE_FIT * need.context
    words += ["--max-model-len", str(need.context) if sure else "auto"]
    if replica.gpus:
        words += ["--tensor-parallel-size", str(len(replica.gpus))]
    else:
        words += ["--dtype", "bfloat16", "--enforce-eager", "--kv-cache-memory-bytes", str(CPU_CACHE_BYTES)]
    if replica.share:
        words += ["--gpu-memory-utilization", f"{replica.share:.3f}"]
    if speculate:
        step = step_tokens(replica.gpus[0].capability if replica.gpus else 0)
        words += ["--speculative-config", json.dumps(speculative_config(step))]
    sequences = replica.sequences
    if adapters := adapters_of(variants):
        sequences = min(sequences, BATCH_TOKENS // (DRAFT_TOKENS + 1))
        words += ["--enable-lora", "--max-lora-rank", str(MOST_RANK)]
        words += ["--max-loras", str(replica.adapters), "--max-cpu-loras", str(len(adapters))]
        words += ["--lora-modules", *(f"{one.digest}={Path(one.path).absolute()}" for one in adapters)]
    return [*words, "--max-num-seqs", str(sequences), *users_arguments()]


def users_arguments() -> list[str]:
    """They come last, and so override the kit's."""
    try:
        return shlex.split(os.environ.get("REPRO_VLLM_ARGS", ""))
    except ValueError as error:
        raise ReproError(f"REPRO_VLLM_ARGS can't be split into words: {error}. Correct it.") from error
