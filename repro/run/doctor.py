"""What this machine has, and which profiles it can run."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import Literal

from repro.backends.opening import EngineOptions, check_engines, with_engine
from repro.core.errors import ReproError
from repro.engines.api.access import keys_set
from repro.protocol.models import variants_of
from repro.protocol.profile import Profile, load_profile, profile_names
from repro.sandbox.selfcheck import self_check
from repro.serving.checks import check_launcher
from repro.serving.container import base_image, has_base
from repro.serving.fit import describe
from repro.serving.gpus import find_gpus
from repro.serving.launcher import docker_client, local_vllm


@dataclass(frozen=True)
class Finding:
    name: str
    state: Literal["yes", "no", "FAILED"]
    """`no` is something that the machine lacks. `FAILED` is something that it has, and that is unsafe or wrong."""
    detail: str


def sandboxes() -> Iterator[Finding]:
    for launcher in ("docker", "local"):
        started, *checks = self_check(launcher)
        if not started.passed:
            yield Finding(launcher, "no", started.detail)
        elif failed := [f"{check.name}: {check.detail}" for check in checks if not check.passed]:
            yield Finding(launcher, "FAILED", "; ".join(failed))
        else:
            yield Finding(launcher, "yes", f"passed all {len(checks)} checks ({started.detail})")


def engines() -> Iterator[Finding]:
    yield _finding("GPUs", _gpus)
    yield _finding("vLLM in Docker", _docker)
    yield _finding("vLLM, local", _local)
    yield _finding("embedded", partial(_installed, "local", "torch"))
    yield _finding("fine-tuning, local", partial(_installed, "finetune", "trl", "peft", "bitsandbytes"))
    yield _finding("cluster", partial(_installed, "ray", "ray"))


def keys() -> Iterator[Finding]:
    """Only whether each is set. None is shown, or sent anywhere."""
    from huggingface_hub import get_token

    for name, present in (keys_set() | {"HF_TOKEN": bool(get_token())}).items():
        yield Finding(name, "yes" if present else "no", "set" if present else "not set")


def profiles(options: EngineOptions, has_sandbox: bool) -> Iterator[Finding]:
    """By the checks that `repro reproduce` makes before it starts."""
    for profile in map(load_profile, profile_names()):
        if profile.recording:
            yield Finding(profile.name, "yes", profile.description)
        elif profile.models:
            faults = list(_faults(profile, options))
            faults += [] if has_sandbox else ["Its programs need a sound sandbox."]
            yield Finding(profile.name, "no" if faults else "yes", "\n".join(faults) or profile.description)


def speculation(profile: Profile, options: EngineOptions, seconds: float) -> Iterator[Finding]:
    from repro.run.speed_trial import try_speculation

    for source, outcome in try_speculation(profile, options, seconds):
        effect = f"Runs on these cards will {'use' if outcome.helps else 'go without'} it."
        yield Finding("helps", "yes" if outcome.helps else "no", f"{source}: {outcome.evidence}.\n{effect}")


def _faults(profile: Profile, options: EngineOptions) -> Iterator[str]:
    """The open models and the API models apart, so that a fault of one kind doesn't hide one of the other."""
    variants = variants_of(with_engine(profile, EngineOptions()))
    for is_open in (True, False):
        try:
            check_engines([v for v in variants if v.open_weights == is_open], options)
        except ReproError as error:
            yield str(error)


def _finding(name: str, look: Callable[[], str]) -> Finding:
    try:
        return Finding(name, "yes", look())
    except ReproError as error:
        return Finding(name, "no", str(error))


def _gpus() -> str:
    if gpus := find_gpus():
        return f"{describe(gpus)}, driver {gpus[0].driver}"
    raise ReproError("nvidia-smi is missing, or shows none that CUDA_VISIBLE_DEVICES allows.")


def _docker() -> str:
    check_launcher("docker", find_gpus())
    with closing(docker_client()) as client:
        state = "is here" if has_base(client) else "will be downloaded"
        return f"Docker {client.version()['Version']}; {base_image()} {state}"


def _local() -> str:
    check_launcher("local", find_gpus())
    return local_vllm()


def _installed(extra: str, *packages: str) -> str:
    try:
        return ", ".join(f"{package} {version(package)}" for package in packages)
    except PackageNotFoundError as error:
        raise ReproError(f"{error.name} is missing. Install the kit with the extra `{extra}`.") from error
