"""Which weights a name means. A run keeps the answer, so that it never mixes two revisions."""

import dataclasses
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from repro.engines.base import Journal
from repro.errors import ReproError
from repro.protocol.variant import OPEN_ENGINES, Variant

HASHED_BYTES = 1 << 20


def pinned(variant: Variant, journal: Journal, *, look_up: bool = True) -> Variant:
    """The variant with its revision set: a hub commit, or for a folder a hash of its files.

    Without `look_up` nothing is asked or written, and a model that is new to the run stays unpinned.
    """
    if variant.engine not in OPEN_ENGINES:
        return variant
    if Path(variant.source).is_dir():
        return dataclasses.replace(variant, revision=folder_digest(Path(variant.source)))
    if variant.revision:
        return variant
    if look_up and journal.get("revisions", variant.source) is None:
        journal.put("revisions", variant.source, _hub_commit(variant.source))
    return dataclasses.replace(variant, revision=journal.get("revisions", variant.source))


def hub_revision(variant: Variant) -> str | None:
    """What to pass as `revision` when loading. A folder has none."""
    return None if Path(variant.source).is_dir() else variant.revision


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


def _hub_commit(source: str) -> str:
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
