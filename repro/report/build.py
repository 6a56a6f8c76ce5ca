"""From a stored run to its report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from repro.protocol.targets import Target
from repro.report.accounts import draw_up
from repro.report.drawing import figure_files
from repro.report.exports import text_files
from repro.report.folder import claimed, publish
from repro.report.page import render_page
from repro.report.record import REPORT_FOLDER, Report, assess
from repro.report.transcripts import choose_examples
from repro.run.evidence import load_evidence
from repro.run.store import read_run


def build_report(folder: Path, targets: Sequence[Target] | None = None) -> Report:
    """Write `report/`. It holds `targets` and every target that the run was made for."""
    with read_run(folder):
        pass  # a folder that holds no run is refused before anything is made in it
    with claimed(folder / REPORT_FOLDER):
        with read_run(folder) as store:
            report = assess(store, load_evidence(store), targets)
            examples, accounts = choose_examples(store, report.results), draw_up(store, report.facts)
        files = {name: text.encode() for name, text in text_files(report)} | figure_files(report)
        files["index.html"] = render_page(report.whole, examples, accounts, files).encode()
        publish(report.folder, files)
    return replace(report, gaps=tuple(accounts.gaps))
