"""The paper's data sets, from the bundled mini set, a data folder or upstream."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from repro.console import say
from repro.errors import ReproError
from repro.problems import aime, arc, codeforces, coordination
from repro.problems.fetch import fetch
from repro.problems.mini import load_mini
from repro.problems.problem import DATASETS, Dataset, Origin
from repro.problems.rows import digest
from repro.problems.sources import SOURCES

_LOADERS = {
    "aime": aime.load,
    "e2h-codeforces": codeforces.load,
    "e2h-arc": arc.load,
    "coordination": coordination.load,
}
_SUFFIXES = (".jsonl", ".csv", ".tsv", ".parquet", ".jsonl.gz", ".csv.gz")


def load_datasets(
    source: Path | Literal["mini", "upstream"], keys: Sequence[str] = tuple(DATASETS)
) -> list[Dataset]:
    """In the order of `keys`. A folder may lack some of them, though not all."""
    if unknown := [key for key in keys if key not in DATASETS]:
        raise ReproError(f"There is no data set '{unknown[0]}'. Choose from: {', '.join(DATASETS)}.")
    if isinstance(source, Path):
        return _from_folder(source, keys, "folder")
    if source == "mini":
        return [load_mini(key) for key in keys]
    return _from_folder(fetch(keys), keys, "upstream")


def _from_folder(folder: Path, keys: Sequence[str], origin: Origin) -> list[Dataset]:
    try:
        present = {path.name.lower(): path for path in folder.iterdir()}
    except OSError as error:
        raise ReproError(
            f"Can't read the data folder {folder}: {error.strerror}. `repro data fetch` makes one."
        ) from error
    datasets, absent = [], []
    for key in keys:
        if files := _files(present, key):
            problems = tuple(_LOADERS[key](files))
            datasets.append(Dataset(key, origin, problems, {p.name: digest(p) for p in files.values()}))
        else:
            absent += [source.file for source in SOURCES if source.dataset == key]
    if absent and not datasets:
        raise ReproError(
            f"{folder} holds none of {', '.join(absent)}. `repro data fetch` makes such a folder."
        )
    if absent:
        say(f"{folder} has no {', '.join(absent)}; going on with the other data sets.")
    return datasets


def _files(present: dict[str, Path], key: str) -> dict[str, Path]:
    """A data set's files by their stems, in whichever format each was saved."""
    files = {}
    for stem in (Path(source.file).stem for source in SOURCES if source.dataset == key):
        found = [present[stem + suffix] for suffix in _SUFFIXES if stem + suffix in present]
        if len(found) > 1:
            raise ReproError(f"{found[0]} and {found[1].name} are both there. Keep one of them.")
        if found:
            files[stem] = found[0]
    return files
