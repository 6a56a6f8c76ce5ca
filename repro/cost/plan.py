"""The plan that `repro plan` prints, made without a download: as data, as a table, and what it assumes."""

from dataclasses import asdict
from itertools import cycle, islice
from typing import Any

from rich.console import Console
from rich.table import Table

from repro.backends.opening import EngineOptions, with_engine
from repro.core.datasets import DATASETS
from repro.core.errors import ReproError
from repro.core.records import Dataset, Problem
from repro.cost.cards import named_machine, this_machine
from repro.cost.estimate import CostEstimate, ModelCost, estimate
from repro.cost.measured import Pace, read_pace
from repro.cost.plan_notes import assumptions
from repro.cost.timing import Timer
from repro.engines.api.access import check_endpoints
from repro.engines.api.opening import ApiOptions, check_api
from repro.engines.api.spending import spent
from repro.problems.load import load_problems
from repro.protocol.profile import Profile
from repro.protocol.recordings import Recording, shipped_measurements
from repro.protocol.study import Study, design_study
from repro.protocol.targets import all_targets, find_targets
from repro.protocol.variant import OPEN_ENGINES
from repro.store.database import Store
from repro.store.provenance import read_setup, stored_problems
from repro.store.recorded_files import RecordedFiles

PAPER = {"gpu_hours": 400, "dollars": 500}
"""All of the paper's experiments, by its Appendix A."""
COUNTS = ("samples", "held", "to_draw", "prompt_tokens", "generated_tokens")
HEADINGS = ("Samples", "Held", "To draw", "Tokens in", "Tokens out", "GPU hours", "Range", "Dollars", "Disk")


def outline_study(targets: list[str], profile: Profile, options: EngineOptions, store: Store | None) -> Study:
    """Upstream's data sets have known sizes. Problems that the run doesn't hold yet are left blank."""
    wanted = find_targets(targets)
    if profile.problems or profile.data != "upstream":
        datasets = load_problems(profile.data, profile.problems, profile.datasets)
    else:
        known: list[Problem] = []
        if store and (setup := read_setup(store)):
            known = [p for p in stored_problems(store).values() if setup.origins.get(p.dataset) == "upstream"]
        datasets = [_outline(key, [p for p in known if p.dataset == key]) for key in profile.datasets]
    return design_study(wanted, with_engine(profile, options), datasets)


def _outline(key: str, known: list[Problem]) -> Dataset:
    suffixes = cycle(DATASETS[key].id_suffixes)
    blank = [
        Problem(key, f"blank{place}{suffix}", "math", question="")
        for place, suffix in islice(enumerate(suffixes), len(known), DATASETS[key].size)
    ]
    return Dataset(key, "upstream", (*known, *blank)[: DATASETS[key].size], {})


def make_plan(
    study: Study, store: Store | None, batch: bool | None, literal: bool, gpu: str | None = None
) -> dict[str, Any]:
    """Counts at the top are of the main study. Hours, dollars and disk include Appendix C."""
    measured = read_pace(store) if store and gpu is None else None
    timer = Timer(measured or Pace(this_machine() if gpu is None else named_machine(gpu), {}))
    expected = estimate(study, store, batch, literal, timer=timer)
    singly = estimate(study, None, batch=False, literal=True, timer=timer)
    return {
        "profile": study.profile.name,
        "targets": [target.name for target in study.targets],
        "problems": expected.problems,
        **_figures(expected.models),
        **_costs(expected),
        "models": [_entry(line) for line in expected.models],
        "finetuning": [_entry(line) for line in expected.finetuning],
        "spent": round(spent(store), 4) if store else 0.0,
        "literal": _costs(singly),
        "paper": PAPER,
        "assumptions": assumptions(study, expected, timer, literal),
        "obstacle": _obstacle(study, expected, timer),
    }


