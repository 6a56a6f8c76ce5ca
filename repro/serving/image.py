"""Building the GPU image, and running the kit's own code in it."""

import hashlib
import io
import os
import re
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal

import docker

from repro.console import say
from repro.errors import ReproError
from repro.resources import PACKAGE, ROOT
from repro.serving.container import ContainerJob
from repro.serving.download import files_in
from repro.serving.failure import explain_failure
from repro.serving.gpus import find_gpus
from repro.serving.job import Task, follow
from repro.serving.launcher import docker_client

DOCKERFILE = ROOT / "Dockerfile.gpu"
type Stage = Literal["serve", "tune"]


def official_base() -> str:
    return str(re.findall(r"^ARG BASE=(.+)$", DOCKERFILE.read_text(encoding="utf-8"), re.MULTILINE)[0])


def base_image() -> str:
    return os.environ.get("REPRO_VLLM_IMAGE") or official_base()


def has_base(client: docker.DockerClient) -> bool:
    return bool(client.images.list(base_image()))


def build_image(client: docker.DockerClient, stage: Stage) -> str:
    """Its tag. Docker's cache makes this instant when nothing has changed."""
    base = base_image()
    tag = f"difficulty-repro-gpu:{stage}-{hashlib.sha256(base.encode()).hexdigest()[:12]}"
    if not client.images.list(tag):
        say(
            f"Building the GPU image on {base}{'' if has_base(client) else ', a download of many gigabytes'}."
        )
    # The Dockerfile copies nothing, so it needs no context and builds from an installed kit too.
    events = client.api.build(
        fileobj=io.BytesIO(DOCKERFILE.read_bytes()),
        target=stage,
        tag=tag,
        buildargs={"BASE": base},
        network_mode="host",
        forcerm=True,
        decode=True,
    )
    output = ""
    for event in events:
        output += event.get("stream", "")
        if "error" in event:
            last_lines = "\n".join(output.strip().splitlines()[-8:])
            raise ReproError(
                f"The GPU image can't be built on {base}: {event['error']}\n{last_lines}\nCheck the network and "
                "the disk, name another vLLM image in REPRO_VLLM_IMAGE, or use --launcher local."
            )
    return tag


def run_in_image(
    module: str, arguments: Sequence[str], *, read: Sequence[Path], write: Sequence[Path]
) -> None:
    """`python -m module`, with the fine-tuning libraries and the GPUs. Each path appears under its own name."""
    code = [PACKAGE] if ROOT.is_relative_to(PACKAGE) else [PACKAGE, ROOT / "paper_targets"]
    # A model's files in the hub's cache are links out of their folder, so they are mounted one by one.
    inputs = [file for path in read for file in (files_in(path) if _is_model(path) else [path])]
    with closing(docker_client()) as client, tempfile.TemporaryDirectory(prefix="repro-") as folder:
        command = ["python3", "-m", module, *arguments]
        task = Task(
            command, Path(folder), find_gpus(), code + inputs, write, {"PYTHONPATH": str(PACKAGE.parent)}
        )
        job = ContainerJob(client, build_image(client, "tune"), task)
        try:
            follow(job)
        finally:
            job.stop()
        if job.status() != 0:
            raise ReproError(explain_failure(f"{module} failed in the GPU image", job))


def _is_model(path: Path) -> bool:
    return (path / "config.json").is_file()
