"""A model's chat template and tokenizer: messages to token ids and back, and where its thinking ends."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache, lru_cache
from typing import Any

from repro.core.errors import ReproError
from repro.core.hub import loading
from repro.core.records import Message
from repro.protocol.variant import Variant, hub_revision

OPEN, CLOSE = "<think>", "</think>"
CACHED_PROMPTS = 512
TODAY = date(2025, 9, 1)
"""What a chat template is told the date is, so that a run sends the same prompts on any day."""


class ChatFormat:
    def __init__(self, tokenizer: Any, end_ids: Sequence[int]) -> None:
        self.tokenizer = tokenizer
        self.end_ids = tuple(end_ids)
        """The tokens that end the model's turn."""
        close = self.encode(CLOSE)
        self.close_ids = tuple(close) if len(close) == 1 else ()
        """The closing marker's own token, if it has one."""
        self.prompt = lru_cache(CACHED_PROMPTS)(self._prompt)

    def encode(self, text: str) -> list[int]:
        """The template writes any BOS itself, so the tokenizer must not add one."""
        ids: list[int] = self.tokenizer.encode(text, add_special_tokens=False, verbose=False)
        return ids

    def decode(self, ids: Sequence[int]) -> str:
        text: str = self.tokenizer.decode(list(ids), clean_up_tokenization_spaces=False)
        return text

    def _prompt(self, messages: tuple[Message, ...], thinking: bool) -> list[int]:
        """Ends inside an open thinking block if `thinking`, and outside any otherwise."""
        turns = [message._asdict() for message in messages]
        text = self.tokenizer.apply_chat_template(
            turns,
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=thinking,
            chat_template=_undated(self.tokenizer.get_chat_template()),
        )
        opened, closed = text.rstrip().endswith(OPEN), text.rstrip().endswith(CLOSE)
        if thinking and not opened:
            text += f"{OPEN}\n"
        elif not thinking and not closed and (opened or self.close_ids):
            # This template ignores the switch, and its model would think without limit.
            text += f"\n{CLOSE}\n\n" if opened else f"{OPEN}\n\n{CLOSE}\n\n"
        return self.encode(text)


def _undated(template: str) -> str:
    """transformers turns a function among the template's arguments into text, so the calls are replaced."""
    calls = r"""strftime_now\(\s*(["'])(.*?)\1\s*\)"""
    return re.sub(calls, lambda call: repr(TODAY.strftime(call[2])), template)


def chat_format(variant: Variant) -> ChatFormat:
    return _load(variant.source, hub_revision(variant))


@cache
def _load(source: str, revision: str | None) -> ChatFormat:
    from transformers import AutoTokenizer, GenerationConfig

    with loading(source):
        tokenizer = AutoTokenizer.from_pretrained(source, revision=revision)
    if not tokenizer.chat_template:
        raise ReproError(f"{source} has no chat template. Choose an instruction-tuned model.")
    ends = [tokenizer.eos_token_id]
    with suppress(OSError):  # the file is optional
        listed = GenerationConfig.from_pretrained(source, revision=revision).eos_token_id
        ends += listed if isinstance(listed, list) else [listed]
    return ChatFormat(tokenizer, sorted({token for token in ends if token is not None}))


@dataclass(frozen=True, slots=True)
class Thought:
    ids: list[int]
    """The thinking, then the closing marker if the model wrote one."""
    length: int
    """How many of the tokens are thinking."""
    closed: bool = False
    """The model wrote the closing marker."""
    ended: bool = False
    """The model ended its turn without closing."""

    def is_within(self, budget: int) -> bool:
        """Whether it came to an end by itself before a cut at `budget` would have fallen."""
        return (self.closed or self.ended) and self.length < budget


def read_thought(ids: list[int], chat: ChatFormat) -> Thought:
    """The marker is looked for in the text, since it can be one token or several, split in any way."""
    end = next((index for index, token in enumerate(ids) if token in chat.end_ids), len(ids))
    ids, ended = ids[:end], end < len(ids)
    if CLOSE not in chat.decode(ids):
        return Thought(ids, len(ids), ended=ended)
    stop = len(ids)
    if CLOSE in chat.decode(ids[:-1]):
        stop = bisect_left(range(stop), True, key=lambda count: CLOSE in chat.decode(ids[:count]))
    start = next(index for index in reversed(range(stop)) if CLOSE in chat.decode(ids[index:stop]))
    return Thought(ids[:stop], start, closed=True)


def may_be_closing(thought: Thought, chat: ChatFormat) -> bool:
    """Whether the thinking stops in what could be the first part of the marker."""
    if thought.closed or thought.ended:
        return False
    return chat.decode(thought.ids[-len(CLOSE) :]).endswith(tuple(CLOSE[:n] for n in range(1, len(CLOSE))))
