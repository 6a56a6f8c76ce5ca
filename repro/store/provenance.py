"""What a run records about how it was made: its set-up, its steps and its problems."""

import platform
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

from pydantic import BaseModel, TypeAdapter

from repro.core.records import Origin, Problem
from repro.core.resources import ROOT
from repro.store.database import Store

LIBRARIES = (
    "difficulty-repro", "torch", "transformers", "tokenizers", "vllm", "openai", "google-genai",
    "math-verify", "numpy", "pandas", "scipy", "trl", "peft", "bitsandbytes",
)  # fmt: skip

_CODEC = TypeAdapter(Problem)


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
    recording: str | None = None
    """The key of the recording that the samples are from."""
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


def save_problems(store: Store, problems: Sequence[Problem]) -> None:
    """Keep problems in the given order. Where one has changed, its samples lose the grades they had."""
    with store.transaction() as db:
        before = {(d, i): body for d, i, body in db.execute("SELECT dataset, problem_id, body FROM problems")}
        for position, problem in enumerate(problems):
            place, body = (problem.dataset, problem.id), _CODEC.dump_json(problem).decode()
            if before.get(place, body) != body:
                db.execute(
                    """DELETE FROM grades WHERE verdict != 'imported' AND sample IN (
                           SELECT id FROM samples WHERE variant IN (SELECT id FROM variants)
                           AND prompt IN (SELECT id FROM prompts WHERE dataset = ? AND problem_id = ?))""",
                    place,
                )
            db.execute(
                "INSERT OR REPLACE INTO problems VALUES (?, ?, ?, ?, ?)",
                (*place, position, problem.rating, body),
            )


def stored_problems(store: Store) -> dict[tuple[str, str], Problem]:
    """By (dataset, problem id), in the run's order."""
    rows = store.query("SELECT dataset, problem_id, body FROM problems ORDER BY position")
    return {(dataset, id_): _CODEC.validate_json(body) for dataset, id_, body in rows}
