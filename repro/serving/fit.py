"""How a model is spread over GPUs. Pure."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from repro.errors import ReproError
from repro.protocol.variant import Variant
from repro.serving.gpus import Gpu
from repro.serving.weights import Weights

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


@dataclass(frozen=True)
class Need:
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


def need_of(variants: Sequence[Variant], weights: Weights) -> Need:
    """The longest request is an after-solving rating: a statement, a solution, and then thinking."""
    max_tokens = max(variant.max_tokens for variant in variants)
    budget = max(variant.budget for variant in variants)
    context = min(STATEMENT_TOKENS + max_tokens + budget, weights.context)
    return Need(context, min(context, max(max_tokens // 2, budget + STATEMENT_TOKENS // 2)))


def fit(source: str, weights: Weights, need: Need, gpus: Sequence[Gpu]) -> list[Replica]:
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


def _misfit(source: str, weights: Weights, need: Need, gpus: Sequence[Gpu], usable: list[Gpu]) -> str:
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
