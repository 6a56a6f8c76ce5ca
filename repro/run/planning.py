"""From what a user names to a study: the one step that reads problem files."""

import shutil
from pathlib import Path
from typing import Literal

from repro.problems.load import load_datasets
from repro.problems.problem import Dataset
from repro.problems.user import load_user_problems
from repro.protocol.profile import Profile
from repro.protocol.study import Study, design_study
from repro.protocol.targets import find_targets

NAMED_SOURCES: dict[str, Literal["mini", "upstream"]] = {"mini": "mini", "upstream": "upstream"}


def plan_study(targets: list[str], profile: Profile) -> Study:
    wanted = find_targets(targets)
    if profile.engine is None:
        profile = profile.model_copy(update={"engine": "vllm" if shutil.which("nvidia-smi") else "embedded"})
    return design_study(wanted, profile, _datasets(profile))


def default_folder(profile: Profile) -> Path:
    return Path("runs") / profile.name


def _datasets(profile: Profile) -> list[Dataset]:
    if profile.problems:
        return [load_user_problems(profile.problems)]
    return load_datasets(NAMED_SOURCES.get(profile.data) or Path(profile.data), profile.datasets)
