"""What a report says about the run itself, and how that differs from the paper.

The differences come as sentences, and as short marks that go on every output.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from repro.core.datasets import DATASETS, PAPER_SIZES
from repro.core.run_data import RunData
from repro.engines.api.notices import notices
from repro.protocol.models import PAPER_MODELS, label
from repro.protocol.profile import PAPER_BUDGETS, PAPER_MAX_TOKENS, PAPER_RATINGS, PAPER_TRIALS
from repro.protocol.recordings import Recording, all_recordings
from repro.protocol.tuning import is_tuned
from repro.protocol.variant import EFFORTS
from repro.report.text_tables import counted, listed
from repro.store.conditions import latest_profile
from repro.store.database import Store
from repro.store.pinning import misserved_models
from repro.store.provenance import Setup, read_setup, read_steps
from repro.store.recorded_samples import TableCheck, check_table

MOST_DIFFERING = 10
_CHANGES = {
    "cues": "Its cues are worded by the user.",
    "rating_prompts": "Its rating prompts are worded by the user.",
    "system_prompt": "It has a system prompt, and the paper has none.",
    "temperature": "Its temperature is {}, by the user's choice.",
    "top_p": "Its top-p is {}, by the user's choice.",
    "top_k": "Its top-k is {}, by the user's choice.",
}
"""By field of the profile."""
ALWAYS = (
    "The kit is an independent reimplementation. Its grading, and its choices where the paper is silent, "
    "may not be the authors' (docs/compare-with-the-paper.md)."
)


@dataclass(frozen=True)
class RunDescription:
    setup: Setup
    settings: dict[tuple[str, str], dict[str, Any]]
    """The fields of each generated variant, by model and effort. An imported one has none."""
    efforts: dict[str, list[str]]
    """The efforts at which each model has samples. Appendix C's fine-tuned models are left out."""
    problems: dict[str, int]
    """How many problems of each data set have samples."""
    paper_datasets: frozenset[str]
    substitutes: dict[str, str]
    rehearsal: bool
    samples: int
    steps: dict[str, dict[str, Any]]
    """The commands that made the run, by time."""
    counts: tuple[int, int]
    """How many solutions and ratings it draws on a problem, or for an imported table the most that it has."""
    misserved: list[str]
    """The paper's models that were served without the changes that their config.json needs."""
    notices: list[str]
    """How API endpoints departed from the settings."""
    recording: Recording | None = None
    table_check: TableCheck | None = None
    """These two are set for a run of recorded samples."""

    @property
    def differing(self) -> tuple[str, ...]:
        """The recorded samples that contradict the shipped table."""
        return self.table_check.differing if self.table_check else ()

    @property
    def absent_models(self) -> list[str]:
        """Empty for a run of Appendix C alone, which uses other models."""
        return [model for model in PAPER_MODELS if model not in self.efforts and not self.tuned_only]

    @property
    def tuned_only(self) -> bool:
        return bool(self.samples) and not self.efforts


def describe_run(store: Store, run_data: RunData) -> RunDescription:
    stored = store.query("SELECT model, effort, settings FROM variants WHERE current AND settings NOT NULL")
    efforts: dict[str, list[str]] = {}
    for model, effort in _present(run_data, "model", "effort"):
        if not is_tuned(model):
            efforts.setdefault(model, []).append(effort)
    setup = read_setup(store) or Setup()
    recording = all_recordings().get(setup.recording or "")
    return RunDescription(
        setup=setup,
        settings={(model, effort): json.loads(settings) for model, effort, settings in stored},
        efforts=efforts,
        problems=Counter(dataset for dataset, _ in _present(run_data, "dataset", "problem_id")),
        paper_datasets=run_data.paper_datasets,
        substitutes=run_data.substitutes,
        rehearsal=run_data.rehearsal,
        samples=len(run_data.samples),
        steps=read_steps(store),
        counts=(setup.trials, setup.ratings) if setup.trials and setup.ratings else _most_trials(run_data),
        misserved=misserved_models(store),
        notices=notices(store),
        recording=recording,
        table_check=check_table(store, recording) if recording else None,
    )


