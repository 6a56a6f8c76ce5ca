"""How a model is spread over GPUs, and how much room that leaves."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from repro.core.errors import ReproError
from repro.protocol.models import Weights
from repro.protocol.tuning import MOST_RANK
from repro.protocol.variant import Adapter, Variant
from repro.serving.gpus import Gpu

GIB = 1 << 30
LEFT_FREE = GIB
"""vLLM measures what is free once it has warmed up, and gives its cache all but this."""
WORKING_MEMORY = 2 * GIB
"""An estimate of CUDA itself, activations, CUDA graphs and communication buffers, on each card."""
DRIVER_MEMORY = GIB
"""A card with more than this in use is shared with another program."""
MOST_OF_A_SHARED_CARD = 0.92
ADAPTERS_PART = 0.25
"""Of the memory beside the weights. Further adapters wait in main memory."""
SEQUENCE_LIMITS = (16, 32, 64, 128, 256)
"""Few, because vLLM compiles the model anew for each."""
SHORT_SEQUENCE = 512
STATEMENT_TOKENS = 8192
LEAST_CAPABILITY = 7.5
WIDTHS = (1, 2, 4, 8)


@dataclass(frozen=True)
class ContextNeed:
    context: int
    """Tokens with which no reply is cut sooner than the protocol cuts it."""
    least: int
    """With fewer, so many replies would be cut that the run is refused."""
    adapters: int = 0


@dataclass(frozen=True)
class Replica:
    gpus: tuple[Gpu, ...]
    """One server's cards, which split the weights. Empty on a CPU."""
    share: float | None
    """The part of each card's memory that the server may take. None leaves that to vLLM."""
    room: int
    """About how many tokens its cache holds, over all requests."""
    sequences: int
    """Most requests in one step. vLLM sets memory aside for that many, and the cache loses it."""
    adapters: int
    """How many it holds on its cards at once."""


def least_context(max_tokens: int) -> int:
    """With a shorter context, too many replies end early for them to count as the model's."""
    return max_tokens // 2


def need_of(variants: Sequence[Variant], weights: Weights) -> ContextNeed:
    """The longest request is an after-solving rating: a statement, a solution, and then thinking."""
    max_tokens = max(variant.max_tokens for variant in variants)
    budget = max(variant.budget for variant in variants)
    context = min(STATEMENT_TOKENS + max_tokens + budget, weights.context)
    least = min(context, max(least_context(max_tokens), budget + STATEMENT_TOKENS // 2))
    return ContextNeed(context, least, len(adapters_of(variants)))


def fit(source: str, weights: Weights, need: ContextNeed, gpus: Sequence[Gpu]) -> list[Replica]:
    """The narrowest split that leaves requests as much memory as the weights, else the roomiest.

    Long replies are drawn as fast as the cache can hold them side by side, so copies of the weights that
    crowd the cache out are slower than fewer, wider replicas.
    """
    usable = [gpu for gpu in gpus if gpu.total and gpu.capability >= LEAST_CAPABILITY]
    widths = [width for width in WIDTHS if _splits(weights, width)]
    ample = max(need.context, weights.size // weights.cache_bytes_per_token)
    for enough in (need.context, need.least):
        layouts = [kept for width in widths if (kept := _replicas(weights, need, usable, width, enough))]
        if layouts:
            roomiest = max(layouts, key=_room)
            return next((kept for kept in layouts if _room(kept) >= ample * len(kept)), roomiest)
    raise ReproError(_misfit(source, weights, need, gpus, usable))


def cpu_replica(need: ContextNeed) -> Replica:
    return Replica((), None, need.context, SEQUENCE_LIMITS[0], need.adapters)


def describe(gpus: Sequence[Gpu]) -> str:
    kinds = Counter(f"{gpu.name} ({gpu.free / GIB:.0f} of {gpu.total / GIB:.0f} GiB free)" for gpu in gpus)
    return ", ".join(f"{count} x {kind}" for kind, count in kinds.items())


def _splits(weights: Weights, width: int) -> bool:
    """vLLM's rule for tensor parallelism."""
    return weights.heads % width == 0 and max(weights.kv_heads, width) % min(weights.kv_heads, width) == 0


def _replicas(weights: Weights, need: ContextNeed, gpus: list[Gpu], width: int, enough: int) -> list[Replica]:
    """Only cards of one kind work together, and the freest go first."""
    replicas = []
    for _, same in groupby(sorted(gpus, key=lambda gpu: (gpu.name, -gpu.free)), key=lambda gpu: gpu.name):
        cards = tuple(same)
        starts = range(0, len(cards) - width + 1, width)
        replicas += [_replica(weights, need, cards[start : start + width]) for start in starts]
    return [replica for replica in replicas if replica.room >= enough]


def _replica(weights: Weights, need: ContextNeed, cards: tuple[Gpu, ...]) -> Replica:
    total = min(gpu.total for gpu in cards)
    memory, share = float(min(gpu.free for gpu in cards) - LEFT_FREE), None
    if any(gpu.total - gpu.free > DRIVER_MEMORY for gpu in cards):  # the other program may grow
        share = min(MOST_OF_A_SHARED_CARD, memory / total)
        memory = share * total
    spare = memory - WORKING_MEMORY - weights.size / len(cards)
    # With more cards than key-value heads, each card still keeps a whole head.
    per_token = weights.cache_bytes_per_token / min(len(cards), weights.kv_heads)
    for_adapters = min(ADAPTERS_PART * spare, spare - need.least * per_token)
    adapters = min(need.adapters, max(1, int(for_adapters / _adapter_bytes(weights))))
    room = int((spare - adapters * _adapter_bytes(weights)) / per_token)
    fitting = [limit for limit in SEQUENCE_LIMITS if limit * SHORT_SEQUENCE <= room]
    return Replica(cards, share, room, max(fitting, default=SEQUENCE_LIMITS[0]), adapters)


def _adapter_bytes(weights: Weights) -> int:
    """vLLM reserves two thin matrices beside each of the model's, whichever ones an adapter changes."""
    return 1 + weights.size * 2 * MOST_RANK // (weights.heads * weights.head_size)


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
    wanted = weights.size + need.least * weights.cache_bytes_per_token + WORKING_MEMORY + LEFT_FREE
    wanted += _adapter_bytes(weights) if need.adapters else 0
    return (
        f"{source} doesn't fit: with a context of {need.least:,} tokens it needs at least {wanted / GIB:.0f} GiB, "
        f"on one GPU or on 2, 4 or 8 of one kind, and this machine has {describe(gpus)}. Free the GPUs or add "
        f"some, choose smaller models (those of --profile reviewer need 24 GB), or {elsewhere}."
    )


def adapters_of(variants: Sequence[Variant]) -> list[Adapter]:
    return list({variant.adapter.digest: variant.adapter for variant in variants if variant.adapter}.values())
