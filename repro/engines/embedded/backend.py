"""The embedded engine's loop: take in new completions, run one step for all, hand back those that end."""

import asyncio
import threading
from collections import deque
from concurrent.futures import InvalidStateError
from contextlib import suppress
from typing import Self

import numpy as np

from repro.engines.chat_format import chat_format
from repro.engines.embedded.model import PackedModel
from repro.engines.embedded.sampling import Sampler
from repro.engines.embedded.sequence import Sequence
from repro.engines.embedded.slots import Slots
from repro.engines.tokens import Completion, Tokens
from repro.protocol.variant import Variant

TOKENS_PER_STEP = 512


class EmbeddedBackend:
    concurrency = 96

    def __init__(self, variant: Variant) -> None:
        self._words = chat_format(variant)
        self._model = PackedModel(variant)
        self._slots, self._sampler = Slots(self._model.slots), Sampler(self._words)
        self._waiting: deque[Sequence] = deque()
        self._running: list[Sequence] = []
        self._wake, self._closed = threading.Event(), False
        self._thread = threading.Thread(target=self._serve, name="embedded-engine", daemon=True)
        self.context = self._model.context
        self.served_model = (
            f"{variant.source} ({self._model.device.type}, {str(self._model.dtype).split('.')[1]})"
        )

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._closed = True
        self._wake.set()
        self._thread.join()
        del self._model

    async def complete(self, call: Completion) -> Tokens:
        sequence = Sequence(call)
        self._waiting.append(sequence)
        self._wake.set()
        return await asyncio.wrap_future(sequence.result)

    def _serve(self) -> None:
        while not self._closed:
            if not (self._running or self._waiting):
                self._wake.wait()
                self._wake.clear()
                continue
            try:
                self._step()
            except Exception as error:  # whoever awaits these sequences gets it
                for sequence in self._running:
                    self._slots.release(sequence)
                    with suppress(InvalidStateError):
                        sequence.result.set_exception(error)
                self._running = []

    def _step(self) -> None:
        # Sequences that share a prefix go side by side, which lets attention serve them together.
        reads = sorted(self._schedule(), key=lambda read: read[0].slots.tobytes())
        logits = self._model.logits(
            [(s.tokens[len(s.slots) - new : len(s.slots)], s.slots) for s, new in reads]
        )
        rows = [row for row, (sequence, _) in enumerate(reads) if not sequence.pending]
        ready = [reads[row][0] for row in rows]
        for sequence, token in zip(
            ready, self._sampler.choose(logits[rows], ready) if ready else (), strict=True
        ):
            sequence.tokens = np.append(sequence.tokens, token)
            if self._is_over(sequence):
                self._running.remove(sequence)
                self._slots.keep(sequence)
                with suppress(InvalidStateError):  # it was cancelled
                    sequence.result.set_result(Tokens(sequence.generated, sequence.cached))

    def _schedule(self) -> list[tuple[Sequence, int]]:
        """How many tokens each sequence reads in this step, oldest first.

        A newcomer may adopt slots that this very step fills, since each layer writes them all before it reads.
        """
        reads: list[tuple[Sequence, int]] = []
        left = TOKENS_PER_STEP
        while left and (len(reads) < len(self._running) or self._waiting):
            if len(reads) == len(self._running):
                self._slots.adopt_prefix(self._waiting[0], self._running)
                self._running.append(self._waiting.popleft())
            sequence = self._running[len(reads)]
            count = min(sequence.pending, left)
            while not self._slots.extend(sequence, count):
                # The cache is full. The newest sequence gives up its slots, and reads its tokens again later.
                newest = self._running.pop()
                self._slots.release(newest)
                self._waiting.appendleft(newest)
                if newest is sequence:
                    return reads
            reads.append((sequence, count))
            left -= count
        return reads

    def _is_over(self, sequence: Sequence) -> bool:
        call, ids = sequence.call, sequence.generated
        if len(ids) >= call.max_tokens or ids[-1] in call.stop_ids or sequence.result.cancelled():
            return True
        if call.labels:
            return self._words.decode(ids) in call.labels
        return call.stop_text is not None and call.stop_text in self._words.decode(
            ids[-len(call.stop_text) :]
        )
