"""Served log-probabilities against a reference, on small random models with the settings of the paper's."""

import asyncio
import dataclasses
import json

import numpy as np
import pytest
from safetensors.torch import load_file, save_file

from repro.backends.opening import EngineOptions, open_backend
from repro.core.errors import ReproError
from repro.engines.base import Completion
from repro.protocol.models import known_models
from repro.serving.overrides import require_overrides
from repro.store.database import write_run
from repro.store.pinning import pinned
from tests.engines.reference_model import log_probabilities
from tests.engines.scripted import variant
from tests.tiny_model import save_tiny_model

# The publishers' settings, but for the sizes. Models that differ only in size share an entry.
SHARED = {
    "attention_bias": False,
    "hidden_act": "silu",
    "tie_word_embeddings": False,
    "torch_dtype": "bfloat16",
}
QWEN3 = SHARED | {
    "architectures": ["Qwen3ForCausalLM"], "model_type": "qwen3", "head_dim": 128, "rms_norm_eps": 1e-6,
    "rope_theta": 1_000_000, "rope_scaling": None, "max_position_embeddings": 40_960,
    "sliding_window": None, "use_sliding_window": False, "max_window_layers": 2,
}  # fmt: skip
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32_768}
CONFIGS = {
    "qwen3": QWEN3,
    "deepseek-qwen3": QWEN3 | {
        "max_position_embeddings": 131_072, "rope_scaling": YARN | {"attn_factor": 0.8782488562869419},
    },
    "llama": SHARED | {
        "architectures": ["LlamaForCausalLM"], "model_type": "llama", "rms_norm_eps": 1e-5, "mlp_bias": False,
        "pretraining_tp": 1, "rope_theta": 500_000.0, "max_position_embeddings": 131_072,
        "rope_scaling": {
            "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
            "original_max_position_embeddings": 8192,
        },
    },
}  # fmt: skip
SIZES = {"hidden_size": 256, "intermediate_size": 64, "num_attention_heads": 2, "num_key_value_heads": 1}
TOKENS = np.random.default_rng(0).integers(2, 260, 601).tolist()
PLACES = range(40, len(TOKENS), 40)
TOLERANCE = 1e-3


def save_model(folder, name):
    """With a config.json in the publishers' layout, which transformers no longer writes."""
    config = CONFIGS[name]
    save_tiny_model(folder, config["model_type"], head_dim=128, initializer_range=0.08, **SIZES)
    file = folder / "model.safetensors"  # numpy has no bfloat16, so the weights only take its values
    save_file({key: each.bfloat16().float() for key, each in load_file(file).items()}, file, {"format": "pt"})
    written = json.loads((folder / "config.json").read_text())
    kept = {key: written[key] for key in (*SIZES, "num_hidden_layers", "vocab_size", "eos_token_id")}
    (folder / "config.json").write_text(json.dumps(config | kept))
    return folder


def as_run(folder, engine):
    with write_run(folder / "run") as store:
        return pinned(variant(8, source=folder, engine=engine), store)


async def served(backend, settings):
    calls = (Completion(TOKENS[:at], 1, settings, 0, "group", label_starts=(TOKENS[at],)) for at in PLACES)
    return np.log([drawn.label_mass for drawn in await asyncio.gather(*map(backend.complete, calls))])


def embedded(settings):
    async def weigh():
        async with open_backend([settings], EngineOptions()) as backend:
            return await served(backend, settings)

    return asyncio.run(weigh())


def gap(found, folder, **changes):
    reference = log_probabilities(folder, TOKENS, **changes)
    return np.abs(found - [reference[at - 1, TOKENS[at]] for at in PLACES]).max()


@pytest.mark.parametrize("name", CONFIGS)
def test_the_embedded_engine_gives_the_reference_s_probabilities(tmp_path, name):
    settings = as_run(save_model(tmp_path, name), "embedded")
    assert bool(settings.config_overrides) == (name == "deepseek-qwen3")
    found = embedded(settings)
    assert gap(found, tmp_path) < TOLERANCE
    misread = {"rope_scaling": None} if CONFIGS[name]["rope_scaling"] else {"rope_theta": 10_000}
    assert gap(found, tmp_path, **misread) > 20 * TOLERANCE


def test_without_its_overrides_deepseek_s_qwen3_is_another_model(tmp_path):
    settings = as_run(save_model(tmp_path, "deepseek-qwen3"), "embedded")
    assert json.loads(settings.config_overrides) == known_models()["deepseek-qwen3-8b"].config_overrides
    found = embedded(dataclasses.replace(settings, config_overrides=None))
    assert gap(found, tmp_path, rope_scaling=YARN) < TOLERANCE
    assert gap(found, tmp_path) > 100 * TOLERANCE


def test_vllm_gives_the_reference_s_probabilities_and_shows_its_overrides(tmp_path, vllm_venv, monkeypatch):
    environment = {
        "REPRO_VLLM": str(vllm_venv / "bin" / "vllm"),
        "REPRO_VLLM_ARGS": "--kv-cache-memory-bytes 64M --dtype float32 --enable-scale-out",
        "REPRO_CACHE": str(tmp_path / "cache"),
        "VLLM_TARGET_DEVICE": "cpu",
        "VLLM_CPU_OMP_THREADS_BIND": "nobind",
        "CUDA_VISIBLE_DEVICES": "",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    settings = as_run(save_model(tmp_path, "deepseek-qwen3"), "vllm")

    async def weigh():
        async with open_backend([settings], EngineOptions(launcher="local")) as backend:
            [address] = backend._fleet.addresses
            await require_overrides(address, settings)
            with pytest.raises(ReproError, match="has other ones"):
                await require_overrides(address, dataclasses.replace(settings, config_overrides="{}"))
            return await served(backend, settings)

    found = asyncio.run(weigh())
    assert gap(found, tmp_path) < TOLERANCE
    assert gap(found, tmp_path, rope_scaling=YARN) > 100 * TOLERANCE
