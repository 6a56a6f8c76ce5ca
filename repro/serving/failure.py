"""From a dead job's log to a cause and a remedy."""

import re
import signal
import tempfile
from pathlib import Path

from repro.resources import cache_dir
from repro.serving.job import Job

KEPT_BYTES = 1 << 20
ERROR = re.compile(r"\b\w*(?:Error|Exception): .+|\berror: .+")
# These only say that another process failed.
ECHO = re.compile(r"[Ss]ee (root cause|stack trace)|EngineDeadError")
REMEDIES = {
    "out of memory|KV cache|Free memory on device|No available memory": (
        "Free the GPUs or add some, or set REPRO_VLLM_ARGS='--max-model-len auto --max-num-seqs 64'."
    ),
    "driver on your system is too old|driver version is insufficient|unsupported display driver": (
        "Update the NVIDIA driver, or use a vLLM that was built for an older CUDA."
    ),
    "Failed to infer device type|No CUDA GPUs|Found no NVIDIA driver": (
        "vLLM sees no GPU: check `nvidia-smi`, and `repro doctor`."
    ),
    "NCCL": "The GPUs can't talk to each other: try NCCL_P2P_DISABLE=1.",
    "are not supported for now|does not recognize this architecture|trust_remote_code": (
        "This vLLM doesn't know the model: name a newer one with REPRO_VLLM_IMAGE or REPRO_VLLM."
    ),
    "unrecognized arguments": "Check REPRO_VLLM_ARGS, and that vLLM is version 0.36 or later.",
    "path too long": "Set TMPDIR to a shorter path.",
    "SIGKILL": "The usual reason is that the machine ran out of main memory.",
}


def explain_failure(what: str, job: Job) -> str:
    """Keeps the end of the log, since the job's folder is about to go."""
    with job.log.open("rb") as log:
        log.seek(max(0, job.log.stat().st_size - KEPT_BYTES))
        text = log.read().decode(errors="replace")
    cause = cause_in(text) or _ending(job.status())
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
