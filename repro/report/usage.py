"""What a run did: missing and truncated samples, cost and provenance, as tables."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from repro.engines.api.spending import spent, unconfirmed
from repro.protocol.models import label
from repro.report.description import RunDescription
from repro.report.status import count_text
from repro.report.text_tables import TextTable, counted
from repro.store.database import Store
from repro.store.status import TOKENS, failure_reasons, gaps_by_cue, grading_status, run_status

COUNTS = ("stored", "missing", "redrawn", "ungraded", "truncated", "refused", "cut")
SETTINGS = ("source", "revision", "engine", "budget", "max_tokens", "temperature", "top_p", "top_k")
RARE_SETTINGS = ("config_overrides", "markers")
"""Shown only where some variant has them."""


@dataclass(frozen=True)
class UsageTables:
    totals: dict[str, int]
    """Each of `COUNTS`, over the run."""
    by_cue: list[str]
    samples: TextTable
    cost: TextTable
    models: TextTable
    activity: TextTable | None
    """For a smoke run, which has nothing else to tell."""

    @property
    def gaps(self) -> list[str]:
        """Sentences, if any sample is absent or incomplete."""
        kinds = [f"{self.totals[name]:,} {name}" for name in COUNTS[1:-1] if self.totals[name]]
        return (
            [f"Samples: {self.totals['stored']:,} stored, {', '.join(kinds)}.", *self.by_cue] if kinds else []
        )


def usage_tables(store: Store, description: RunDescription) -> UsageTables:
    status = run_status(store)
    meaning = (
        "Missing samples were asked for and are not drawn yet. They and the ungraded ones count as neither right "
        "nor wrong. A redrawn sample replaces a reply that broke off, and no verdict relies on it. "
        "A truncated reply reached the cap on tokens, and is graded as it stands. A cut one reached its "
        "thinking budget, as the protocol intends."
    )
    if description.setup.imported:
        meaning += " An imported table may not record these, and then they show as 0."
    if description.recording:
        meaning += " The source records no truncation or cut, so both are inferred from the token counts."
    failures = [f"{count:,} failed: {reason}" for reason, count in failure_reasons(store).items()]
    return UsageTables(
        totals={name: int(status[name].sum()) for name in COUNTS},
        by_cue=(by_cue := gaps_by_cue(status)),
        samples=_totalled("Missing and truncated samples", status, COUNTS, [meaning, *by_cue, *failures]),
        cost=_totalled("Cost", status, (*TOKENS, "dollars"), _money(store, description)),
        models=_models(status, description),
        activity=_activity(store, status, description, failures) if description.setup.demonstration else None,
    )


def _activity(
    store: Store, status: pd.DataFrame, description: RunDescription, failures: list[str]
) -> TextTable:
    table = status.merge(grading_status(store), on=["model", "effort"])
    total = table.sum(numeric_only=True)

    def cells(row: Any) -> list[str]:
        counts = (f"{row[name]:,.0f}" for name in ("solutions", "ratings", "cut", "programs"))
        return [*counts, f"{row['correct'] / row['graded']:.0%}" if row["graded"] else ""]

    rows = []
    for model, part in table.groupby("model", sort=False):
        rows += [[label(str(model))], *([row["effort"], *cells(row)] for _, row in part.iterrows())]
    remarks = {
        "Replies that reached the cap on tokens": total["truncated"],
        "Replies to a code problem that held no program": total["no_program"],
        "Samples that are missing": status["missing"].sum(),
        "Samples that were redrawn": total["redrawn"],
        "Solutions that are ungraded": total["ungraded"],
    }
    problems = counted(sum(description.problems.values()), "problem")
    return TextTable(
        f"What ran: {counted(description.samples, 'sample')} on {problems}",
        ("Effort", "Solutions", "Ratings", "Thinking cut", "Programs judged", "Accuracy"),
        [*rows, ["Total", *cells(total)]],
        notes=[*(f"{words}: {count:,.0f}." for words, count in remarks.items() if count), *failures],
    )


def _totalled(title: str, status: pd.DataFrame, columns: tuple[str, ...], notes: list[str]) -> TextTable:
    def cells(row: Any) -> list[str]:
        return [f"{row[name]:,.2f}" if name == "dollars" else count_text(row[name]) for name in columns]

    rows = [[label(row["model"]), row["effort"], *cells(row)] for _, row in status.iterrows()]
    header = [name.replace("_", " ").capitalize() for name in ("model", "effort", *columns)]
    return TextTable(
        title,
        header,
        [
            *rows,
            ["Total", "", *cells({name: status[name].sum(min_count=name in TOKENS) for name in columns})],
        ],
        2,
        notes,
    )


def _money(store: Store, description: RunDescription) -> list[str]:
    paid, open_ = spent(store), unconfirmed(store)
    notes = [
        "Tokens are those in the stored samples. Efforts can share their thinking, so fewer may have been generated.",
        f"Spent on APIs in all, retries and replaced samples included: ${paid:,.2f}, priced from reported usage.",
    ]
    if open_:
        notes.append(f"Requests in flight, or whose replies were lost, can add up to ${open_:,.2f}.")
    if description.rehearsal:
        notes.append("In a rehearsal these dollars are pretended.")
    return notes


def _models(status: pd.DataFrame, description: RunDescription) -> TextTable:
    rows, unknown = [], description.recording.credit if description.recording else "imported"
    names = [
        *SETTINGS,
        *(n for n in RARE_SETTINGS if any(each.get(n) for each in description.settings.values())),
    ]
    for model, effort, served in zip(status["model"], status["effort"], status["served_by"], strict=True):
        fields = description.settings.get((model, effort), {"source": unknown})
        settings = ("" if fields.get(name) is None else str(fields[name]) for name in names)
        rows.append([label(model), effort, *settings, served])
    header = [name.replace("_", " ").capitalize() for name in ("model", "effort", *names, "served_by")]
    return TextTable("Models and settings", header, rows, len(header))
