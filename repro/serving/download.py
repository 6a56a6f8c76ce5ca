"""Weights come to the host's Hugging Face cache, so that no server needs a token or a network."""

import json
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from repro.engines.weights import loading
from repro.errors import ReproError

WANTED = ["*.safetensors", "*.json", "*.jinja", "merges.txt", "vocab.txt", "*.model", "*.tiktoken"]
# Publishers keep second copies of the weights in subfolders, and Mistral in one consolidated file.
UNWANTED = ["*/*", "consolidated*"]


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
