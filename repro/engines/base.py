"""What the scheduler asks of every engine, and the token-level interface under budget forcing."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from typing import Protocol

from repro.core.records import Message, Reply
from repro.core.redaction import redact
from repro.protocol.variant import Variant


@dataclass(frozen=True, slots=True)
class Request:
    key: str
    """The sample's identity, as 32 hex digits. It is the same after a restart."""
    variant: Variant
    messages: tuple[Message, ...]
    labels: tuple[str, ...] | None
    """For a rating, the only replies allowed."""
    seed: int
    """Below 2**31, which every provider accepts."""
    group: str
    """Requests of one group start with the same text, so they belong on one replica."""
    start: Reply | None = None
    """A solution that a lower cap cut off. Drawing it afresh would favour short ones, so it is continued."""


class SampleError(Exception):
    """This request gave no sample. It is neither right nor wrong: it counts as missing until drawn again."""

    def __init__(self, reason: str, *, retry: bool = True, begun: bool = False) -> None:
        super().__init__(redact(reason))
        self.retry = retry
        """False where asking again at once can't help, as with a prompt longer than the context."""
        self.begun = begun
        """Generation had begun, or may have, so the failure can depend on the reply's length."""


class Engine(ABC):
    concurrency: int
    """How many samples the scheduler should keep in flight."""
    detached = False
    """Its work goes on, and is picked up by the next run, when a draw is cancelled. So nobody need wait for it."""
    repeatable = False
    """A request always gives the same reply, so a draw that a stop throws away biases nothing."""

    @abstractmethod
    async def draw(self, request: Request) -> Reply:
        """Raises SampleError if this sample failed, and ReproError if the run must stop."""

    def draw_nested(self, requests: Sequence[Request]) -> list[Awaitable[Reply]]:
        """Requests that differ only in their thinking budget. An engine may share their thinking."""
        return [self.draw(request) for request in requests]


@dataclass(frozen=True, slots=True)
class Completion:
    """Ask for the tokens that follow `prompt`."""

    prompt: list[int]
    max_tokens: int
    variant: Variant
    """Supplies the sampling settings and the adapter."""
    seed: int
    group: str
    stop_ids: tuple[int, ...] = ()
    """Stop after any of these tokens."""
    stop_text: str | None = None
    """Stop at the token that completes this text, or soon after it."""
    labels: tuple[str, ...] | None = None
    """Constrain the text to one of these, in any tokenization."""
    label_starts: tuple[int, ...] = ()
    """Report the probability, before any sampling setting, that the first token is one of these."""
    priority: int = 0
    """Lower goes first."""


@dataclass(frozen=True, slots=True)
class Tokens:
    ids: list[int]
    """Everything generated, with the token that stopped it."""
    cached: int = 0
    """Prompt tokens that were not computed again."""
    label_mass: float | None = None
    """What `label_starts` asked for, where the server tells it."""


class TokenBackend(Protocol):
    context: int
    """Most tokens of prompt and reply together."""
    concurrency: int
    served_model: str

    async def complete(self, call: Completion) -> Tokens: ...
