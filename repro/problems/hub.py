"""A data set on the Hugging Face hub, or in a folder laid out like one, as a file on this machine."""

import hashlib
import re
import tempfile
from pathlib import Path

from repro.core.console import say
from repro.core.errors import ReproError
from repro.core.files import replacing
from repro.core.resources import cache_dir
from repro.problems.rows import MAX_PROBLEMS
from repro.problems.source import HUB_PREFIX, ProblemSource

JUDGED_SPLIT = "test"


def file_of(source: ProblemSource) -> Path:
    """What is downloaded is kept, so that a run resumes offline, and on the same rows if the hub's change."""
    if not source.in_repository:
        return Path(source.source)
    name = source.source.removeprefix(HUB_PREFIX)
    local = not source.source.startswith(HUB_PREFIX) and Path(name).is_dir()
    name = str(Path(name).resolve()) if local else name  # `datasets` takes a bare csv or json for a format
    identity = repr((name, source.config, source.split, source.revision))
    folder = cache_dir() / "hub" / hashlib.sha256(identity.encode()).hexdigest()[:16]
    if not local and (kept := sorted(folder.glob("[!.]*"))):
        say(f"Using the copy of {name} in {folder}. Delete that folder to download it again.")
        return kept[0]
    try:
        return (
            _save_split(source, name, folder)
            if local or name.count("/") == 1
            else _save_file(source, name, folder)
        )
    except ReproError:
        raise
    except Exception as error:  # the hub's client lets its transport's own errors through
        raise ReproError(f"Can't load the data set {name}: {_explained(error)}") from error


def _save_split(source: ProblemSource, name: str, folder: Path) -> Path:
    import datasets  # slow to import

    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False  # it would report even a folder's use

    with tempfile.TemporaryDirectory() as scratch:
        where = {"path": name, "name": source.config, "revision": source.revision, "cache_dir": scratch}
        config = datasets.load_dataset_builder(**where).config
        split = _split(name, source.split, [str(each) for each in config.data_files])
        # Without `data_files`, every split would be downloaded.
        files = {split: list(config.data_files[split])}
        rows = datasets.load_dataset(**where, data_files=files, split=split, verification_mode="no_checks")
        if len(rows) > MAX_PROBLEMS:
            raise ReproError(f"The split {split} of {name} is past the limit of {MAX_PROBLEMS:,} rows.")
        parts = [Path(name).name, *[config.name] * (config.name != "default"), split]
        path = folder / f"{re.sub(r'[^\w-]+', '-', '-'.join(parts))}.parquet"
        with replacing(path) as draft:
            rows.to_parquet(draft)
    say(f"Took the split '{split}' of {name}, config '{config.name}'.")
    return path


def _split(name: str, wanted: str | None, splits: list[str]) -> str:
    if (chosen := wanted or (splits[0] if len(splits) == 1 else JUDGED_SPLIT)) not in splits:
        raise ReproError(f"{name} has no split '{chosen}'. Choose one with --split: {', '.join(splits)}.")
    return chosen


def _save_file(source: ProblemSource, name: str, folder: Path) -> Path:
    from huggingface_hub import hf_hub_download

    owner, repository, file = name.split("/", 2)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        saved = hf_hub_download(
            f"{owner}/{repository}", file, repo_type="dataset", revision=source.revision, local_dir=scratch
        )
        return Path(saved).replace(folder / Path(file).name)


def _explained(error: Exception) -> str:
    cause = " ".join(str(error).partition("Example of usage")[0].split())[:600].rstrip(".")
    if "scripts are no longer supported" in cause:
        remedy = f"Name one of its files, as in --problems {HUB_PREFIX}OWNER/NAME/test.jsonl"
    elif re.search(r"Config name is missing|BuilderConfig .* not found", cause):
        remedy = "Choose one with --config"
    elif "gated" in cause:
        remedy = "Accept its terms on its page, then set HF_TOKEN"
    else:
        remedy = "Check that it is a file, a folder, or a name on the hub that this machine can reach"
    return f"{cause or type(error).__name__}. {remedy}."