def recorded_plan(targets: list[str], profile: Profile, recording: Recording) -> dict[str, Any]:
    """The same fields for a profile that draws nothing. Its disk is not estimated."""
    clone = profile.data_folder
    keys = list(RecordedFiles(recording, clone).paths if clone else shipped_measurements(recording))
    how = (
        f"They are read from {clone}, and their programs are judged again in the sandbox."
        if clone
        else "They come from the table that the kit ships, so no program is run either."
    )
    free = _costs(CostEstimate([], [], billed=False))
    return {
        "profile": profile.name,
        "targets": [target.name for target in find_targets(targets)],
        "problems": len({key.problem_id for key in keys}),
        **_figures([]) | {"samples": len(keys), "held": len(keys)},
        **free,
        "models": [],
        "finetuning": [],
        "spent": 0.0,
        "literal": free,
        "paper": PAPER,
        "assumptions": [f"All {len(keys):,} samples are recorded, so this needs no model, GPU or key.", how],
        "obstacle": None,
    }


def _figures(lines: list[ModelCost]) -> dict[str, Any]:
    counts = {name: round(sum(getattr(line, name) for line in lines)) for name in COUNTS}
    return counts | {"tokens": counts["prompt_tokens"] + counts["generated_tokens"]}


def _costs(expected: CostEstimate) -> dict[str, Any]:
    """Weights that several lines share are on disk once."""
    weights = {source: size for line in expected.lines for source, size in line.weights.items()}
    disk = sum(line.store_bytes for line in expected.lines) + sum(filter(None, weights.values()))
    hours = expected.hours
    return {
        "gpu_hours": hours and round(hours.likely, 2),
        "gpu_hours_range": hours and [round(hours.least, 2), round(hours.most, 2)],
        "dollars": None if expected.unpriced and not expected.dollars else round(expected.dollars, 4),
        "disk_bytes": round(disk),
    }


def _entry(line: ModelCost) -> dict[str, Any]:
    figures = _figures([line]) | _costs(CostEstimate([line], [], billed=True))
    unknown = {"dollars": None} if line.dollars is None else {}
    fields = {name: value for name, value in asdict(line).items() if name not in ("hours", "lengths_seen")}
    return fields | figures | unknown | {"store_bytes": round(line.store_bytes)}


def _obstacle(study: Study, expected: CostEstimate, timer: Timer) -> str | None:
    """What would stop the run. A plan is still wanted then, so it is told and not raised."""
    for variant in study.work:
        if variant.source in timer.unknown and not timer.weights(variant):
            return timer.unknown[variant.source]
    owing = {line.model for line in expected.lines if line.to_draw and line.engine not in OPEN_ENGINES}
    if owing:
        from repro.finetune.plan import explainer_of

        variants = [*study.work, explainer_of(study.profile) if expected.finetuning else None]
        try:
            check_endpoints(study.profile.endpoints)
            check_api([variant for variant in variants if variant and variant.model in owing], ApiOptions())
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
        table.add_row(title, *[""] * len(COUNTS), *_amounts(costs)[:3], style="dim")

    # So wide that no number is ever cut short; the table takes only what it needs.
    out = Console(markup=False, highlight=False, emoji=False, width=1000)
    targets = "every target" if len(plan["targets"]) == len(all_targets()) else ", ".join(plan["targets"])
    out.print(f"Profile {plan['profile']}, {plan['problems']:,} problems: {targets}\n")
    if not plan["models"] and not apart:
        out.print(*plan["assumptions"], sep="\n")
        return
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
    hours, (least, most) = entry["gpu_hours"], entry.get("gpu_hours_range") or (0, 0)
    return [
        "unknown" if hours is None else f"{hours:,.1f}",
        f"{least:,.1f} to {most:,.1f}" if most else "",
        "unknown" if dollars is None else f"{dollars:,.2f}",
        (f"{disk / 1e9:,.1f} GB" if disk >= 1e9 else f"{disk / 1e6:,.1f} MB") + more,
    ]
