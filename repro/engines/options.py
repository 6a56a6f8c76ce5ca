"""How engines are reached and paid for. None of this changes what a sample is."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class EngineOptions:
    servers: tuple[str, ...] = ()
    """vLLM servers that the user runs: `http://host:port` or `unix:/path`."""
    launcher: Literal["docker", "local"] | None = None
    """How the kit starts vLLM itself. None picks Docker where an engine answers."""
    ray_address: str | None = None
    batch: bool | None = None
    """Use the providers' Batch APIs. None decides by the run's size."""
    max_dollars: float | None = None
    """Most that the run may spend, earlier invocations included."""
    concurrency: int | None = None
    """Samples in flight on each engine. None takes the engine's default."""
