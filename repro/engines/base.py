"""What the scheduler asks of every engine."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from repro.problems.problem import Message
from repro.protocol.variant import Variant

type Finish = Literal["stop", "length", "refused"]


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


@dataclass(frozen=True, slots=True)
class Reply:
    response: str
    """The visible answer. For a rating, the bare label."""
    thinking: str | None
    """None where thinking is off or the provider hides it. Inserted text is not part of it."""
    thinking_tokens: int
    answer_tokens: int
    prompt_tokens: int
    finish: Finish
    served_model: str
    cut: bool = False
    """Thinking reached its budget and the paper's sentence was inserted."""
    cached_tokens: int = 0
    dollars: float = 0.0


class SampleError(Exception):
    """This request gave no sample. It is neither right nor wrong: it counts as missing until drawn again."""

    def __init__(self, reason: str, *, retry: bool = True) -> None:
        super().__init__(reason)
        self.retry = retry
        """False where asking again at once can't help, as with a prompt longer than the context."""


class Engine(ABC):
    concurrency: int
    """How many samples the scheduler should keep in flight."""
    detached = False
    """Its work goes on, and is picked up by the next run, when a draw is cancelled. So nobody need wait for it."""

    @abstractmethod
    async def draw(self, request: Request) -> Reply:
        """Raises SampleError if this sample failed, and ReproError if the run must stop."""

    def draw_nested(self, requests: Sequence[Request]) -> list[Awaitable[Reply]]:
        """Requests that differ only in their thinking budget. An engine may share their thinking."""
        return [self.draw(request) for request in requests]


class Journal(Protocol):
    """Durable notes in the run's store, for what must survive a kill: batch jobs, money spent, revisions."""

    def put(self, topic: str, key: str, value: Any) -> None:
        """Keep a JSON value. It is on disk when this returns."""

    def get(self, topic: str, key: str) -> Any:
        """The value, or None."""

    def items(self, topic: str) -> dict[str, Any]: ...
