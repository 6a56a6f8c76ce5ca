"""From what a user names to a study: the one step that reads problem files."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from repro.engines.options import EngineOptions
from repro.problems.load import load_datasets
from repro.problems.problem import DATASETS, Dataset
from repro.problems.user import load_user_problems
from repro.protocol.profile import Profile
from repro.protocol.study import Study, design_study
from repro.protocol.targets import find_targets

NAMED_SOURCES: dict[str, Literal["mini", "upstream"]] = {"mini": "mini", "upstream": "upstream"}


def plan_study(targets: list[str], profile: Profile, options: EngineOptions) -> Study:
    wanted = find_targets(targets)
    datasets = load_problems(profile.data, profile.problems, profile.datasets)
    return design_study(wanted, with_engine(profile, options), datasets)


def with_engine(profile: Profile, options: EngineOptions) -> Profile:
    """Naming a vLLM server or launcher chooses vLLM. A profile without an engine takes what the machine suits."""
    wants_vllm = (
        options.servers or options.launcher or (profile.engine is None and shutil.which("nvidia-smi"))
    )
    return profile.model_copy(update={"engine": "vllm" if wants_vllm else profile.engine or "embedded"})


def load_problems(
    data: str | None, file: Path | None, keys: Sequence[str] = tuple(DATASETS)
) -> list[Dataset]:
    """The user's own file if there is one, else the data sets from `mini`, `upstream` or a folder."""
    if file:
        return [load_user_problems(file)]
    return load_datasets(NAMED_SOURCES.get(data) or Path(data), keys) if data else []


def default_folder(profile: Profile) -> Path:
    return Path("runs") / profile.name
