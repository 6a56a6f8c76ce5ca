"""Choosing the next token as vLLM does: labels, then temperature, top-k and top-p."""

from collections import defaultdict
from functools import cached_property

import numpy as np
import torch

from repro.engines.chat_format import ChatFormat
from repro.engines.embedded.sequence import Sequence


class Sampler:
    def __init__(self, words: ChatFormat) -> None:
        self._words = words

    def choose(self, logits: torch.Tensor, sequences: list[Sequence]) -> list[int]:
        most = max(sequence.call.variant.top_k or logits.shape[1] for sequence in sequences)
        scores, tokens = (part.cpu().numpy() for part in logits.topk(min(most, logits.shape[1])))
        chosen = []
        for row, sequence in enumerate(sequences):
            if sequence.call.labels:
                allowed = self._allowed(sequence.call.labels, sequence.generated)
                best = logits[row, allowed].sort(descending=True)
                chosen.append(allowed[best.indices[_pick(best.values.cpu().numpy(), sequence)]])
            else:
                chosen.append(int(tokens[row, _pick(scores[row], sequence)]))
        return chosen

    def _allowed(self, labels: tuple[str, ...], generated: list[int]) -> list[int]:
        """Every token that keeps the text on its way to a label, so that all tokenizations take part."""
        text = self._words.decode(generated)
        rests = [label.removeprefix(text) for label in labels if label.startswith(text)]
        pieces = sorted({rest[:size] for rest in rests for size in range(1, len(rest) + 1)})
        ending = self._words.end_ids if "" in rests else ()
        return [*ending, *(token for piece in pieces for token in self._by_text.get(piece, ()))]

    @cached_property
    def _by_text(self) -> dict[str, list[int]]:
        # Decoded after another token, since some tokenizers drop the space that begins a text.
        tokenizer, anchor = self._words.tokenizer, self._words.encode("a")[-1]
        texts = tokenizer.backend_tokenizer.decode_batch([[anchor, token] for token in range(len(tokenizer))])
        skip, by_text = len(self._words.decode([anchor])), defaultdict(list)
        for token, text in enumerate(texts):
            by_text[text[skip:]].append(token)
        return by_text


def _pick(descending: np.ndarray, sequence: Sequence) -> int:
    variant = sequence.call.variant
    scores = descending[: variant.top_k].astype(np.float64) / (variant.temperature or 1.0)
    mass = np.cumsum(np.exp(scores - scores[0]))
    nucleus = mass[np.searchsorted(mass, (variant.top_p or 1.0) * mass[-1])]
    return int(np.searchsorted(mass, sequence.dice.random() * nucleus))
