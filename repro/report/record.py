"""A run's results with what is known of the run: everything that the outputs are written from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from repro.analysis.analyse import analyse
from repro.analysis.results import Claim, Outcome, TargetResult, overall_outcome
from repro.core.run_data import RunData
from repro.protocol.targets import Target, all_targets
from repro.report.description import RunDescription, describe_run, marks
from repro.report.text_tables import TextTable
from repro.store.database import Store, read_run
from repro.store.loading import load_run_data

REPORT_FOLDER = "report"


@dataclass(frozen=True)
class Report:
    run: Path
    description: RunDescription
    results: tuple[TargetResult, ...]
    """The targets asked for now, and those that the run was asked for before."""
    asked: frozenset[str]
    """The targets asked for now, by name or by default. Empty where nobody named any, as after an import."""
    marks: tuple[str, ...]
    gaps: tuple[str, ...] = ()
    """What to say of missing, ungraded and truncated samples, once they have been counted."""
    activity: TextTable | None = None
    """For a smoke run, likewise, what did run."""

    @property
    def folder(self) -> Path:
        return self.run / REPORT_FOLDER

    @property
    def selected(self) -> list[TargetResult]:
        return [result for result in self.results if result.target.name in self.asked or not self.asked]

    @property
    def whole(self) -> Report:
        """The same with all its targets selected, as the page shows it."""
        names = frozenset(result.target.name for result in self.results)
        return replace(self, asked=names if self.description.setup.targets else frozenset())

    @property
    def outcome(self) -> Outcome:
        """Of the selected targets. One that was asked for and still lacks its samples keeps it undecided."""
        outcome = overall_outcome(self.selected)
        unfinished = self.asked and any(result.lacks for result in self.selected)
        return "undecided" if outcome == "reproduced" and unfinished else outcome

    @property
    def claims(self) -> list[Claim]:
        """Of the selected targets, each once."""
        return list({claim.name: claim for result in self.selected for claim in result.claims}.values())


def assess(store: Store, run_data: RunData, targets: Sequence[Target] | None) -> Report:
    """With no `targets`, those that the run was made for; for an imported table, all."""
    description = describe_run(store, run_data)
    earlier = set(description.setup.targets) & set(all_targets())
    asked = frozenset(target.name for target in targets) if targets else frozenset(earlier)
    shown = [target for name, target in all_targets().items() if name in asked | earlier or not earlier]
    return Report(store.folder, description, tuple(analyse(run_data, shown)), asked, marks(description))


def judge_run(folder: Path, targets: Sequence[Target] | None = None) -> Report:
    """The results and the outcome, with nothing drawn or written."""
    with read_run(folder) as store:
        return assess(store, load_run_data(store), targets)
