"""The two ways to start vLLM: in the GPU image, or from an installation on this machine."""

import os
import shutil
import sysconfig
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import docker

from repro.core.errors import ReproError

type Launcher = Literal["docker", "local"]
GPU_RUNTIME_REMEDY = (
    "Install the NVIDIA Container Toolkit, run `sudo nvidia-ctk runtime configure --runtime=docker` "
    "and restart Docker"
)
INSTALL = "Install vllm==0.36.0 in a virtual environment of its own, and put `vllm` on PATH or name it in REPRO_VLLM"


@dataclass(frozen=True)
class ServingOptions:
    servers: tuple[str, ...] = ()
    """vLLM servers that the user runs: `http://host:port` or `unix:/path`."""
    launcher: Launcher | None = None
    """How the kit starts vLLM itself. None picks Docker where an engine answers."""
    speculate: bool | None = None
    """None follows REPRO_SPECULATION, and without that the kit's own choice."""


def choose_launcher(asked: Launcher | None) -> Launcher:
    """Docker where an engine answers, unless the user has named an installation."""
    if asked:
        return asked
    if not os.environ.get("REPRO_VLLM"):
        with suppress(ReproError):
            docker_client().close()
            return "docker"
    return "local"


def docker_client() -> docker.DockerClient:
    try:
        client = docker.from_env(timeout=600)
    except docker.errors.DockerException as error:
        raise ReproError(
            "No Docker engine answers. Start Docker and join the group `docker`, or use --launcher local."
        ) from error
    return client


def local_vllm() -> str:
    if named := os.environ.get("REPRO_VLLM"):
        if found := shutil.which(named):
            return found
        raise ReproError(f"REPRO_VLLM is {named}, which is not a program. Set it to the path of `vllm`.")
    if found := shutil.which("vllm") or shutil.which("vllm", path=sysconfig.get_path("scripts")):
        return found
    raise ReproError(
        f"There is no vLLM to start. {INSTALL}; or start Docker; or name a running server with --server."
    )
