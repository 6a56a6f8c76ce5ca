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
from repro.core.markers import markers_of
from repro.core.records import Message
from repro.protocol.variant import Variant, hub_revision

CACHED_PROMPTS = 512
TODAY = date(2025, 9, 1)
"""What a chat template is told the date is, so that a run sends the same prompts on any day."""


class ChatFormat:
    def __init__(self, tokenizer: Any, end_ids: Sequence[int], markers: str | None = None) -> None:
        self.tokenizer = tokenizer
        self.markers = markers_of(str(tokenizer.chat_template), markers)
        ends = [token for end in self.markers.turn_ends for token in self._own_token(end)]
        self.end_ids = tuple(dict.fromkeys([*end_ids, *ends]))
        """The tokens that end the model's turn."""
        self.close_ids = self._own_token(self.markers.closer)
        """The closing marker's own token, if it has one."""
        self.prompt = lru_cache(CACHED_PROMPTS)(self._prompt)

    def encode(self, text: str) -> list[int]:
        """The template writes any BOS itself, so the tokenizer must not add one."""
        ids: list[int] = self.tokenizer.encode(text, add_special_tokens=False, verbose=False)
        return ids

    def _own_token(self, text: str) -> tuple[int, ...]:
        ids = self.encode(text)
        return tuple(ids) if len(ids) == 1 else ()

    def decode(self, ids: Sequence[int]) -> str:
        text: str = self.tokenizer.decode(list(ids), clean_up_tokenization_spaces=False)
        return text

    def render(self, messages: tuple[Message, ...], thinking: bool) -> str:
        """The template's own text, with its switches for thinking set."""
        from jinja2 import TemplateError

        try:
            text: str = self.tokenizer.apply_chat_template(
                [message._asdict() for message in messages],
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=thinking,
                chat_template=_undated(self.tokenizer.get_chat_template()),
                **(self.markers.on if thinking else self.markers.off),
            )
        except TemplateError as error:  # how a template refuses a system prompt, for one
            raise ReproError(f"The chat template of {self.tokenizer.name_or_path} fails: {error}") from error
        return text

    def _prompt(self, messages: tuple[Message, ...], thinking: bool) -> list[int]:
        """Ends inside an open thinking block if `thinking`, and outside any otherwise."""
        text, markers = self.render(messages, thinking), self.markers
        opened, closed = text.rstrip().endswith(markers.opener), text.rstrip().endswith(markers.closer)
        opening = "" if opened else markers.opening
        always_thinks = bool(self.close_ids) if markers.empty_block is None else markers.empty_block
        if thinking:
            text += opening
        elif not closed and (opened or always_thinks):
            # This template ignores the switch, and its model would think without limit.
            text += opening + markers.closing + markers.answer_header
        return self.encode(text)


def _undated(template: str) -> str:
    """transformers turns a function among the template's arguments into text, so the calls are replaced."""
    calls = r"""strftime_now\(\s*(["'])(.*?)\1\s*\)"""
    return re.sub(calls, lambda call: repr(TODAY.strftime(call[2])), template)


def chat_format(variant: Variant) -> ChatFormat:
    return _load(variant.source, hub_revision(variant), variant.markers)


@cache
def _load(source: str, revision: str | None, markers: str | None) -> ChatFormat:
    from transformers import AutoTokenizer, GenerationConfig

    with loading(source):
        tokenizer = AutoTokenizer.from_pretrained(source, revision=revision)
    if not tokenizer.chat_template:
        raise ReproError(f"{source} has no chat template. Choose an instruction-tuned model.")
    ends = [tokenizer.eos_token_id]
    with suppress(OSError):  # the file is optional
        listed = GenerationConfig.from_pretrained(source, revision=revision).eos_token_id
        ends += listed if isinstance(listed, list) else [listed]
    return ChatFormat(tokenizer, sorted({token for token in ends if token is not None}), markers)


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
    closer = chat.markers.closer
    end = next((index for index, token in enumerate(ids) if token in chat.end_ids), len(ids))
    ids, ended = ids[:end], end < len(ids)
    if closer not in chat.decode(ids):
        return Thought(ids, len(ids), ended=ended)
    stop = len(ids)
    if closer in chat.decode(ids[:-1]):
        stop = bisect_left(range(stop), True, key=lambda count: closer in chat.decode(ids[:count]))
    start = next(index for index in reversed(range(stop)) if closer in chat.decode(ids[index:stop]))
    return Thought(ids[:stop], start, closed=True)


def may_be_closing(thought: Thought, chat: ChatFormat) -> bool:
    """Whether the thinking stops in what could be the first part of the marker."""
    if thought.closed or thought.ended:
        return False
    closer = chat.markers.closer
    return chat.decode(thought.ids[-len(closer) :]).endswith(tuple(closer[:n] for n in range(1, len(closer))))
