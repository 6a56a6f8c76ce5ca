"""Hands a run to another person: packs it with its results, and on their side computes them again."""

import csv
import io
import platform
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from repro.analysis.results import VALUE_COLUMNS
from repro.core.errors import ReproError
from repro.core.files import digest, replacing
from repro.report.build import build_report
from repro.report.exports import result_files
from repro.report.record import Report, judge_run
from repro.store import bundle
from repro.store.database import FILE_NAME

_KIT = "difficulty-repro"
_COMPARED = {"values.csv": (2, len(VALUE_COLUMNS)), "claims.csv": (1, 5)}
"""How many of a file's first columns name a row, and how many have to agree. The rest are words."""


@dataclass(frozen=True)
class BundleCheck:
    report: Report
    compared: int
    """How many values and claims there are, on either side. From another release, the values that both measure."""
    differing: tuple[str, ...]
    """A line for each that is not identical."""
    other_release: str
    """The release of the kit that the sender used, if it is not this one."""
    rejudged: tuple[str, ...]
    """A line for each claim, interval or verdict that this release's rules give otherwise than that one's."""
    versions: tuple[str, ...]
    """A line for each library whose version here is not the sender's."""


def make_bundle(folder: Path, archive: Path) -> str:
    """Write the archive and give its SHA-256. The results in it are computed from the very copy that it holds."""
    if archive.suffix.lower() != ".zip":
        raise ReproError(f"A bundle is a zip archive. Give {archive} a name that ends in .zip.")
    with replacing(archive) as draft, bundle.workspace(archive.parent) as copy:
        bundle.snapshot(folder, copy)
        for name, text in result_files(judge_run(copy)).items():
            (copy / name).write_bytes(text.encode())
        bundle.pack(copy, _versions(), draft)
    return digest(archive)


def open_bundle(archive: Path, folder: Path, sha256: str | None = None) -> BundleCheck:
    """Make `folder` a run with a report. A bundle that fails a check leaves nothing in it."""
    if not archive.is_file():
        raise ReproError(f"There is no file {archive}. Name a bundle made by `repro bundle`.")
    with bundle.workspace(folder) as staged:
        if list(folder.iterdir()) != [staged]:
            raise ReproError(f"{folder} is not empty. Name a new folder with --run.")
        if sha256 is not None and (found := digest(archive)) != sha256.strip().lower():
            raise ReproError(
                f"{archive} has the SHA-256 {found}, not the one given. Ask its sender for a new copy."
            )
        theirs = bundle.unpack(archive, staged).versions
        sent = _rows({name: (staged / name).read_bytes().decode(errors="replace") for name in bundle.RESULTS})
        (staged / FILE_NAME).rename(folder / FILE_NAME)
    report = build_report(folder)
    found_here, ours = _rows(result_files(report)), _versions()
    keys = list(sent | found_here)
    lines = {
        key: f"{key}: sent {sent.get(key, 'nothing')}, here {found_here.get(key, 'nothing')}"
        for key in keys
        if sent.get(key) != found_here.get(key)
    }
    # Releases differ in their claims, intervals and tolerances, but not in what they measure on the same samples.
    measured = [key for key in keys if "/" in key and key in sent and key in found_here]
    release = theirs.get(_KIT, ours[_KIT])
    other_release = release if release != ours[_KIT] and lines else ""
    differing = list(lines)
    if other_release:
        keys = measured
        differing = [key for key in measured if sent[key].split(",")[0] != found_here[key].split(",")[0]]
    return BundleCheck(
        report,
        len(keys),
        tuple(lines.pop(key) for key in differing),
        other_release,
        tuple(lines[key] for key in sorted(lines, key=lambda key: "/" in key)),
        tuple(
            f"{name}: sent {theirs.get(name)}, here {ours[name]}"
            for name in ours
            if theirs.get(name) != ours[name]
        ),
    )


def _versions() -> dict[str, str]:
    libraries = (_KIT, "numpy", "pandas", "scipy")
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in libraries}


def _rows(files: dict[str, str]) -> dict[str, str]:
    return {
        "/".join(row[:naming]): ",".join(row[naming:compared])
        for name, (naming, compared) in _COMPARED.items()
        for row in list(csv.reader(io.StringIO(files[name], newline="")))[1:]
    }
