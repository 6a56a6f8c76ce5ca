"""The NVIDIA GPUs that this process may use."""

import csv
import os
import shutil
import subprocess
from dataclasses import dataclass

from repro.core.errors import ReproError

QUERY = "index,uuid,name,memory.total,memory.free,compute_cap,driver_version"
MIB = 1 << 20


@dataclass(frozen=True)
class Gpu:
    index: int
    """Its place in the order of the PCI bus."""
    uuid: str
    name: str
    total: int
    """Bytes of memory; 0 where the driver doesn't say, as with MIG slices and unified memory."""
    free: int
    capability: float
    driver: int
    """The driver's major version."""


def required_gpus() -> list[Gpu]:
    """The GPUs for vLLM. None only where the user says, with vLLM's own variable, that it is a CPU build."""
    if os.environ.get("VLLM_TARGET_DEVICE", "").lower() == "cpu":
        return []
    if gpus := find_gpus():
        return gpus
    raise ReproError(
        "vLLM needs an NVIDIA GPU, and there is none here: check `nvidia-smi` and CUDA_VISIBLE_DEVICES. "
        "Without one, name a server with --server or a cluster with --ray, or try --profile smoke."
    )


def find_gpus() -> list[Gpu]:
    """Empty where there is no NVIDIA driver, or no GPU that answers it."""
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", f"--query-gpu={QUERY}", "--format=csv,noheader,nounits"]
    try:
        listing = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
    except subprocess.TimeoutExpired as error:
        raise ReproError("nvidia-smi gave no answer in a minute. Reload the NVIDIA driver.") from error
    return visible(parse_gpus(listing), os.environ.get("CUDA_VISIBLE_DEVICES"))


def parse_gpus(listing: str) -> list[Gpu]:
    """nvidia-smi prints its warnings, and cards that have failed, among the rows."""
    rows = csv.reader(listing.splitlines(), skipinitialspace=True, quoting=csv.QUOTE_NONE)
    return [_gpu(*row) for row in rows if len(row) == QUERY.count(",") + 1 and row[0].isdecimal()]


def visible(gpus: list[Gpu], setting: str | None) -> list[Gpu]:
    """As CUDA reads CUDA_VISIBLE_DEVICES: indices or starts of UUIDs, up to the first that names nothing."""
    if setting is None:
        return gpus
    chosen = []
    for name in map(str.strip, setting.split(",")):
        named = [gpu for gpu in gpus if name == str(gpu.index) or (name and gpu.uuid.startswith(name))]
        if len(named) != 1:
            break
        chosen += named
    return list(dict.fromkeys(chosen))


def _gpu(index: str, uuid: str, name: str, total: str, free: str, capability: str, driver: str) -> Gpu:
    memory = int(_number(total)) * MIB, int(_number(free)) * MIB
    return Gpu(int(index), uuid, name, *memory, _number(capability), int(_number(driver.split(".")[0])))


def _number(text: str) -> float:
    """Unknown values are printed in brackets, like `[N/A]`."""
    return float(text) if text.replace(".", "", 1).isdecimal() else 0
