"""A run's results with what is known of the run: everything that the outputs are written from."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from repro.analysis.analyse import analyse
from repro.analysis.own.subjects import own_samples
from repro.analysis.results import Claim, Outcome, Table, TargetResult, overall_outcome
from repro.analysis.targets.model_report import NAME as MODEL_REPORT
from repro.core.run_data import RunData
from repro.protocol.targets import Target, all_targets
from repro.report.description import RunDescription, describe_run, marks
from repro.report.model_summary import caution_marks
from repro.report.text_tables import TextTable, measured_part
from repro.store.database import Store, read_run
from repro.store.loading import load_run_data
from repro.store.status import gaps_by_cue, run_status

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
    lead: TargetResult | None = None
    """The model report, where it comes first. It is then none of `results`, and no part of the outcome."""
    own_only: bool = False
    """None of the samples is from the paper's models on the paper's problems."""

    @property
    def sections(self) -> tuple[TargetResult, ...]:
        """Everything that is shown, in order."""
        return (self.lead, *self.results) if self.lead else self.results

    @property
    def failed(self) -> bool:
        """Whether `repro reproduce` exits 1. Another model's results can't fail a reproduction of the paper."""
        return (self.outcome == "mismatch" and not self.own_only) or bool(self.description.differing)

    def legible(self, table: Table) -> Table:
        """A table as it is printed. A user's own study lacks most of what the paper's tables have room for."""
        return measured_part(table) if self.own_only else table

    @property
    def folder(self) -> Path:
        return self.run / REPORT_FOLDER

    @property
    def selected(self) -> list[TargetResult]:
        return [result for result in self.results if result.target.name in self.asked or not self.asked]

    @property
    def whole(self) -> Report:
        """The same with all its targets selected, as the page shows it."""
        names = frozenset(result.target.name for result in self.sections)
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
    own = own_samples(run_data) if not run_data.no_verdicts else pd.Series(False)
    names = (asked | earlier if earlier else set(all_targets())) - {MODEL_REPORT}
    if own.any() or _names_model_report(asked) or _names_model_report(earlier):
        names |= {MODEL_REPORT}
    results = analyse(run_data, [target for name, target in all_targets().items() if name in names])
    lead = next((result for result in results if result.models and not run_data.no_verdicts), None)
    if not lead:
        return Report(store.folder, description, tuple(results), asked, marks(description))
    results.remove(lead)
    every_mark = (*caution_marks(lead.models), *marks(description))
    return Report(
        store.folder, description, tuple(results), asked, every_mark, lead=lead, own_only=bool(own.all())
    )


def _names_model_report(names: Set[str]) -> bool:
    """`all` does not name it: on the paper's own study it would only repeat the paper's tables."""
    return MODEL_REPORT in names and not names >= {n for n, t in all_targets().items() if not t.finetuned}


def judge_run(folder: Path, targets: Sequence[Target] | None = None) -> Report:
    """The results and the outcome, with nothing drawn or written."""
    with read_run(folder) as store:
        report = assess(store, load_run_data(store), targets)
        gaps = gaps_by_cue(run_status(store)) if report.outcome == "undecided" else []
    return replace(report, gaps=tuple(gaps))