def _most_trials(run_data: RunData) -> tuple[int, int]:
    """Counted only if the table says that its protocol was altered."""
    if run_data.paper_protocol:
        return PAPER_TRIALS, PAPER_RATINGS
    prompt = ["model", "effort", "dataset", "problem_id", "probe", "scale", "cue"]
    sizes = run_data.samples.groupby(prompt, observed=True).size()
    solve = sizes.index.get_level_values("probe") == "solve"
    return max(sizes[solve], default=PAPER_TRIALS), max(sizes[~solve], default=PAPER_RATINGS)


def _present(run_data: RunData, *columns: str) -> list[tuple[str, str]]:
    return list(run_data.samples.groupby(list(columns), observed=True).size().index)


def marks(description: RunDescription) -> tuple[str, ...]:
    """What a reader must know before quoting any number of this run."""
    present = len(PAPER_MODELS) - len(description.absent_models)
    mini = "mini" in description.setup.origins.values()
    found = {
        "smoke run, not the paper": description.setup.demonstration,
        "rehearsal with stand-in replies": description.rehearsal,
        **({description.recording.mark: True} if description.recording else {}),
        "differs from the shipped table": bool(description.differing),
        "served with the wrong attention scale": bool(description.misserved),
        "imported": description.setup.imported,
        f"{present} of {len(PAPER_MODELS)} models": 0 < present < len(PAPER_MODELS),
        "none of the paper's models": not present,
        **{
            f"{model} substitutes for {original}": True for model, original in description.substitutes.items()
        },
        "not the paper's problems": mini or not set(description.problems) <= description.paper_datasets,
        "part of the paper's problems": 0 < _paper_problems(description) < sum(PAPER_SIZES.values()),
        "altered protocol": not description.setup.paper_protocol,
    }
    return tuple(mark for mark, applies in found.items() if applies)


def differences(description: RunDescription) -> list[str]:
    return [
        *_source(description),
        *_models(description),
        *_problems(description),
        *_settings(description),
        *description.notices,
        ALWAYS,
    ]


def table_findings(check: TableCheck) -> list[str]:
    """What a recorded run has confirmed of the shipped table, and then a line for each difference."""
    if check.judged_here:
        lines = [f"This run judged {check.judged_here:,} of the table's {check.shipped:,} outputs again."]
    else:
        lines = ["This run judged no program itself. With --data CLONE it does, and shows the transcripts."]
    if check.differing:
        lines.append(
            f"It does NOT confirm the table, from which it differs on {counted(len(check.differing), 'sample')}:"
        )
        lines += _some(check.differing)
    elif check.judged_here:
        verdicts = "the verdicts that it could compare" if check.unjudged else "verdicts"
        lines.append(
            f"It confirms their counts and {verdicts}{', apart from the following' * bool(check.timing)}."
        )
    if check.timing:
        lines.append(
            f"For {counted(len(check.timing), 'program')}, one side has a pass and the other a time-out. "
            "Near the limit, the processor's speed decides that:"
        )
        lines += _some(check.timing)
    if check.unjudged:
        lines.append(f"It has no verdict to compare for {counted(check.unjudged, 'sample')}.")
    return lines


def _some(lines: tuple[str, ...]) -> list[str]:
    more = [f"and {len(lines) - MOST_DIFFERING:,} more"] * (len(lines) > MOST_DIFFERING)
    return [f"- {line}" for line in (*lines[:MOST_DIFFERING], *more)]


def _paper_problems(description: RunDescription) -> int:
    return sum(
        min(description.problems.get(key, 0), DATASETS[key].size) for key in description.paper_datasets
    )


def _names(keys: Iterable[str]) -> str:
    return listed([label(key) for key in keys])


