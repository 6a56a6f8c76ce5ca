"""One model at one effort, with every setting that shapes its samples."""

from dataclasses import dataclass
from typing import Literal

type EngineKind = Literal["embedded", "vllm", "openai", "gemini", "chat"]
"""`chat` is any endpoint that speaks OpenAI's Chat Completions."""

OPEN_ENGINES = ("embedded", "vllm")
EFFORTS = ("none", "low", "medium")
PAPER_MODELS = (
    "deepseek-qwen3-8b",
    "deepseek-llama-8b",
    "qwen3-14b",
    "qwen3-32b",
    "gpt-5-mini",
    "gemini-2.5-flash",
)
"""A run uses one of these keys only for the paper's own model under the paper's settings."""
OPEN_MODELS = PAPER_MODELS[:4]


@dataclass(frozen=True)
class Adapter:
    path: str
    digest: str
    """Hash of the adapter's files. It, and not the path, is part of a sample's identity."""


@dataclass(frozen=True)
class Variant:
    model: str
    """The key under which samples are stored and reported."""
    effort: str
    engine: EngineKind
    source: str
    """A Hugging Face repository, a local folder, or an API's name for the model."""
    budget: int
    """Most thinking tokens; 0 turns thinking off."""
    max_tokens: int
    """Cap on thinking and answer together."""
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    reasoning_effort: str | None = None
    """The provider's own effort name, for APIs that take one in place of a budget."""
    revision: str | None = None
    """The commit of open weights, or the snapshot that an API must report having served."""
    endpoint: str | None = None
    """An API's base URL, where it is not the provider's own."""
    adapter: Adapter | None = None
    stands_for: str | None = None
    """The paper's model that this one substitutes for."""
    rehearsal: bool = False
    """Replies come from the loopback stand-in for an API, and never count as a reproduction."""
