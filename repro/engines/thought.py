"""Where a stretch of thinking ends, in tokens."""

from bisect import bisect_left
from dataclasses import dataclass

from repro.engines.chat_format import CLOSE, ChatFormat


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


def read_thought(ids: list[int], words: ChatFormat) -> Thought:
    """The marker is looked for in the text, since it can be one token or several, split in any way."""
    end = next((index for index, token in enumerate(ids) if token in words.end_ids), len(ids))
    ids, ended = ids[:end], end < len(ids)
    if CLOSE not in words.decode(ids):
        return Thought(ids, len(ids), ended=ended)
    stop = len(ids)
    if CLOSE in words.decode(ids[:-1]):
        stop = bisect_left(range(stop), True, key=lambda count: CLOSE in words.decode(ids[:count]))
    start = next(index for index in reversed(range(stop)) if CLOSE in words.decode(ids[index:stop]))
    return Thought(ids[:stop], start, closed=True)


def may_be_closing(thought: Thought, words: ChatFormat) -> bool:
    """Whether the thinking stops in what could be the first part of the marker."""
    if thought.closed or thought.ended:
        return False
    return words.decode(thought.ids[-len(CLOSE) :]).endswith(tuple(CLOSE[:n] for n in range(1, len(CLOSE))))
