"""The token-level interface under budget forcing, which vLLM and the embedded engine both offer."""

from dataclasses import dataclass
from typing import Protocol

from repro.protocol.variant import Variant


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


@dataclass(frozen=True, slots=True)
class Tokens:
    ids: list[int]
    """Everything generated, with the token that stopped it."""
    cached: int = 0
    """Prompt tokens that were not computed again."""


class TokenBackend(Protocol):
    context: int
    """Most tokens of prompt and reply together."""
    concurrency: int
    served_model: str

    async def complete(self, call: Completion) -> Tokens: ...
