"""The plan of a study, less what a run already holds."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

from repro.backends.opening import EngineOptions
from repro.cost.plan import make_plan, outline_study, recorded_plan
from repro.protocol.profile import Profile
from repro.protocol.recordings import all_recordings
from repro.store.database import holds_run, read_run


def plan_run(
    targets: list[str],
    profile: Profile,
    folder: Path,
    servers: tuple[str, ...],
    batch: bool | None,
    literal: bool,
    gpu: str | None,
) -> dict[str, Any]:
    if profile.recording:
        return recorded_plan(targets, profile, all_recordings()[profile.recording])
    if gpu is not None:
        profile = profile.model_copy(update={"engine": "vllm"})
    with read_run(folder) if holds_run(folder) else nullcontext() as store:
        return make_plan(
            outline_study(targets, profile, EngineOptions(servers), store), store, batch, literal, gpu
        )
