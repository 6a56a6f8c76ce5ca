"""What the engines ask of a provider's client, in terms that are the same for all providers."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from repro.core.records import Finish
from repro.engines.base import Request
from repro.protocol.variant import Variant

CONNECT_SECONDS = 10
LABEL_TOKENS = 1024
BUSY = re.compile(r"overload|high demand|capacity|busy|loading|queue is full|slow down", re.IGNORECASE)

type Trouble = Literal[
    "throttled", "busy", "unreachable", "lost", "rejected", "denied", "credit", "absent", "invalid"
]
"""The first three are refusals before generation, which are not billed and may pass. For a `lost` reply,
generation had or may have begun, and may be billed. `rejected` concerns one prompt."""


type JobState = Literal["running", "done", "expired", "cancelled", "failed", "queue_full"]


class Fault(Exception):
    """A call that brought no reply. Its text holds no key."""

    def __init__(self, trouble: Trouble, text: str, wait: float = 0.0, status: int | None = None) -> None:
        super().__init__(text)
        self.trouble = trouble
        self.status = status
        self.wait = wait
        """Seconds that the server asked for before another try."""


class Stall(Fault):
    def __init__(self) -> None:
        super().__init__("lost", "the server fell silent")


@dataclass(frozen=True, slots=True)
class ApiReply:
    """A reply as the provider gave it. It is paid for, whether or not it makes a sample."""

    text: str
    finish: Finish
    served: str
    prompt_tokens: int
    thinking_tokens: int
    answer_tokens: int
    cached_tokens: int = 0
    cache_written_tokens: int = 0
    thinking: str | None = None
    failure: str | None = None
    """Why the provider, and not the model, ended the reply."""
    ending: str | None = None
    """A Chat Completions endpoint's own finish reason."""

    @property
    def output_tokens(self) -> int:
        return self.thinking_tokens + self.answer_tokens


@dataclass(frozen=True)
class JobStatus:
    state: JobState
    results: dict[str, ApiReply | Fault] = field(default_factory=dict)
    """By request key, once the job has ended. Any may be absent."""
    reason: str = ""


class Client(Protocol):
    """Every method raises Fault, and none retries: each attempt has to pass through the spending cap."""

    async def send(self, request: Request, beat: Callable[[], None]) -> ApiReply:
        """Calls `beat` at every sign of generation. It sets no time limit, for the engine watches those signs."""

    async def close(self) -> None: ...


class BatchClient(Client, Protocol):
    streams: bool
    """Whether `send` asks for a stream."""

    async def create_job(self, name: str, requests: list[Request]) -> str:
        """The provider's id for a new job, which carries `name` so that it can be found again."""

    async def find_job(self, name: str) -> str | None: ...

    async def read_job(self, job_id: str, keys: list[str]) -> JobStatus: ...


def thinking_limit(variant: Variant) -> int | None:
    """The most thinking that passes as keeping to the budget. None for a named effort or a provider's soft budget."""
    if variant.reasoning_effort or (variant.provider and variant.budget):
        return None
    return variant.budget and variant.budget * 5 // 4 + 64  # a hard cut may still add a closing sentence


def output_cap(request: Request) -> int:
    return reply_cap(request.variant, rating=request.labels is not None)


def reply_cap(variant: Variant, rating: bool) -> int:
    """A rating needs only its thinking and a label, and a low cap ties up less of the spending cap."""
    if not rating or (variant.reasoning_effort and variant.budget):
        return variant.max_tokens
    soft_overrun = variant.budget and 2 * variant.budget + 1024
    return min(variant.max_tokens, (thinking_limit(variant) or soft_overrun) + LABEL_TOKENS)


def prompt_bound(request: Request) -> int:
    """No tokenizer makes more tokens than there are bytes. The rest covers the template and the label schema."""
    return 256 + sum(len(message.content.encode()) + 16 for message in request.messages)


def label_schema(labels: tuple[str, ...]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {"answer": {"type": "string", "enum": list(labels)}},
        "required": ["answer"],
        "additionalProperties": False,
    }


def trouble_of(status: int, message: str) -> Trouble:
    """What an HTTP status means where the body gives no code."""
    # A proxy also answers 503 when it gives up on a long reply, so only the server's words make it a refusal.
    if status == 529 or (status == 503 and BUSY.search(message)):
        return "busy"
    named: dict[int, Trouble] = {
        401: "denied",
        402: "credit",
        403: "denied",
        404: "absent",
        408: "lost",
        409: "busy",
        410: "absent",
        413: "rejected",
        429: "throttled",
        499: "lost",
        501: "invalid",
    }
    return named.get(status, "lost" if status >= 500 else "invalid")


@contextmanager
def well_formed() -> Iterator[None]:
    """Around the reading of a reply. The error is left out of the fault, since it can quote the body."""
    try:
        yield
    except LookupError, TypeError, ValueError, AttributeError, OverflowError:
        raise Fault("lost", "the reply is not in the API's format, or has no token counts") from None
