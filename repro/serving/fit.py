"""How a model is spread over GPUs, and the `vllm serve` command for each replica. Pure but for REPRO_VLLM_ARGS."""

import os
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from repro.core.errors import ReproError
from repro.protocol.models import Weights
from repro.protocol.tuning import MOST_RANK
from repro.protocol.variant import Adapter, Variant
from repro.serving.gpus import Gpu

GIB = 1 << 30
MOST_OF_A_CARD = 0.92
"""What vLLM takes when it does not size its cache from measured memory."""
LEFT_FREE = GIB
"""vLLM compares its share with the memory that is free after CUDA has started."""
WORKING_MEMORY = 2 * GIB
"""An estimate of activations, CUDA graphs and communication buffers, on each card."""
STATEMENT_TOKENS = 8192
LEAST_CAPABILITY = 7.5
WIDTHS = (1, 2, 4, 8)

CPU_CACHE_BYTES = 2 << 30
SURE_FIT = 1.5


@dataclass(frozen=True)
class ContextNeed:
    context: int
    """Tokens with which no reply is cut sooner than the protocol cuts it."""
    least: int
    """With fewer, so many replies would be cut that the run is refused."""


@dataclass(frozen=True)
class Replica:
    gpus: tuple[Gpu, ...]
    """One server's cards, which split the weights. Empty on a CPU."""
    share: float
    """The part of each card's memory that the server takes."""
    room: int
    """About how many tokens its cache holds, over all requests."""


def least_context(max_tokens: int) -> int:
    """With a shorter context, too many replies end early for them to count as the model's."""
    return max_tokens // 2


def need_of(variants: Sequence[Variant], weights: Weights) -> ContextNeed:
    """The longest request is an after-solving rating: a statement, a solution, and then thinking."""
    max_tokens = max(variant.max_tokens for variant in variants)
    budget = max(variant.budget for variant in variants)
    context = min(STATEMENT_TOKENS + max_tokens + budget, weights.context)
    return ContextNeed(context, min(context, max(least_context(max_tokens), budget + STATEMENT_TOKENS // 2)))


def fit(source: str, weights: Weights, need: ContextNeed, gpus: Sequence[Gpu]) -> list[Replica]:
    """The narrowest split that leaves requests as much memory as the weights, else the roomiest.

    Long replies are drawn as fast as the cache can hold them side by side, so copies of the weights that
    crowd the cache out are slower than fewer, wider replicas.
    """
    usable = [gpu for gpu in gpus if gpu.total and gpu.capability >= LEAST_CAPABILITY]
    widths = [width for width in WIDTHS if _splits(weights, width)]
    ample = max(need.context, weights.size // weights.cache_bytes_per_token)
    for enough in (need.context, need.least):
        layouts = [kept for width in widths if (kept := _replicas(weights, usable, width, enough))]
        if layouts:
            roomiest = max(layouts, key=_room)
            return next((kept for kept in layouts if _room(kept) >= ample * len(kept)), roomiest)
    raise ReproError(_misfit(source, weights, need, gpus, usable))


def describe(gpus: Sequence[Gpu]) -> str:
    kinds = Counter(f"{gpu.name} ({gpu.free / GIB:.0f} of {gpu.total / GIB:.0f} GiB free)" for gpu in gpus)
    return ", ".join(f"{count} x {kind}" for kind, count in kinds.items())


def _splits(weights: Weights, width: int) -> bool:
    """vLLM's rule for tensor parallelism."""
    return weights.heads % width == 0 and max(weights.kv_heads, width) % min(weights.kv_heads, width) == 0


def _replicas(weights: Weights, gpus: list[Gpu], width: int, enough: int) -> list[Replica]:
    """Only cards of one kind work together, and the freest go first."""
    replicas = []
    for _, same in groupby(sorted(gpus, key=lambda gpu: (gpu.name, -gpu.free)), key=lambda gpu: gpu.name):
        cards = tuple(same)
        starts = range(0, len(cards) - width + 1, width)
        replicas += [_replica(weights, cards[start : start + width]) for start in starts]
    return [replica for replica in replicas if replica.room >= enough]


def _replica(weights: Weights, cards: tuple[Gpu, ...]) -> Replica:
    share = min(MOST_OF_A_CARD, *((gpu.free - LEFT_FREE) / gpu.total for gpu in cards))
    cache = share * min(gpu.total for gpu in cards) - WORKING_MEMORY - weights.size / len(cards)
    # With more cards than key-value heads, each card still keeps a whole head.
    per_token = weights.cache_bytes_per_token / min(len(cards), weights.kv_heads)
    return Replica(cards, share, int(cache / per_token))


def _room(replicas: list[Replica]) -> int:
    return sum(replica.room for replica in replicas)


def _misfit(source: str, weights: Weights, need: ContextNeed, gpus: Sequence[Gpu], usable: list[Gpu]) -> str:
    elsewhere = "name a server that runs it with --server"
    if not usable:
        if any(gpu.total for gpu in gpus):
            cause = f"vLLM needs a GPU of compute capability {LEAST_CAPABILITY} or more"
        else:
            cause = "nvidia-smi doesn't say how much memory the GPUs have (MIG or unified memory)"
        return f"{source} can't be fitted to {gpus[0].name}: {cause}. Use another GPU, or {elsewhere}."
    wanted = (weights.size + need.least * weights.cache_bytes_per_token + WORKING_MEMORY) / MOST_OF_A_CARD
    return (
        f"{source} doesn't fit: with a context of {need.least:,} tokens it needs at least {wanted / GIB:.0f} GiB, "
        f"on one GPU or on 2, 4 or 8 of one kind, and this machine has {describe(gpus)}. Free the GPUs or add "
        f"some, choose smaller models (--profile reviewer fits 24 GB), or {elsewhere}."
    )


def adapters_of(variants: Sequence[Variant]) -> list[Adapter]:
    return list({variant.adapter.digest: variant.adapter for variant in variants if variant.adapter}.values())


def serve_arguments(
    variants: Sequence[Variant], weights: Path, need: ContextNeed, replica: Replica
) -> list[str]:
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
