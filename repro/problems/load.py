"""Problems from the bundled mini set, a data folder, upstream or a user's file, whole or one by one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from repro.core.console import say
from repro.core.datasets import DATASETS
from repro.core.errors import ReproError
from repro.core.files import digest
from repro.core.records import Dataset, Origin, Problem
from repro.problems.fetch import SOURCES, fetch, loader_of, missing
from repro.problems.mini import load_mini
from repro.problems.source import ProblemSource

_SUFFIXES = (".jsonl", ".csv", ".tsv", ".parquet", ".jsonl.gz", ".csv.gz")

NAMED_SOURCES: dict[str, Literal["mini", "upstream"]] = {"mini": "mini", "upstream": "upstream"}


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
            problems = tuple(loader_of(key).load(DATASETS[key], files))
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


def load_problems(
    data: str | None, sources: Sequence[ProblemSource], keys: Sequence[str] = tuple(DATASETS)
) -> list[Dataset]:
    """The user's own files if there are any, else the data sets from `mini`, `upstream` or a folder."""
    if not sources:
        return load_datasets(NAMED_SOURCES.get(data) or Path(data), keys) if data else []
    if any(s.config or s.split or s.revision for s in sources) and not any(s.in_repository for s in sources):
        raise ReproError(
            "--config, --split and --problems-revision are for a name on the hub or a data set's folder, "
            f"and {sources[0].source} is neither. Leave them out."
        )
    from repro.problems.files import load_user_problems  # `repro grade` starts without the layouts

    datasets = [load_user_problems(source) for source in sources]
    named: dict[str, str] = {}
    for source, dataset in zip(sources, datasets, strict=True):
        if dataset.key in named:
            raise ReproError(
                f"{named[dataset.key]} and {source.source} would both be the data set '{dataset.key}'. "
                "Give each a --problems-name."
            )
        named[dataset.key] = source.source
    return datasets


class Lookup:
    def __init__(self, folder: Path | None) -> None:
        """Without a folder, the paper's problems are those that `repro data fetch` has downloaded."""
        self._folder = folder
        self._loaded: dict[tuple[str, bool], dict[str, Problem]] = {}

    def find(self, dataset: str, problem_id: str) -> Problem:
        """Letter case doesn't matter. Raises LookupError with the cause and the remedy."""
        key, wanted = dataset.lower(), problem_id.casefold()
        if key not in DATASETS:
            raise LookupError(f"there is no data set '{dataset}'. Choose from: {', '.join(DATASETS)}")
        mini = wanted.startswith("mini-")
        if (key, mini) not in self._loaded:
            (loaded,) = load_datasets(self._source(key, mini), [key])
            self._loaded[key, mini] = {problem.id.casefold(): problem for problem in loaded.problems}
        problems = self._loaded[key, mini]
        if wanted not in problems:
            example = "".join(f", such as {problem.id}" for problem in list(problems.values())[:1])
            raise LookupError(f"{key} has no problem '{problem_id}'. Use one of its {len(problems)}{example}")
        return problems[wanted]

    def _source(self, key: str, mini: bool) -> Path | Literal["mini", "upstream"]:
        if mini:
            return "mini"
        if self._folder:
            return self._folder
        if missing([key]):
            raise LookupError(f"it needs the problems of {key}. Pass --data DIR, or run `repro data fetch`")
        return "upstream"
