"""The key-value cache's book-keeping: one slot a token, shared between sequences that start alike."""

import random
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future

import numpy as np
from numpy.typing import NDArray

from repro.engines.base import Completion, Tokens

type Indices = NDArray[np.int64]

KEPT_SEQUENCES = 256


class Sequence:
    def __init__(self, call: Completion) -> None:
        self.call = call
        self.result: Future[Tokens] = Future()
        self.tokens: Indices = np.array(call.prompt, dtype=np.int64)
        """The prompt and what has been generated."""
        self.slots: Indices = np.empty(0, dtype=np.int64)
        """Where the cache holds the keys and values of the first tokens."""
        self.cached = 0
        self.label_mass: float | None = None
        self.dice = random.Random(call.seed)
        """Its own, so that the sample doesn't depend on what else is in the batch."""

    @property
    def generated(self) -> list[int]:
        ids: list[int] = self.tokens[len(self.call.prompt) :].tolist()
        return ids

    @property
    def pending(self) -> int:
        """Tokens that the model has yet to read."""
        return len(self.tokens) - len(self.slots)


class Slots:
    def __init__(self, size: int) -> None:
        self._users = np.zeros(size, dtype=np.int32)
        self._free = list(
            reversed(range(size))
        )  # a stack, so that memory that is never needed is never touched
        self._kept: deque[Sequence] = deque()

    def adopt_prefix(self, sequence: Sequence, running: Iterable[Sequence]) -> None:
        """Start from the longest prefix already computed. The last token is always read, for its logits."""
        best = sequence.slots
        for other in (*running, *self._kept):
            limit = min(len(other.slots), len(sequence.tokens) - 1)
            if limit > len(best) and other.tokens[len(best)] == sequence.tokens[len(best)]:
                same = other.tokens[:limit] == sequence.tokens[:limit]
                shared = limit if same.all() else int(same.argmin())
                best = other.slots[:shared] if shared > len(best) else best
        sequence.slots, sequence.cached = best, min(len(best), len(sequence.call.prompt))
        self._users[best] += 1

    def extend(self, sequence: Sequence, count: int) -> bool:
        """Give it `count` more slots, forgetting finished sequences if need be. False if the cache is full."""
        while len(self._free) < count and self._kept:
            self.release(self._kept.popleft())
        if len(self._free) < count:
            return False
        fresh: Indices = np.array([self._free.pop() for _ in range(count)], dtype=np.int64)
        self._users[fresh] = 1
        sequence.slots = np.concatenate([sequence.slots, fresh])
        return True

    def keep(self, sequence: Sequence) -> None:
        """Hold on to a finished sequence, for its continuation and for its siblings."""
        self._kept.append(sequence)
        if len(self._kept) > KEPT_SEQUENCES:
            self.release(self._kept.popleft())

    def release(self, sequence: Sequence) -> None:
        held, sequence.slots = sequence.slots, sequence.slots[:0]
        self._users[held] -= 1
        self._free += held[self._users[held] == 0][::-1].tolist()
