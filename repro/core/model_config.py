"""A model's config.json: what the engines would misread in it, and the overrides that mend that."""

import json
import math
from typing import Any

from repro.core.errors import ReproError
from repro.core.hub import loading, model_file

UNREAD = "attn_factor"
"""It multiplies YaRN's attention scale. vLLM once read it; now vLLM and transformers both pass over it."""


def needed_overrides(source: str, revision: str | None, *, download: bool = True) -> str | None:
    """For `Variant.config_overrides`. None for a model that needs none."""
    if UNREAD.encode() not in (model_file(source, revision, "config.json", download=download) or b""):
        return None  # known without the seconds that importing transformers takes
    config = load_config(source, revision)
    text = config.get_text_config()
    rope = getattr(text, "rope_parameters", None) or {}
    if (mended := _mended(rope, source)) == rope:
        return None
    # The whole dictionary is given, because vLLM replaces it and would otherwise lose `rope_theta`.
    overrides = {"rope_parameters": mended}
    return json.dumps(overrides if text is config else {"text_config": overrides}, sort_keys=True)


def _mended(rope: dict[str, Any], source: str) -> dict[str, Any]:
    if rope.get("rope_type") != "yarn":  # some models have one dictionary for each kind of layer
        return {key: _mended(each, source) if isinstance(each, dict) else each for key, each in rope.items()}
    if rope.get(UNREAD) in (None, 1) or rope.get("attention_factor") is not None:
        return rope
    if rope.get("mscale_all_dim"):
        raise ReproError(
            f"The config.json of {source} has both {UNREAD} and mscale_all_dim, which vLLM can't apply together. "
            "Give the model a file with its own `config_overrides`."
        )
    usual = 1 + 0.1 * math.log(max(rope["factor"], 1))
    kept = {key: value for key, value in rope.items() if key != UNREAD}
    return kept | {"attention_factor": round(usual * rope[UNREAD], 12)}


def load_config(source: str, revision: str | None, overrides: str | None = None) -> Any:
    """transformers' config, with `overrides` applied as vLLM applies its `--hf-overrides`."""
    from transformers import AutoConfig, PreTrainedConfig

    with loading(source):
        config = AutoConfig.from_pretrained(source, revision=revision, trust_remote_code=False)
    for key, value in json.loads(overrides or "{}").items():
        if isinstance(part := getattr(config, key, None), PreTrainedConfig):
            part.update(_merged({name: getattr(part, name, None) for name in value}, value))
        else:
            setattr(config, key, value)
    return config


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new
