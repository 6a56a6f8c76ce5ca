"""One completion on its way through the embedded engine."""

import random
from concurrent.futures import Future

import numpy as np
from numpy.typing import NDArray

from repro.engines.tokens import Completion, Tokens

type Indices = NDArray[np.int64]


class Sequence:
    def __init__(self, call: Completion) -> None:
        self.call = call
        self.result: Future[Tokens] = Future()
        self.tokens: Indices = np.array(call.prompt, dtype=np.int64)
        """The prompt and what has been generated."""
        self.slots: Indices = np.empty(0, dtype=np.int64)
        """Where the cache holds the keys and values of the first tokens."""
        self.cached = 0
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
