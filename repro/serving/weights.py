"""How much memory a model's weights and its attention cache take."""

import json
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from repro.engines.weights import loading
from repro.errors import ReproError
from repro.resources import ROOT
from repro.serving.download import list_files

BYTES_PER_NUMBER = 2


@dataclass(frozen=True)
class Weights:
    size: int
    """Bytes, once loaded."""
    layers: int
    """Those that keep keys and values."""
    heads: int
    kv_heads: int
    head_size: int
    context: int
    """Most tokens that the model is made for."""
    gated: bool = False
    """The hub is known to ask for a token."""

    @property
    def cache_bytes_per_token(self) -> int:
        return 2 * self.layers * self.kv_heads * self.head_size * BYTES_PER_NUMBER


@cache
def known_weights() -> dict[str, Weights]:
    """The paper's, by source."""
    table = tomllib.loads((ROOT / "paper_targets" / "study" / "weights.toml").read_text(encoding="utf-8"))
    return {source: Weights(**facts) for source, facts in table.items()}


def weights_of(source: str, revision: str | None) -> Weights:
    """For a model that isn't the paper's, this fetches its config.json and nothing larger."""
    from huggingface_hub import hf_hub_download

    if source in known_weights():
        return known_weights()[source]
    size = sum(file.size for file in list_files(source, revision) if file.name.endswith(".safetensors"))
    with loading(source):
        local = Path(source, "config.json")
        file = local if Path(source).is_dir() else hf_hub_download(source, "config.json", revision=revision)
        config = json.loads(Path(file).read_bytes())
    try:
        return from_config(config, size)
    except KeyError as error:
        raise ReproError(
            f"The config.json of {source} has no {error}, so the kit can't fit it to this machine. "
            "Serve it yourself and name the server with --server."
        ) from error


def from_config(config: dict[str, Any], size_on_disk: int) -> Weights:
    config = config | config.get("text_config", {})
    heads = config["num_attention_heads"]
    # vLLM loads 32-bit weights as 16-bit ones.
    halved = "float32" in (config.get("dtype"), config.get("torch_dtype"))
    return Weights(
        size=size_on_disk // 2 if halved else size_on_disk,
        # The cache of a sliding or linear layer doesn't grow with the context.
        layers=(config.get("layer_types") or []).count("full_attention") or config["num_hidden_layers"],
        heads=heads,
        kv_heads=config.get("num_key_value_heads") or heads,
        head_size=config.get("head_dim") or config["hidden_size"] // heads,
        context=config["max_position_embeddings"],
    )
