"""Finding a model's files, in a folder or on the Hugging Face hub."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from repro.core.errors import ReproError

HASHED_BYTES = 1 << 20
GLIMPSE = 4096
MODEL_FILES = (
    "*.safetensors", "pytorch_model*.bin", "adapter_model.bin", "consolidated*", "*.index.json",
    "config.json", "generation_config.json", "adapter_config.json", "*quant*_config.json", "params.json",
    "tokenizer*.json", "vocab.*", "merges.txt", "special_tokens_map.json", "added_tokens.json", "tekken.json",
    "*.model", "tokenizer.model.v*", "*.tiktoken", "chat_template.*", "*processor_config.json",
    "modeling_*.py", "configuration_*.py", "tokenization_*.py",
)  # fmt: skip
"""What an engine may read from a model's folder. No other file can change a sample."""


@contextmanager
def loading(source: str) -> Iterator[None]:
    """Explain a model that can't be had. The hub's and transformers' errors are OSErrors and ValueErrors."""
    from huggingface_hub.errors import GatedRepoError

    try:
        yield
    except (OSError, ValueError) as error:
        if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
            raise ReproError(
                f"{source} is gated. Accept its terms at https://huggingface.co/{source}, then set HF_TOKEN."
            ) from error
        raise ReproError(
            f"Can't load the model '{source}': {str(error).strip().splitlines()[0]} Check that it is a folder, "
            "or a Hugging Face repository that this machine can reach."
        ) from error


def hub_commit(source: str, revision: str | None = None) -> str:
    """Where a branch or a tag stands now."""
    from huggingface_hub import hf_hub_download

    with loading(source):
        return Path(hf_hub_download(source, "config.json", revision=revision)).parent.name


def model_file(source: str, revision: str | None, name: str, *, download: bool = True) -> bytes | None:
    """None if the model has no such file. Raises ReproError where that can't be found out."""
    with loading(source):
        if Path(source).is_dir():
            return file.read_bytes() if (file := Path(source, name)).is_file() else None
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
        from huggingface_hub.errors import RemoteEntryNotFoundError

        try:
            found = try_to_load_from_cache(source, name, revision=revision) or hf_hub_download(
                source, name, revision=revision, local_files_only=not download
            )
        except RemoteEntryNotFoundError:
            return None
        return Path(found).read_bytes() if isinstance(found, str) else None


def chat_template(source: str, revision: str | None, *, download: bool = True) -> str:
    """Its text, read without loading the tokenizer. Empty for a model that has none."""
    with loading(source):
        settings = model_file(source, revision, "tokenizer_config.json", download=download)
        if inline := json.loads(settings or "{}").get("chat_template"):
            return str(inline)
        return (model_file(source, revision, "chat_template.jinja", download=download) or b"").decode()


def folder_digest(folder: Path) -> str:
    """A large file is glimpsed in every MiB, which shows an edit of one matrix and keeps a resume quick."""
    return _digest(
        _split(folder)[0], lambda size: (HASHED_BYTES, GLIMPSE if size > 64 * HASHED_BYTES else HASHED_BYTES)
    )


def whole_folder_digests(folder: Path) -> Iterator[str]:
    """The names under which a format 1 run may know it: now, and before each file that no engine reads was added."""
    model, others = _split(folder)
    others.sort(key=lambda file: file.stat().st_mtime_ns)
    for count in reversed(range(len(others) + 1)):
        yield _digest(model + others[:count], lambda size: (max(size // 16, HASHED_BYTES), HASHED_BYTES))


def _split(folder: Path) -> tuple[list[Path], list[Path]]:
    """The model's files, and the others. Hidden ones, such as macOS's `._config.json`, are among those."""
    files = [file for file in folder.iterdir() if file.is_file()]
    visible = (file for file in files if not file.name.startswith("."))
    model = [file for file in visible if any(fnmatchcase(file.name, glob) for glob in MODEL_FILES)]
    return model, [file for file in files if file not in model]


def _digest(files: Iterable[Path], places: Callable[[int], tuple[int, int]]) -> str:
    """From a file's size, `places` gives how far apart its reads are, and how long."""
    digest = hashlib.sha256()
    for file in sorted(files):
        size = file.stat().st_size
        digest.update(f"{file.name}:{size}".encode())
        stride, length = places(size)
        with file.open("rb") as stream:
            for start in range(0, size, stride):
                stream.seek(start)
                digest.update(stream.read(length))
    return digest.hexdigest()[:40]
