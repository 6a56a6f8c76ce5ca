"""The `vllm serve` command for one replica. Pure but for REPRO_VLLM_ARGS."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from repro.errors import ReproError
from repro.protocol.tuning import MOST_RANK
from repro.protocol.variant import Adapter, Variant
from repro.serving.fit import Need, Replica

CPU_CACHE_BYTES = 2 << 30
SURE_FIT = 1.5


def adapters_of(variants: Sequence[Variant]) -> list[Adapter]:
    return list({variant.adapter.digest: variant.adapter for variant in variants if variant.adapter}.values())


def serve_arguments(variants: Sequence[Variant], weights: Path, need: Need, replica: Replica) -> list[str]:
    """There is no reasoning parser: the kit cuts the thinking, and a parser would delay label constraints."""
    words = ["serve", str(weights), "--served-model-name", variants[0].source]
    words += ["--generation-config", "vllm", "--enable-prompt-tokens-details", "--disable-uvicorn-access-log"]
    # Our figure for the room is an estimate, so where it is close vLLM measures what fits.
    sure = not replica.gpus or replica.room >= SURE_FIT * need.context
    words += ["--max-model-len", str(need.context) if sure else "auto"]
    if replica.gpus:
        words += ["--tensor-parallel-size", str(len(replica.gpus))]
        words += ["--gpu-memory-utilization", f"{replica.share:.3f}"]
    else:
        words += ["--dtype", "bfloat16", "--enforce-eager", "--max-num-seqs", "16"]
        words += ["--kv-cache-memory-bytes", str(CPU_CACHE_BYTES)]
    if adapters := adapters_of(variants):
        words += ["--enable-lora", "--max-lora-rank", str(MOST_RANK), "--max-loras", str(len(adapters))]
        words += ["--lora-modules", *(f"{one.digest}={Path(one.path).absolute()}" for one in adapters)]
    return words + users_arguments()


def users_arguments() -> list[str]:
    """They come last, and so override the kit's."""
    try:
        return shlex.split(os.environ.get("REPRO_VLLM_ARGS", ""))
    except ValueError as error:
        raise ReproError(f"REPRO_VLLM_ARGS can't be split into words: {error}. Correct it.") from error
