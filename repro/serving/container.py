"""A job in the GPU image: no network, no capabilities, no keys, and only the files that it needs."""

import os
import stat
from contextlib import suppress
from itertools import chain
from pathlib import Path

import docker
from docker.types import DeviceRequest, Mount

from repro.errors import ReproError
from repro.serving.job import SECLUDED, TETHER, Job, Task
from repro.serving.launcher import GPU_RUNTIME_REMEDY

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


class ContainerJob(Job):
    def __init__(self, client: docker.DockerClient, image: str, task: Task) -> None:
        super().__init__(task)
        mounts = [_mount(path, read_only=True) for path in dict.fromkeys([TETHER, *task.read])]
        mounts += [_mount(path, read_only=False) for path in (task.folder, *task.write)]
        cards = DeviceRequest(device_ids=[gpu.uuid for gpu in task.gpus], capabilities=[["gpu"]])
        passed_on = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
        # A run that is killed between making a container and starting it leaves an idle one behind.
        with suppress(docker.errors.APIError):  # another run is sweeping
            client.containers.prune({"label": LABEL, "until": "10m"})
        try:
            self._container = client.containers.run(
                image,
                entrypoint=["python3", "-I", str(TETHER), str(task.folder)],
                command=list(task.command),
                user=_user(client, task),
                working_dir="/tmp",
                environment=ACCOUNT | SECLUDED | passed_on | task.environment,
                mounts=mounts,
                device_requests=[cards] if task.gpus else [],
                network_mode="none",
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                shm_size="16g",  # a limit, not a reservation; the cards of one replica exchange tensors there
                labels={LABEL: str(task.folder)},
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


def _user(client: docker.DockerClient, task: Task) -> str:
    """The user who runs the kit. For root it is nobody, if nobody can do the task."""
    if "name=rootless" in client.info().get("SecurityOptions", ()):
        return "0:0"  # which is the user who runs the engine
    files = chain([TETHER], task.read, *(path.rglob("*") for path in task.read))
    if os.getuid() or task.write or not all(file.stat().st_mode & stat.S_IROTH for file in files):
        return f"{os.getuid()}:{os.getgid()}"
    for path in (task.folder, *task.folder.rglob("*")):
        os.chown(path, NOBODY, NOBODY)
    return f"{NOBODY}:{NOBODY}"


def _refusal(explanation: str) -> str:
    if "unsatisfied condition: cuda" in explanation:
        remedy = "Update the NVIDIA driver, or set REPRO_VLLM_IMAGE to a vLLM image built for an older CUDA"
    elif any(word in explanation.lower() for word in ("device driver", "nvidia", "cdi")):
        remedy = GPU_RUNTIME_REMEDY
    else:
        remedy = "The engine must run on this machine and see its files"
    return f"Docker can't start the container: {explanation}. {remedy}, or use --launcher local."
