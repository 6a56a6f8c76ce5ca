"""Downloads the pinned data sets into a data folder in the cache."""

import hashlib
import importlib
import os
import tempfile
import urllib.request
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from http.client import HTTPException
from pathlib import Path
from types import ModuleType
from typing import Any

import orjson

from repro.core.console import say
from repro.core.datasets import DATASETS
from repro.core.errors import ReproError
from repro.core.files import digest, replacing
from repro.core.resources import cache_dir
from repro.core.tables.reading import read_rows

TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class HubSource:
    dataset: str
    file: str
    repository: str
    revision: str
    config: str
    splits: Sequence[str]


@dataclass(frozen=True)
class GitHubSource:
    dataset: str
    file: str
    repository: str
    revision: str
    path: str
    sha256: str


SOURCES = tuple(
    (HubSource if "splits" in fields else GitHubSource)(key, **fields)
    for key, dataset in DATASETS.items()
    for fields in dataset.files
)


def loader_of(key: str) -> ModuleType:
    """The module with a data set's `load`, and the `SHAPE` of its files."""
    return importlib.import_module(f"{__package__}.{DATASETS[key].loader}")


def data_folder() -> Path:
    return cache_dir() / "data"


def fetch(keys: Sequence[str] = tuple(DATASETS)) -> Path:
    """Downloads only what the folder lacks. An interrupted download leaves no file behind."""
    for source in missing(keys):
        say(f"Downloading {source.file} from {source.repository} at {source.revision[:7]}")
        path = data_folder() / source.file
        with replacing(path) as draft, draft.open("wb") as file:
            file.writelines(_from_hub(source) if isinstance(source, HubSource) else [_from_github(source)])
        with replacing(_receipt(source)) as draft:
            draft.write_text(f"{source.revision} {digest(path)}\n", encoding="utf-8")
    return data_folder()


def missing(keys: Sequence[str]) -> list[HubSource | GitHubSource]:
    """Files that are absent, from another revision, or changed since they were downloaded."""

    def intact(source: HubSource | GitHubSource) -> bool:
        path, receipt = data_folder() / source.file, _receipt(source)
        return (
            path.is_file()
            and receipt.is_file()
            and receipt.read_text(encoding="utf-8") == f"{source.revision} {digest(path)}\n"
        )

    return [source for source in SOURCES if source.dataset in keys and not intact(source)]


def _receipt(source: HubSource | GitHubSource) -> Path:
    return data_folder() / f".{source.file}.receipt"


def _from_github(source: GitHubSource) -> bytes:
    host = os.environ.get("REPRO_GITHUB_RAW", "https://raw.githubusercontent.com").rstrip("/")
    url = f"{host}/{source.repository}/{source.revision}/{source.path}"
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as reply:
            content: bytes = reply.read()
    except (OSError, HTTPException, ValueError) as error:
        raise _unreachable(source, error) from error
    if (found := hashlib.sha256(content).hexdigest()) != source.sha256:
        raise ReproError(
            f"{source.file} came with the SHA-256 {found}, not {source.sha256}. A proxy may have changed it; "
            "try another network, or pass --data DIR."
        )
    return content


def _from_hub(source: HubSource) -> Iterator[bytes]:
    with tempfile.TemporaryDirectory(dir=data_folder(), prefix=".download-") as scratch:
        for path in _download(source, scratch):
            for row in read_rows(path, loader_of(source.dataset).SHAPE):
                yield orjson.dumps(row.cells, option=orjson.OPT_APPEND_NEWLINE)


def _download(source: HubSource, scratch: str) -> list[Path]:
    """The splits' files, which the data set's card names, as it does for the `datasets` library."""
    from huggingface_hub import HfApi  # slow to import, and needless once the files are there

    hub = HfApi(token=False)  # the sets are public, so no token is sent
    try:
        info = hub.dataset_info(source.repository, revision=source.revision, timeout=TIMEOUT_SECONDS)
        configs = (info.card_data.get("configs") if info.card_data else None) or []
        stored = sorted(sibling.rfilename for sibling in info.siblings or ())
        names = [name for split in source.splits for name in _split_files(source, split, configs, stored)]
        download = partial(
            hub.hf_hub_download, repo_type="dataset", revision=source.revision, local_dir=scratch
        )
        return [Path(download(source.repository, name)) for name in names]
    except ReproError:
        raise
    except Exception as error:  # the hub's client lets its transport's own errors through
        raise _unreachable(source, error) from error


def _split_files(
    source: HubSource, split: str, configs: list[dict[str, Any]], stored: list[str]
) -> list[str]:
    # Without an entry on the card, files are where `push_to_hub` puts them.
    patterns = [f"{'data' if source.config == 'default' else source.config}/{split}-*"]
    for config in configs:
        if config.get("config_name") == source.config and isinstance(config.get("data_files"), list):
            for entry in config["data_files"]:
                if isinstance(entry, dict) and entry.get("split") == split:
                    patterns = [entry["path"]] if isinstance(entry["path"], str) else entry["path"]
    if names := [name for name in stored if any(fnmatch(name, pattern) for pattern in patterns)]:
        return names
    raise ReproError(
        f"{source.repository} has no file for the split '{split}' of {source.config}. "
        f"Save that split as {source.file} in a folder, and pass --data DIR."
    )


def _unreachable(source: HubSource | GitHubSource, error: Exception) -> ReproError:
    cause = (str(error).splitlines() or [type(error).__name__])[0]
    return ReproError(
        f"Can't download {source.file} from {source.repository}: {cause}. Check the network and run "
        "`repro data fetch` again, or pass --data DIR with a folder fetched on another machine."
    )
