"""A command that can't outlive this process, on the host or in a container, and why it failed."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from repro.core.errors import ReproError
from repro.core.redaction import redact
from repro.core.resources import cache_dir
from repro.serving import exit_with_parent
from repro.serving.gpus import Gpu

EXIT_WITH_PARENT = Path(exit_with_parent.__file__)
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

KEPT_BYTES = 1 << 20
ERROR = re.compile(r"\b\w*(?:Error|Exception): .+|\berror: .+")
# These only say that another process failed.
ECHO = re.compile(r"[Ss]ee (root cause|stack trace)|EngineDeadError")
REMEDIES = {
    "out of memory|KV cache|Free memory on device|No available memory": (
        "Free the GPUs or add some, or set REPRO_VLLM_ARGS='--max-model-len auto --max-num-seqs 16'."
    ),
    "driver on your system is too old|driver version is insufficient|unsupported display driver": (
        "Update the NVIDIA driver, or use a vLLM that was built for an older CUDA."
    ),
    "Failed to infer device type|No CUDA GPUs|Found no NVIDIA driver": (
        "vLLM sees no GPU: check `nvidia-smi`, and `repro doctor`."
    ),
    "Mamba cache blocks": "Free the GPUs or add some, or lower --max-num-seqs in REPRO_VLLM_ARGS.",
    "Failed to find C compiler": "Install gcc, or use --launcher docker.",
    "NCCL": "The GPUs can't talk to each other: try NCCL_P2P_DISABLE=1.",
    "are not supported for now|does not recognize this architecture|trust_remote_code": (
        "This vLLM doesn't know the model: name a newer one with REPRO_VLLM_IMAGE or REPRO_VLLM."
    ),
    "unrecognized arguments": "Check REPRO_VLLM_ARGS, and that vLLM is version 0.36 or later.",
    "path too long": "Set TMPDIR to a shorter path.",
    "SIGKILL": "The usual reason is that the machine ran out of main memory.",
}


@dataclass(frozen=True)
class ProcessSpec:
    command: Sequence[str]
    folder: Path
    """Private to this process, and writable by it. It holds the lock, the log and a server's socket."""
    gpus: Sequence[Gpu] = ()
    read: Sequence[Path] = ()
    """Files and folders that a container sees, each at its own path."""
    write: Sequence[Path] = ()
    environment: dict[str, str] = field(default_factory=dict)
    keeps_cache: bool = False
    """What it compiles is kept for its next start. On the host that needs no help."""


def require_posix() -> None:
    if not find_spec("fcntl"):
        raise ReproError(
            "The kit can't start vLLM or a trainer on Windows. Run it inside WSL, or name a server with --server."
        )


class Process(ABC):
    def __init__(self, spec: ProcessSpec) -> None:
        require_posix()
        import fcntl

        self.log = spec.folder / "log"
        self._status = spec.folder / "status"
        self._status.unlink(missing_ok=True)
        self.log.unlink(missing_ok=True)
        self.log.touch()
        self._stopping = threading.Lock()
        # Unlike flock, lockf isn't inherited by a forked child that could survive this process.
        self._lock = (spec.folder / "lock").open("wb")
        fcntl.lockf(self._lock, fcntl.LOCK_EX)

    @abstractmethod
    def running(self) -> bool: ...

    @abstractmethod
    def _kill(self) -> None:
        """End whatever is left."""

    def status(self) -> int | None:
        """The command's exit status, or minus its signal. None if its guard was killed with it."""
        return int(self._status.read_text()) if self._status.exists() else None

    def stop(self) -> None:
        """Returns when nothing of the process is left. Several threads may call it."""
        with self._stopping:
            if self._lock.closed:
                return
            self._lock.close()
            deadline = time.monotonic() + exit_with_parent.GRACE_SECONDS + 2
            while self.running() and time.monotonic() < deadline:
                time.sleep(0.05)
            self._kill()


class LocalProcess(Process):
    def __init__(self, spec: ProcessSpec) -> None:
        super().__init__(spec)
        environment = {name: value for name, value in os.environ.items() if not SECRET.search(name)}
        # As if its virtual environment were active: vLLM calls tools that are installed beside it.
        if folder := os.path.dirname(spec.command[0]):  # noqa: PTH120
            environment["PATH"] = os.pathsep.join([folder, *os.get_exec_path()])
        if spec.gpus:
            environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(str(gpu.index) for gpu in spec.gpus)
        self._process = subprocess.Popen(
            [sys.executable, "-I", EXIT_WITH_PARENT, spec.folder, *spec.command],
            env=environment | SECLUDED | spec.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def running(self) -> bool:
        """It doesn't reap the process, whose number must stay ours until its group has been killed."""
        if self._process.returncode is not None:
            return False
        try:
            return not os.waitid(os.P_PID, self._process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except ChildProcessError:  # another thread has just stopped it
            return False

    def _kill(self) -> None:
        """Waits for the whole group, since a killed worker holds its GPU's memory until it is gone."""
        deadline = time.monotonic() + DYING_SECONDS
        with suppress(OSError):  # macOS refuses a group of which only zombies are left
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        with suppress(OSError):  # nothing of the group is left
            while time.monotonic() < deadline:
                os.killpg(self._process.pid, 0)  # only asks, since the number may now be another's
                time.sleep(0.05)


def follow(process: Process) -> None:
    """Copy the process's output to stderr until it ends."""
    with process.log.open(encoding="utf-8", errors="replace", newline="") as log:
        while process.running():
            sys.stderr.write(redact(log.read()))
            time.sleep(0.2)
        sys.stderr.write(redact(log.read()))


def explain_failure(what: str, process: Process) -> str:
    """Keeps the end of the log, since the process's folder is about to go."""
    with process.log.open("rb") as log:
        log.seek(max(0, process.log.stat().st_size - KEPT_BYTES))
        text = redact(log.read().decode(errors="replace"))
    cause = cause_in(text) or _ending(process.status())
    remedy = next((f"{remedy} " for sign, remedy in REMEDIES.items() if re.search(sign, cause)), "")
    return f"{what}: {cause.rstrip('.')}. {remedy}Its log is {_keep(text)}"


def cause_in(log: str) -> str | None:
    """The last error that is more than the echo of another. Warnings quote errors that vLLM survives."""
    lines = [line for line in log.splitlines() if "WARNING" not in line and not ECHO.search(line)]
    return next((found[0][:500] for line in reversed(lines) if (found := ERROR.search(line))), None)


def _ending(status: int | None) -> str:
    if status is None or status < 0:
        return f"it was ended by {signal.Signals(-(status or -signal.SIGKILL)).name}"
    return f"it exited with status {status}"


def _keep(text: str) -> Path:
    folder = cache_dir() / "logs"
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=folder, prefix="gpu-", suffix=".log", delete=False) as file:
        file.write(text.encode())
    return Path(file.name)
