"""A model's files and the memory that they take.

They come to the host's Hugging Face cache, so that no server needs a token or a network.
"""

import json
import re
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from repro.core.errors import ReproError
from repro.core.hub import loading
from repro.protocol.models import Weights, known_weights

WANTED = ["*.safetensors", "*.json", "*.jinja", "merges.txt", "vocab.txt", "*.model", "*.tiktoken"]
# Publishers keep second copies of the weights in subfolders, and Mistral in one consolidated file.
UNWANTED = ["*/*", "consolidated*"]
RECURRENT_SETTING = re.compile(r"mamba_|ssm_|conv_|linear_(attn|conv)")


@dataclass(frozen=True)
class ModelFile:
    name: str
    size: int
    present: bool
    """It is on this machine already."""


def download_weights(source: str, revision: str | None) -> Path:
    """The folder of the model's files."""
    from huggingface_hub import snapshot_download

    if Path(source).is_dir():
        return Path(source).resolve()
    with loading(source):
        folder = snapshot_download(source, revision=revision, allow_patterns=WANTED, ignore_patterns=UNWANTED)
    return Path(folder)


def files_in(folder: Path) -> list[Path]:
    """The files of a model or an adapter, without whatever else their folder holds."""
    return [file for file in sorted(folder.iterdir()) if file.is_file() and _wanted(file.name)]


def list_files(source: str, revision: str | None) -> list[ModelFile]:
    """Downloads nothing. A gated model fails here, because the hub is asked about each file."""
    folder = Path(source) if Path(source).is_dir() else cached_weights(source, revision)
    if folder:
        files = [ModelFile(file.name, file.stat().st_size, True) for file in files_in(folder)]
    else:
        files = _hub_files(source, revision)
    if not any(file.name.endswith(".safetensors") for file in files):
        raise ReproError(
            f"{source} has no .safetensors files. Save it in that format with transformers' save_pretrained, "
            "or serve it yourself and name the server with --server."
        )
    return files


def _wanted(name: str) -> bool:
    return any(fnmatch(name, glob) for glob in WANTED) and not any(fnmatch(name, glob) for glob in UNWANTED)


def cached_weights(source: str, revision: str | None) -> Path | None:
    """A complete download needs no hub, and compute nodes often have none."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    with loading(source):
        try:
            found = snapshot_download(
                source,
                revision=revision,
                allow_patterns=WANTED,
                ignore_patterns=UNWANTED,
                local_files_only=True,
            )
        except LocalEntryNotFoundError:
            return None
        return Path(found) if _whole(Path(found)) else None


def _whole(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    parts = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ["model.safetensors"]
    return all((folder / name).exists() for name in {"config.json", *parts})


def _hub_files(source: str, revision: str | None) -> list[ModelFile]:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    with loading(source), disable_progress_bars():
        listed = snapshot_download(
            source, revision=revision, allow_patterns=WANTED, ignore_patterns=UNWANTED, dry_run=True
        )
    return [ModelFile(file.filename, file.file_size or 0, not file.will_download) for file in listed]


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


def is_hybrid(folder: Path) -> bool:
    """Whether some of the model's layers keep a recurrent state in place of keys and values."""
    config = json.loads((folder / "config.json").read_bytes())
    return any(map(RECURRENT_SETTING.match, config | config.get("text_config", {})))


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
