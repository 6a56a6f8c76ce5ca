"""A command that can't outlive this process, on the host or in a container."""

import fcntl
import os
import re
import signal
import subprocess
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from repro.serving import tether
from repro.serving.gpus import Gpu

TETHER = Path(tether.__file__)
DYING_SECONDS = 10
SECRET = re.compile(r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)(_|$)", re.IGNORECASE)

SECLUDED = {
    "HF_HUB_OFFLINE": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    # vLLM's processes talk to each other over loopback, and it looks for no other address.
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    # Seeded requests never use this sampler, and an install from pip would need nvcc to build it at start-up.
    "VLLM_USE_FLASHINFER_SAMPLER": "0",
    "PYTHONUNBUFFERED": "1",
}


@dataclass(frozen=True)
class Task:
    command: Sequence[str]
    folder: Path
    """Private to this task, and writable by it. It holds the lock, the log and a server's socket."""
    gpus: Sequence[Gpu] = ()
    read: Sequence[Path] = ()
    """Files and folders that a container sees, each at its own path."""
    write: Sequence[Path] = ()
    environment: dict[str, str] = field(default_factory=dict)


class Job(ABC):
    def __init__(self, task: Task) -> None:
        self.log = task.folder / "log"
        self._status = task.folder / "status"
        self._status.unlink(missing_ok=True)
        self.log.unlink(missing_ok=True)
        self.log.touch()
        self._stopping = threading.Lock()
        # Unlike flock, lockf isn't inherited by a forked child that could survive this process.
        self._lock = (task.folder / "lock").open("wb")
        fcntl.lockf(self._lock, fcntl.LOCK_EX)

    @abstractmethod
    def running(self) -> bool: ...

    @abstractmethod
    def _kill(self) -> None:
        """End whatever is left."""

    def status(self) -> int | None:
        """The command's exit status, or minus its signal. None if the tether was killed with it."""
        return int(self._status.read_text()) if self._status.exists() else None

    def stop(self) -> None:
        """Returns when nothing of the job is left. Several threads may call it."""
        with self._stopping:
            if self._lock.closed:
                return
            self._lock.close()
            deadline = time.monotonic() + tether.GRACE_SECONDS + 2
            while self.running() and time.monotonic() < deadline:
                time.sleep(0.05)
            self._kill()


class LocalJob(Job):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        environment = {name: value for name, value in os.environ.items() if not SECRET.search(name)}
        # As if its virtual environment were active: vLLM calls tools that are installed beside it.
        if folder := os.path.dirname(task.command[0]):  # noqa: PTH120
            environment["PATH"] = os.pathsep.join([folder, *os.get_exec_path()])
        if task.gpus:
            environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(str(gpu.index) for gpu in task.gpus)
        self._process = subprocess.Popen(
            [sys.executable, "-I", TETHER, task.folder, *task.command],
            env=environment | SECLUDED | task.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def running(self) -> bool:
        return self._process.poll() is None

    def _kill(self) -> None:
        """Waits for the whole group, since a killed worker holds its GPU's memory until it is gone."""
        deadline = time.monotonic() + DYING_SECONDS
        with suppress(OSError):  # nothing of the group is left
            while time.monotonic() < deadline:
                os.killpg(self._process.pid, signal.SIGKILL)
                self._process.wait()
                time.sleep(0.05)
        self._process.wait()


def follow(job: Job) -> None:
    """Copy the job's output to stderr until it ends."""
    with job.log.open(encoding="utf-8", errors="replace", newline="") as log:
        while job.running():
            sys.stderr.write(log.read())
            time.sleep(0.2)
        sys.stderr.write(log.read())