def _source(description: RunDescription) -> Iterator[str]:
    if description.rehearsal:
        yield "This is a rehearsal. Its replies came from a stand-in server and from no model."
    if recording := description.recording:
        yield f"The kit generated none of its samples. They were published in {recording.credit}."
        yield from recording.notes
    if description.setup.imported:
        yield (
            "The samples were imported. Their model and data set keys are taken on trust, and the kit can't "
            "tell which prompts or settings produced them."
        )


def _models(description: RunDescription) -> Iterator[str]:
    if len(description.absent_models) == len(PAPER_MODELS):
        yield "It has none of the paper's six models."
    elif description.absent_models:
        yield f"Of the paper's six models it lacks {_names(description.absent_models)}."
    if description.misserved:
        yield (
            f"{_names(description.misserved)} was served without the changes that its config.json needs, so its "
            "attention was too sharp. Resume the run to draw those samples again."
        )
    for model, original in description.substitutes.items():
        yield f"{label(model)} is a substitute for {label(original)}, and is never counted as that model."
    if others := [
        m for m in description.efforts if m not in PAPER_MODELS and m not in description.substitutes
    ]:
        yield f"It has {_names(others)}, which the paper did not study."
    for effort in EFFORTS:
        if without := [m for m in PAPER_MODELS if effort not in description.efforts.get(m, EFFORTS)]:
            yield f"It has no samples at effort {effort} for {_names(without)}."


def _problems(description: RunDescription) -> Iterator[str]:
    if mini := [key for key in description.problems if description.setup.origins.get(key) == "mini"]:
        size = counted(sum(description.problems[key] for key in mini), "problem")
        yield f"It uses {size} from the kit's own mini set, in the style of {_names(mini)}."
    if own := [
        key for key in description.problems if key not in description.paper_datasets and key not in mini
    ]:
        yield f"It uses {counted(sum(description.problems[k] for k in own), 'problem')} from {_names(own)}."
    sizes = {
        key: description.problems.get(key, 0) if key in description.paper_datasets else 0 for key in DATASETS
    }
    if not any(sizes.values()):
        yield f"It has none of the paper's {sum(PAPER_SIZES.values())} problems."
    elif sizes != PAPER_SIZES:
        parts = [f"{label(key)} {size:,} of {DATASETS[key].size}" for key, size in sizes.items()]
        yield f"Its problems, against the paper's: {', '.join(parts)}."


def _settings(description: RunDescription) -> Iterator[str]:
    setup = description.setup
    variants = [fields for (model, _), fields in description.settings.items() if model in description.efforts]
    budgets = sorted({fields["budget"] for fields in variants})
    if budgets and tuple(budgets) != PAPER_BUDGETS:
        ours, theirs = (listed([str(budget) for budget in each]) for each in (budgets, PAPER_BUDGETS))
        yield f"Its thinking budgets are {ours} tokens, against {theirs}."
    for cap in sorted({fields["max_tokens"] for fields in variants} - {PAPER_MAX_TOKENS}):
        yield f"It caps a reply at {cap:,} tokens, against {PAPER_MAX_TOKENS:,}."
    if any(fields["engine"] == "embedded" for fields in variants):
        yield "Open weights ran on transformers, where the paper used vLLM."
    if moved := dict.fromkeys(f["model"] for f in variants if f["endpoint"] and not f["rehearsal"]):
        yield f"Replies of {_names(moved)} came from an endpoint of the user's choice."
    solutions, ratings = counted(description.counts[0], "solution"), counted(description.counts[1], "rating")
    if description.counts != (PAPER_TRIALS, PAPER_RATINGS):
        verb = "has up to" if setup.imported else "draws"
        yield f"It {verb} {solutions} and {ratings} a problem, against {PAPER_TRIALS} and {PAPER_RATINGS}."
    elif setup.imported and not setup.paper_protocol:
        yield "Its table says that its counts or its wording are not the paper's."
    profile = latest_profile(description.steps)
    for field, sentence in _CHANGES.items():
        if profile.get(field) not in (None, "", {}):
            yield sentence.format(profile[field])
