"""From a stored run to its report's folder, from which the files of an earlier report are taken away."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from repro.core.errors import ReproError
from repro.core.files import replacing
from repro.protocol.targets import Target
from repro.report.exports import text_files
from repro.report.figures import figure_files
from repro.report.page import render_page
from repro.report.record import REPORT_FOLDER, Report, assess
from repro.report.transcripts import choose_examples
from repro.report.usage import usage_tables
from repro.store.database import read_run
from repro.store.loading import load_run_data

LISTING = ".written"


def build_report(folder: Path, targets: Sequence[Target] | None = None) -> Report:
    """Write `report/`. It holds `targets` and every target that the run was made for."""
    with read_run(folder):
        pass  # a folder that holds no run is refused before anything is made in it
    with claimed(folder / REPORT_FOLDER):
        with read_run(folder) as store:
            report = assess(store, load_run_data(store), targets)
            examples, usage = choose_examples(store, report.sections), usage_tables(store, report.description)
        files = {name: text.encode() for name, text in text_files(report)} | figure_files(report)
        files["index.html"] = render_page(report.whole, examples, usage, files).encode()
        publish(report.folder, files)
    return replace(report, gaps=tuple(usage.gaps), activity=usage.activity)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Reports take turns, so that one of an older state never overwrites a newer. The run is not locked."""
    with ExitStack() as stack:
        try:
            folder.mkdir(exist_ok=True)
            stack.enter_context(FileLock(folder / ".lock"))
        except OSError as error:
            raise ReproError(
                f"Can't write a report in {folder}: {error.strerror}. Copy the run to a folder of your own, "
                "or use `repro check`, which writes nothing."
            ) from error
        yield


def publish(folder: Path, files: Mapping[str, bytes]) -> None:
    """Each file is replaced whole. Only files that a report wrote are ever removed, so a user's own stay."""
    listing = folder / LISTING
    earlier = set(listing.read_text(encoding="utf-8").splitlines()) if listing.is_file() else set()
    # Listed before they are written, so that a report killed halfway is still cleared up by the next.
    _write(listing, "\n".join(sorted(earlier | set(files))).encode())
    for path in list(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if name in earlier and name not in files:
            path.unlink()
    for name, content in files.items():
        _write(folder / name, content)
    _write(listing, "\n".join(sorted(files)).encode())


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)
