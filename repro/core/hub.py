"""Finding a model's files, in a folder or on the Hugging Face hub."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from repro.core.errors import ReproError

HASHED_BYTES = 1 << 20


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


def hub_commit(source: str) -> str:
    from huggingface_hub import hf_hub_download

    with loading(source):
        return Path(hf_hub_download(source, "config.json")).parent.name


def folder_digest(folder: Path) -> str:
    """Large files are read in 16 places only: any training changes all of them, and a resume stays quick."""
    digest = hashlib.sha256()
    for file in sorted(file for file in folder.iterdir() if file.is_file()):
        size = file.stat().st_size
        digest.update(f"{file.name}:{size}".encode())
        with file.open("rb") as stream:
            for start in range(0, size, max(size // 16, HASHED_BYTES)):
                stream.seek(start)
                digest.update(stream.read(HASHED_BYTES))
    return digest.hexdigest()[:40]
