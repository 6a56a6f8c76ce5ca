"""The plan that `repro plan` prints, as data and as a table."""

from dataclasses import asdict
from typing import Any

from rich.console import Console
from rich.table import Table

from repro.cost.estimate import Estimate, estimate
from repro.cost.line import Line
from repro.cost.notes import assumptions
from repro.cost.wallet import spent
from repro.engines.options import EngineOptions
from repro.errors import ReproError
from repro.protocol.study import Study
from repro.protocol.targets import all_targets
from repro.protocol.variant import OPEN_ENGINES
from repro.run.store import Store

PAPER = {"gpu_hours": 400, "dollars": 500}
"""All of the paper's experiments, by its Appendix A."""
COUNTS = ("samples", "held", "to_draw", "prompt_tokens", "generated_tokens")
HEADINGS = ("Samples", "Held", "To draw", "Tokens in", "Tokens out", "GPU hours", "Dollars", "Disk")


def make_plan(study: Study, store: Store | None, options: EngineOptions, literal: bool) -> dict[str, Any]:
    """Counts at the top are of the main study. Hours, dollars and disk include Appendix C."""
    expected = estimate(study, store, options, literal)
    singly = estimate(study, None, EngineOptions(batch=False), literal=True)
    return {
        "profile": study.profile.name,
        "targets": [target.name for target in study.targets],
        "problems": len(study.problems),
        **_figures(expected.models),
        **_costs(expected),
        "models": [_entry(line) for line in expected.models],
        "finetuning": [_entry(line) for line in expected.finetuning],
        "spent": round(spent(store), 4) if store else 0.0,
        "literal": _costs(singly),
        "paper": PAPER,
        "assumptions": assumptions(study, expected, literal),
        "obstacle": _obstacle(study, expected, options),
    }


def _figures(lines: list[Line]) -> dict[str, Any]:
    counts = {name: round(sum(getattr(line, name) for line in lines)) for name in COUNTS}
    return counts | {"tokens": counts["prompt_tokens"] + counts["generated_tokens"]}


def _costs(expected: Estimate) -> dict[str, Any]:
    """Weights that several lines share are on disk once."""
    weights = {source: size for line in expected.lines for source, size in line.weights.items()}
    disk = sum(line.store_bytes for line in expected.lines) + sum(filter(None, weights.values()))
    return {
        "gpu_hours": round(expected.gpu_hours, 2),
        "dollars": round(expected.dollars, 4),
        "disk_bytes": round(disk),
    }


def _entry(line: Line) -> dict[str, Any]:
    figures = _figures([line]) | _costs(Estimate([line], [], rehearsal=False))
    unknown = {"dollars": None} if line.dollars is None else {}
    return asdict(line) | figures | unknown | {"store_bytes": round(line.store_bytes)}


def _obstacle(study: Study, expected: Estimate, options: EngineOptions) -> str | None:
    """What would stop the API models. A plan is still wanted then, so it is told and not raised."""
    owing = {line.model for line in expected.lines if line.to_draw and line.engine not in OPEN_ENGINES}
    if owing:
        from repro.engines.api.access import check_endpoints
        from repro.engines.api.opening import check_api
        from repro.finetune.recipe import explainer_of

        variants = [*study.work, explainer_of(study.profile) if expected.finetuning else None]
        try:
            check_endpoints(study.profile.endpoints)
            check_api([variant for variant in variants if variant and variant.model in owing], options)
        except ReproError as error:
            return str(error)
    return None


def print_plan(plan: dict[str, Any]) -> None:
    table = Table("Model", box=None, pad_edge=False)
    for heading in HEADINGS:
        table.add_column(heading, justify="right")
    for entry in plan["models"]:
        table.add_row(entry["model"], *_counts(entry), *_amounts(entry))
    apart = plan["finetuning"]
    if plan["models"] and apart:
        table.add_row("Main study", *_counts(plan), style="bold")
    for entry in apart:
        table.add_row(f"Appendix C: {entry['model']}", *_counts(entry), *_amounts(entry))
    table.add_row("Total", *([""] * len(COUNTS) if apart else _counts(plan)), *_amounts(plan), style="bold")
    for title, costs in (("Literal, unbatched", plan["literal"]), ("The whole paper", PAPER)):
        table.add_row(title, *[""] * len(COUNTS), *_amounts(costs)[:2], style="dim")

    # So wide that no number is ever cut short; the table takes only what it needs.
    out = Console(markup=False, highlight=False, emoji=False, width=1000)
    targets = "every target" if len(plan["targets"]) == len(all_targets()) else ", ".join(plan["targets"])
    out.print(f"Profile {plan['profile']}, {plan['problems']:,} problems: {targets}\n")
    out.print(table)
    if plan["spent"]:
        out.print(f"\nThe run has spent ${plan['spent']:,.2f} so far, which counts toward --max-dollars.")
    out.print(
        "\nThese are estimates. They assume:", *(f"  - {note}" for note in plan["assumptions"]), sep="\n"
    )
    if plan["obstacle"]:
        out.print(f"\nAs it stands, this run would not start. {plan['obstacle']}")


def _counts(entry: dict[str, Any]) -> list[str]:
    return [
        f"{entry[name] / 1e6:,.1f}M" if "tokens" in name and entry[name] >= 1e6 else f"{entry[name]:,}"
        for name in COUNTS
    ]


def _amounts(entry: dict[str, Any]) -> list[str]:
    dollars, disk = entry["dollars"], entry.get("disk_bytes", 0)
    more = "+" if None in entry.get("weights", {}).values() else ""
    return [
        f"{entry['gpu_hours']:,.1f}",
        "unknown" if dollars is None else f"{dollars:,.2f}",
        (f"{disk / 1e9:,.1f} GB" if disk >= 1e9 else f"{disk / 1e6:,.1f} MB") + more,
    ]
