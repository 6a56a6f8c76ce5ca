"""A machine made to order: its nvidia-smi, its `vllm`, and a model folder without weights."""

import asyncio
import json
import os
import sys
import time
from pathlib import Path

import psutil
import pytest

from repro.backends.opening import EngineOptions, open_backend
from repro.engines.base import Completion
from repro.protocol.variant import Variant
from tests.tiny_model import tiny_tokenizer

# Written in the format of `nvidia-smi --query-gpu=... --format=csv,noheader,nounits`, not recorded from cards.
CARDS = {
    "4090": "NVIDIA GeForce RTX 4090, 24564, 24090, 8.9",
    "busy 4090": "NVIDIA GeForce RTX 4090, 24564, 9120, 8.9",
    "L4": "NVIDIA L4, 23034, 22564, 8.9",
    "L4 with a display": "NVIDIA L4, 23034, 21900, 8.9",
    "A10G": "NVIDIA A10G, 23028, 22502, 8.6",
    "T4": "Tesla T4, 15360, 14914, 7.5",
    "V100": "Tesla V100-SXM2-32GB, 32768, 32494, 7.0",
    "H100": "NVIDIA H100 80GB HBM3, 81559, 81008, 9.0",
    "GB10": "NVIDIA GB10, [N/A], [N/A], 12.1",
}
SETTINGS = (
    "CUDA_VISIBLE_DEVICES",
    "VLLM_TARGET_DEVICE",
    "VLLM_API_KEY",
    "REPRO_SPECULATION",
    "REPRO_VLLM_ARGS",
    "REPRO_VLLM_IMAGE",
)


def listing(*cards, driver="580.65.06"):
    return "".join(
        f"{n}, GPU-{n}{n}c0ffee-1111-2222, {CARDS[card]}, {driver}\n" for n, card in enumerate(cards)
    )


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


class Rig:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        fake = Path(__file__).with_name("fake_vllm.py")
        self.environment = {
            "PATH": f"{folder}:{os.environ['PATH']}",
            "FAKE_VLLM": str(folder),
            "REPRO_VLLM": str(script(folder / "fake", f'exec {sys.executable} {fake} "$@"')),
            "REPRO_CACHE": str(folder / "cache"),
        }
        self.install("4090")

    def install(self, *cards, **options):
        script(self.folder / "nvidia-smi", f"cat <<END\n{listing(*cards, **options)}END")

    def lines(self, name):
        file = self.folder / name
        return [json.loads(line) for line in file.read_text().split("\n")[:-1]] if file.exists() else []

    def survivors(self):
        pids = [start[name] for start in self.lines("starts") for name in ("pid", "worker")]
        return [pid for pid in pids if alive(pid)]


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def save_hollow_model(folder):
    tiny_tokenizer().save_pretrained(folder)
    shape = {
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "hidden_size": 32,
        "max_position_embeddings": 32768,
    }
    (folder / "config.json").write_text(json.dumps({"model_type": "llama", **shape}))
    (folder / "model.safetensors").write_bytes(bytes(64))
    return folder


def variant(source, **changes):
    settings = {"budget": 8, "max_tokens": 32, "temperature": 0.6, "top_p": 0.95, "top_k": 20} | changes
    return Variant("model", "low", "vllm", str(source), **settings)


def call(settings, number=0, tokens=4, **more):
    return Completion([0, 70, 71, 72], tokens, settings, number, f"group {number}", **more)


@pytest.fixture(scope="session")
def hollow_model(tmp_path_factory):
    return save_hollow_model(tmp_path_factory.mktemp("hollow"))


@pytest.fixture
def rig(tmp_path, monkeypatch):
    rig = Rig(tmp_path / "rig")
    for name in SETTINGS:
        monkeypatch.delenv(name, raising=False)
    for name, value in rig.environment.items():
        monkeypatch.setenv(name, value)
    return rig


@pytest.fixture
def serving(rig, hollow_model):
    """Runs `work(backend, variant)`, and checks that no process and no folder is left."""

    def run(work, **changes):
        async def main():
            settings = variant(hollow_model, **changes)
            async with open_backend([settings], EngineOptions()) as backend:
                return await work(backend, settings)

        try:
            return asyncio.run(main())
        finally:
            wait_until(lambda: not rig.survivors())
            assert not any(Path(value_of(start, "--uds")).parent.exists() for start in rig.lines("starts"))

    return run


def value_of(start, option):
    """The last wins, as with vLLM."""
    return [after for word, after in zip(start["words"], start["words"][1:], strict=False) if word == option][
        -1
    ]
