"""The GPU image, and a process in it: no network, no capabilities, no keys, and only the files that it needs."""

import hashlib
import io
import os
import re
import stat
import tempfile
from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Literal

import docker
from docker.types import DeviceRequest, Mount

from repro.core.console import say
from repro.core.errors import ReproError
from repro.core.resources import PACKAGE, ROOT, cache_dir
from repro.serving.gpus import find_gpus
from repro.serving.launcher import GPU_RUNTIME_REMEDY, docker_client
from repro.serving.process import EXIT_WITH_PARENT, SECLUDED, Process, ProcessSpec, explain_failure, follow
from repro.serving.weights import files_in

LABEL = "difficulty-repro.gpu"
NOBODY = 65534
PASSED_ON = (
    "VLLM_TARGET_DEVICE",
    "VLLM_CPU_OMP_THREADS_BIND",
    "VLLM_ENABLE_CUDA_COMPATIBILITY",
    "NCCL_P2P_DISABLE",
)
# The user has no entry in the image's passwd file, and torch wants a name and a home.
ACCOUNT = {"HOME": "/tmp", "USER": "repro", "LOGNAME": "repro"}
KEPT_HOME = "/var/cache/repro"
"""vLLM, Triton, FlashInfer and the CUDA driver all keep what they compile under the home folder."""

DOCKERFILE = ROOT / "Dockerfile.gpu"
type Stage = Literal["serve", "tune"]


class ContainerProcess(Process):
    def __init__(self, client: docker.DockerClient, image: str, spec: ProcessSpec) -> None:
        super().__init__(spec)
        mounts = [_mount(path, read_only=True) for path in dict.fromkeys([EXIT_WITH_PARENT, *spec.read])]
        mounts += [_mount(path, read_only=False) for path in (spec.folder, *spec.write)]
        user, account = _user(client, spec), ACCOUNT
        if spec.keeps_cache:
            mounts.append(Mount(KEPT_HOME, str(_kept_home(spec, user)), type="bind"))
            account = ACCOUNT | {"HOME": KEPT_HOME, "VLLM_CACHE_ROOT": f"{KEPT_HOME}/.cache/vllm"}
        cards = DeviceRequest(device_ids=[gpu.uuid for gpu in spec.gpus], capabilities=[["gpu"]])
        passed_on = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
        # A run that is killed between making a container and starting it leaves an idle one behind.
        with suppress(docker.errors.APIError):  # another run is sweeping
            client.containers.prune({"label": LABEL, "until": "10m"})
        try:
            self._container = client.containers.run(
                image,
                entrypoint=["python3", "-I", str(EXIT_WITH_PARENT), str(spec.folder)],
                command=list(spec.command),
                user=user,
                working_dir="/tmp",
                environment=account | SECLUDED | passed_on | spec.environment,
                mounts=mounts,
                device_requests=[cards] if spec.gpus else [],
                network_mode="none",
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                shm_size="16g",  # a limit, not a reservation; the cards of one replica exchange tensors there
                labels={LABEL: str(spec.folder)},
                use_config_proxy=False,  # a proxy's address can hold a password
                auto_remove=True,
                detach=True,
            )
        except docker.errors.APIError as error:
            self._lock.close()
            raise ReproError(_refusal(str(error.explanation))) from error

    def running(self) -> bool:
        try:
            self._container.reload()
        except docker.errors.NotFound, OSError:
            return False
        return self._container.status in ("running", "paused")

    def _kill(self) -> None:
        # Docker answers with an error when it is already removing the container, or has done so.
        with suppress(OSError):
            self._container.remove(force=True)
        with suppress(OSError):
            self._container.wait(condition="removed", timeout=60)


def _mount(path: Path, *, read_only: bool) -> Mount:
    return Mount(str(path.absolute()), str(path.resolve()), type="bind", read_only=read_only)


def _user(client: docker.DockerClient, spec: ProcessSpec) -> str:
    """The user who runs the kit. For root it is nobody, if nobody can do the task."""
    if "name=rootless" in client.info().get("SecurityOptions", ()):
        return "0:0"  # which is the user who runs the engine
    files = chain([EXIT_WITH_PARENT], spec.read, *(path.rglob("*") for path in spec.read))
    if os.getuid() or spec.write or not all(file.stat().st_mode & stat.S_IROTH for file in files):
        return f"{os.getuid()}:{os.getgid()}"
    for path in (spec.folder, *spec.folder.rglob("*")):
        os.chown(path, NOBODY, NOBODY)
    return f"{NOBODY}:{NOBODY}"


def _kept_home(spec: ProcessSpec, user: str) -> Path:
    """It holds code that a container wrote, so only containers ever load it.

    There is one for each kind of card, which vLLM's own keys don't tell apart, and for each user.
    """
    card = re.sub(r"\W+", "-", spec.gpus[0].name) if spec.gpus else "CPU"
    uid, gid = map(int, user.split(":"))
    home = cache_dir().resolve() / "compiled" / f"{card}-{uid}"
    try:
        home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        home.mkdir(exist_ok=True)
        if os.getuid() == 0:
            os.chown(home, uid, gid)
    except OSError as error:
        raise ReproError(
            f"Can't write {home}: {error.strerror}. Name another place in REPRO_CACHE."
        ) from error
    return home


def _refusal(explanation: str) -> str:
    if "unsatisfied condition: cuda" in explanation:
        remedy = "Update the NVIDIA driver, or set REPRO_VLLM_IMAGE to a vLLM image built for an older CUDA"
    elif any(word in explanation.lower() for word in ("device driver", "nvidia", "cdi")):
        remedy = GPU_RUNTIME_REMEDY
    else:
        remedy = "The engine must run on this machine and see its files"
    return f"Docker can't start the container: {explanation}. {remedy}, or use --launcher local."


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
        spec = ProcessSpec(
            command, Path(folder), find_gpus(), code + inputs, write, {"PYTHONPATH": str(PACKAGE.parent)}
        )
        process = ContainerProcess(client, build_image(client, "tune"), spec)
        try:
            follow(process)
        finally:
            process.stop()
        if process.status() != 0:
            raise ReproError(explain_failure(f"{module} failed in the GPU image", process))


def _is_model(path: Path) -> bool:
    return (path / "config.json").is_file()
