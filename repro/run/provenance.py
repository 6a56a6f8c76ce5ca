"""What a run records about how it was made."""

import platform
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

from pydantic import BaseModel

from repro.problems.problem import Origin
from repro.resources import ROOT
from repro.run.store import Store

LIBRARIES = (
    "difficulty-repro", "torch", "transformers", "tokenizers", "vllm", "openai", "google-genai",
    "math-verify", "numpy", "pandas", "scipy", "trl", "peft", "bitsandbytes",
)  # fmt: skip


class Setup(BaseModel):
    """The study as the latest `reproduce` or `import` left it. The defaults describe an imported table."""

    profile: str = "imported"
    imported: bool = True
    demonstration: bool = False
    paper_protocol: bool = True
    trials: int | None = None
    """Solves for each problem; later trials in the store are not read. None reads all."""
    ratings: int | None = None
    seed: int | None = None
    origins: dict[str, Origin] = {}
    """Where each data set's problems came from."""
    targets: list[str] = []
    """Every target that has been asked for."""
    substitutes: dict[str, str] = {}
    rehearsal: bool = False
    """These two keep what an imported table's `standing` column said."""


def save_setup(store: Store, setup: Setup) -> None:
    store.put("run", "setup", setup.model_dump())


def read_setup(store: Store) -> Setup | None:
    """None for a run in which nothing has been planned or imported yet."""
    found = store.get("run", "setup")
    return Setup.model_validate(found) if found else None


def record_step(store: Store, step: str, **details: Any) -> None:
    """Note that `step` (reproduce, import, regrade) ran now, with this code and these JSON details."""
    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    entry = {"step": step, "commit": _commit(), "platform": platform.platform(), "versions": versions}
    store.put("steps", datetime.now(UTC).isoformat(), entry | details)


def read_steps(store: Store) -> dict[str, dict[str, Any]]:
    """Every recorded step, by its time, oldest first."""
    return store.items("steps")


def _commit() -> str | None:
    """The checkout's commit, with `-dirty` after local changes. An installed kit has only its version."""
    if not (ROOT / ".git").exists():
        return None
    command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    with suppress(FileNotFoundError):
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None
    return None
