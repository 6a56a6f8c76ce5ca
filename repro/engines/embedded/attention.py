"""Attention for many sequences packed into one row, over a cache in which they share their prefixes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from transformers import AttentionInterface

from repro.engines.embedded.cache import Indices

NAME = "repro_packed"
GROUP_SCORES = 16_384
"""Wasted (query, key) pairs that cost about as much as one more attention call."""


@dataclass(frozen=True)
class QueryGroup:
    """Neighbouring queries that are served by one attention call over the union of their slots."""

    queries: slice
    slots: torch.Tensor
    distance: torch.Tensor
    """From each query back to each slot's token; negative where the query must not see it."""


class Step:
    """One forward pass. `reads` pairs a sequence's slots with how many of the last ones are new."""

    def __init__(self, cache: torch.Tensor, reads: list[tuple[Indices, int]]) -> None:
        self.cache = cache
        """Shaped (layer, slot, key or value, head, channel)."""
        self.new_slots = torch.from_numpy(np.concatenate([slots[-new:] for slots, new in reads])).to(
            cache.device
        )
        self.groups: list[QueryGroup] = []
        self._masks: dict[int | None, list[torch.Tensor]] = {}
        start = 0
        for members in _neighbours(reads):
            self.groups.append(_group(members, start, cache.device))
            start = self.groups[-1].queries.stop

    def masks(self, window: int | None, repeats: int) -> list[torch.Tensor]:
        if window not in self._masks:
            seen = ((b.distance >= 0) & (b.distance < (window or 1 << 30)) for b in self.groups)
            zero = self.cache.new_zeros(())
            self._masks[window] = [torch.where(each, zero, -torch.inf).repeat(repeats, 1) for each in seen]
        return self._masks[window]


def _neighbours(reads: list[tuple[Indices, int]]) -> list[list[tuple[Indices, int]]]:
    groups: list[list[tuple[Indices, int]]] = []
    queries = union = useful = 0
    for slots, new in reads:
        own = len(slots)
        if groups:
            previous = groups[-1][-1][0]
            shorter = min(len(previous), len(slots))
            own -= int((previous[:shorter] == slots[:shorter]).sum())
        # Sharing a call saves gathering the common slots again, which costs about as much as 8 queries.
        if groups and (queries + new) * (union + own) - useful - new * len(slots) < GROUP_SCORES + 8 * (
            len(slots) - own
        ) * len(groups[-1]):
            groups[-1].append((slots, new))
            queries, union, useful = queries + new, union + own, useful + new * len(slots)
        else:
            groups.append([(slots, new)])
            queries, union, useful = new, len(slots), new * len(slots)
    return groups


def _group(members: list[tuple[Indices, int]], start: int, device: torch.device) -> QueryGroup:
    union = np.unique(np.concatenate([slots for slots, _ in members]))
    distance = np.full((sum(new for _, new in members), len(union)), -1, dtype=np.int32)
    row = 0
    for slots, new in members:
        places = np.arange(len(slots))
        distance[row : row + new, np.searchsorted(union, slots)] = places[-new:, None] - places
        row += new
    return QueryGroup(
        slice(start, start + row), torch.from_numpy(union).to(device), torch.from_numpy(distance).to(device)
    )


def packed_attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    step: Step,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    s_aux: torch.Tensor | None = None,
    **unused: Any,
) -> tuple[torch.Tensor, None]:
    """transformers' attention signature. Inputs are shaped (1, head, token, channel)."""
    if softcap or s_aux is not None:
        raise ValueError("capped scores and attention sinks are not implemented")
    cache = step.cache[module.layer_idx]
    cache[step.new_slots] = torch.stack([key[0], value[0]]).permute(2, 0, 1, 3)
    _, heads, _, channels = query.shape
    key_heads = key.shape[1]
    outputs = []
    for group, mask in zip(step.groups, step.masks(sliding_window, heads // key_heads), strict=True):
        keys, values = cache.index_select(0, group.slots).permute(1, 2, 0, 3)
        # Query heads that share a key head become extra rows, so that the keys are never copied for them.
        rows = query[:, :, group.queries].reshape(1, key_heads, -1, channels)
        mixed = torch.nn.functional.scaled_dot_product_attention(
            rows, keys[None], values[None], mask, scale=scaling
        )
        outputs.append(mixed.reshape(1, heads, -1, channels))
    return torch.cat(outputs, dim=2).transpose(1, 2).contiguous(), None


AttentionInterface.register(NAME, packed_attention)
