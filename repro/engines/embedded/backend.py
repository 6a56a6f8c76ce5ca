"""The embedded engine's loop: take in new completions, run one step for all, and sample their next tokens."""

import asyncio
import threading
from collections import defaultdict, deque
from concurrent.futures import InvalidStateError
from contextlib import suppress
from functools import cached_property
from typing import Self

import numpy as np
import torch

from repro.engines.base import Completion, Tokens
from repro.engines.chat_format import ChatFormat, chat_format
from repro.engines.embedded.cache import Sequence, Slots
from repro.engines.embedded.model import PackedModel
from repro.protocol.variant import Variant

TOKENS_PER_STEP = 512


class EmbeddedBackend:
    concurrency = 96

    def __init__(self, variant: Variant) -> None:
        self._chat = chat_format(variant)
        self._model = PackedModel(variant)
        self._slots, self._sampler = Slots(self._model.slots), Sampler(self._chat)
        self._waiting: deque[Sequence] = deque()
        self._running: list[Sequence] = []
        self._wake, self._closed = threading.Event(), False
        self._thread = threading.Thread(target=self._serve, name="embedded-engine", daemon=True)
        self.context = self._model.context
        self.repeatable = self._model.dtype == torch.float32
        self.served_model = (
            f"{variant.source} ({self._model.device.type}, {str(self._model.dtype).split('.')[1]})"
        )

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._closed = True
        self._model.interrupt()
        self._wake.set()
        self._thread.join()
        self._model.close()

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
                    sequence.result.set_result(
                        Tokens(sequence.generated, sequence.cached, sequence.label_mass)
                    )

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
            return self._chat.decode(ids) in call.labels
        return call.stop_text is not None and call.stop_text in self._chat.decode(ids[-len(call.stop_text) :])


class Sampler:
    def __init__(self, chat: ChatFormat) -> None:
        self._chat = chat

    def choose(self, logits: torch.Tensor, sequences: list[Sequence]) -> list[int]:
        most = max(sequence.call.variant.top_k or logits.shape[1] for sequence in sequences)
        scores, tokens = (part.cpu().numpy() for part in logits.topk(min(most, logits.shape[1])))
        chosen = []
        for row, sequence in enumerate(sequences):
            if sequence.call.label_starts:
                sequence.label_mass = float(logits[row].softmax(0)[list(sequence.call.label_starts)].sum())
            if sequence.call.labels:
                allowed = self._allowed(sequence.call.labels, sequence.generated)
                best = logits[row, allowed].sort(descending=True)
                chosen.append(allowed[best.indices[_pick(best.values.cpu().numpy(), sequence)]])
            else:
                chosen.append(int(tokens[row, _pick(scores[row], sequence)]))
        return chosen

    def _allowed(self, labels: tuple[str, ...], generated: list[int]) -> list[int]:
        """Every token that keeps the text on its way to a label, so that all tokenizations take part."""
        text = self._chat.decode(generated)
        rests = [label.removeprefix(text) for label in labels if label.startswith(text)]
        pieces = sorted({rest[:size] for rest in rests for size in range(1, len(rest) + 1)})
        ending = self._chat.end_ids if "" in rests else ()
        return [*ending, *(token for piece in pieces for token in self._by_text.get(piece, ()))]

    @cached_property
    def _by_text(self) -> dict[str, list[int]]:
        # Decoded after another token, since some tokenizers drop the space that begins a text.
        tokenizer, anchor = self._chat.tokenizer, self._chat.encode("a")[-1]
        texts = tokenizer.backend_tokenizer.decode_batch([[anchor, token] for token in range(len(tokenizer))])
        skip, by_text = len(self._chat.decode([anchor])), defaultdict(list)
        for token, text in enumerate(texts):
            by_text[text[skip:]].append(token)
        return by_text


def _pick(descending: np.ndarray, sequence: Sequence) -> int:
    variant = sequence.call.variant
    if variant.temperature == 0:
        return 0
    scores = descending[: variant.top_k or None].astype(np.float64) / (variant.temperature or 1.0)
    mass = np.cumsum(np.exp(scores - scores[0]))
    nucleus = mass[np.searchsorted(mass, (variant.top_p or 1.0) * mass[-1])]
    return int(np.searchsorted(mass, sequence.dice.random() * nucleus))
