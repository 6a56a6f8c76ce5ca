"""Everything that would stop vLLM from serving a run, found before any long download."""

import asyncio
import os
import shutil
import sys
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import docker

from repro.core.errors import ReproError
from repro.protocol.models import known_weights
from repro.protocol.variant import Variant
from repro.serving.command import users_arguments
from repro.serving.container import base_image, has_base, official_base
from repro.serving.fit import GIB, fit, need_of
from repro.serving.gpus import Gpu, required_gpus
from repro.serving.installation import installation_of
from repro.serving.launcher import (
    GPU_RUNTIME_REMEDY,
    Launcher,
    ServingOptions,
    choose_launcher,
    docker_client,
    local_vllm,
)
from repro.serving.process import require_posix
from repro.serving.servers import find_servers
from repro.serving.speculation import users_choice
from repro.serving.weights import cached_weights, list_files, weights_of

IMAGE_BYTES = 35 * GIB
"""An allowance for vLLM's image, packed and unpacked."""
LEAST_DRIVERS = {12: 525, 13: 580}
"""By CUDA's major version."""
OFFICIAL_CUDA = 13
TOOLKIT_PROGRAMS = ("nvidia-container-runtime-hook", "nvidia-cdi-hook")


def check_serving(variants: Sequence[Variant], options: ServingOptions) -> None:
    """For all of a run's vLLM variants. What needs no network is checked first."""
    by_source = defaultdict(list)
    for variant in variants:
        by_source[variant.source, variant.revision].append(variant)
    if options.servers:
        with ThreadPoolExecutor(1) as aside:  # the caller may be inside an event loop
            for same in by_source.values():
                aside.submit(asyncio.run, find_servers(same, options.servers)).result()
        return
    gpus = usable_gpus(options)
    for (source, revision), same in by_source.items():
        weights = weights_of(source, revision)
        if gpus:
            fit(source, weights, need_of(same, weights), gpus)
    for source, revision in by_source:
        _check_token(source, revision)
    files = [file for source, revision in by_source for file in list_files(source, revision)]
    _check_cache(sum(file.size for file in files if not file.present))


def usable_gpus(options: ServingOptions) -> list[Gpu]:
    """Raises unless vLLM can be started on them. It needs no network and no model."""
    gpus = required_gpus()
    check_launcher(choose_launcher(options.launcher), gpus)
    return gpus


def check_launcher(launcher: Launcher, gpus: Sequence[Gpu]) -> None:
    require_posix()
    users_arguments()
    users_choice()
    if launcher == "local":
        _check_installation(local_vllm(), gpus)
        return
    if sys.platform != "linux":
        raise ReproError("vLLM's image needs Linux. Name a server that runs elsewhere with --server.")
    with closing(docker_client()) as client:
        if gpus:
            _check_runtime(client)
            if base_image() == official_base():
                remedy = "set REPRO_VLLM_IMAGE to a vLLM image built for CUDA 12"
                _check_driver(official_base(), OFFICIAL_CUDA, gpus[0].driver, remedy)
        root = Path(client.info()["DockerRootDir"])
        if not has_base(client):
            _check_disk(root, IMAGE_BYTES, "vLLM's image needs", "Free some, or use --launcher local.")


def _check_runtime(client: docker.DockerClient) -> None:
    """Docker serves `--gpus` through a registered runtime, or through a hook that it finds on PATH."""
    if "nvidia" not in client.info()["Runtimes"] and not any(map(shutil.which, TOOLKIT_PROGRAMS)):
        raise ReproError(f"Docker has no GPU runtime. {GPU_RUNTIME_REMEDY}, or use --launcher local.")


def _check_installation(program: str, gpus: Sequence[Gpu]) -> None:
    """vLLM itself would find these faults only after loading the weights."""
    if not gpus or not (found := installation_of(program)):
        return
    if not found.cuda:
        raise ReproError(
            f"{program} is built without CUDA. Install vLLM's usual build, or set VLLM_TARGET_DEVICE=cpu."
        )
    _check_driver(program, found.cuda, gpus[0].driver, "install a vLLM built for an older CUDA")
    if not found.compiler:
        raise ReproError(f"{program} needs a C compiler for its kernels. Install gcc, or name one in CC.")
    if not found.header.exists():
        raise ReproError(
            f"{program} needs {found.header} for its kernels. Install that Python's -dev package."
        )


def _check_driver(what: str, cuda: int, driver: int, remedy: str) -> None:
    least = max((least for major, least in LEAST_DRIVERS.items() if major <= cuda), default=0)
    if driver < least and os.environ.get("VLLM_ENABLE_CUDA_COMPATIBILITY") != "1":
        raise ReproError(
            f"{what} needs NVIDIA driver {least} or later, and this machine has {driver}. Update it, or {remedy}. "
            "On data-centre GPUs, VLLM_ENABLE_CUDA_COMPATIBILITY=1 may do instead."
        )


def _check_token(source: str, revision: str | None) -> None:
    from huggingface_hub import get_token

    gated = source in known_weights() and known_weights()[source].gated
    if gated and not get_token() and not cached_weights(source, revision):
        raise ReproError(
            f"{source} is gated. Accept its terms at https://huggingface.co/{source}, then set HF_TOKEN."
        )


def _check_cache(missing: int) -> None:
    from huggingface_hub.constants import HF_HUB_CACHE

    remedy = "Free some, or set HF_HOME to a folder on a larger disk."
    _check_disk(Path(HF_HUB_CACHE).absolute(), missing, "The weights still to download need", remedy)


def _check_disk(folder: Path, needed: int, what: str, remedy: str) -> None:
    free = shutil.disk_usage(next(filter(os.path.exists, (folder, *folder.parents)))).free
    if free < needed:
        raise ReproError(
            f"{what} {needed / GIB:.0f} GiB in {folder}, which has {free / GIB:.0f} free. {remedy}"
        )
