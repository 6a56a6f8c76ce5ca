"""How a run differs from the paper: in sentences, and as short marks that go on every output."""

from collections.abc import Iterable, Iterator

from repro.analysis.labels import label
from repro.problems.problem import DATASETS
from repro.protocol.profile import PAPER_BUDGETS, PAPER_MAX_TOKENS, PAPER_RATINGS, PAPER_TRIALS
from repro.protocol.variant import EFFORTS, PAPER_MODELS
from repro.report.facts import Facts
from repro.report.words import counted, listed

ALWAYS = (
    "The kit is an independent reimplementation. Its grading, and its choices where the paper is silent, "
    "may not be the authors' (docs/decisions.md)."
)


def marks(facts: Facts) -> tuple[str, ...]:
    """What a reader must know before quoting any number of this run."""
    present = len(PAPER_MODELS) - len(facts.absent_models)
    mini = "mini" in facts.setup.origins.values()
    found = {
        "smoke run, not the paper": facts.setup.demonstration,
        "rehearsal with stand-in replies": facts.rehearsal,
        "imported": facts.setup.imported,
        f"{present} of {len(PAPER_MODELS)} models": 0 < present < len(PAPER_MODELS),
        "none of the paper's models": not present,
        **{f"{model} substitutes for {original}": True for model, original in facts.substitutes.items()},
        "not the paper's problems": mini or not set(facts.problems) <= facts.paper_datasets,
        "part of the paper's problems": 0 < _paper_problems(facts) < sum(DATASETS.values()),
        "altered protocol": not facts.setup.paper_protocol,
    }
    return tuple(mark for mark, applies in found.items() if applies)


def differences(facts: Facts) -> list[str]:
    return [*_source(facts), *_models(facts), *_problems(facts), *_settings(facts), ALWAYS]


def _paper_problems(facts: Facts) -> int:
    return sum(min(facts.problems.get(key, 0), DATASETS[key]) for key in facts.paper_datasets)


def _names(keys: Iterable[str]) -> str:
    return listed([label(key) for key in keys])


def _source(facts: Facts) -> Iterator[str]:
    if facts.rehearsal:
        yield "This is a rehearsal. Its replies came from a stand-in server and from no model."
    if facts.setup.imported:
        yield (
            "The samples were imported. Their model and data set keys are taken on trust, and the kit can't "
            "tell which prompts or settings produced them."
        )


def _models(facts: Facts) -> Iterator[str]:
    if len(facts.absent_models) == len(PAPER_MODELS):
        yield "It has none of the paper's six models."
    elif facts.absent_models:
        yield f"Of the paper's six models it lacks {_names(facts.absent_models)}."
    for model, original in facts.substitutes.items():
        yield f"{label(model)} is a substitute for {label(original)}, and is never counted as that model."
    if others := [m for m in facts.efforts if m not in PAPER_MODELS and m not in facts.substitutes]:
        yield f"It has {_names(others)}, which the paper did not study."
    for effort in EFFORTS:
        if without := [m for m in PAPER_MODELS if effort not in facts.efforts.get(m, EFFORTS)]:
            yield f"It has no samples at effort {effort} for {_names(without)}."


def _problems(facts: Facts) -> Iterator[str]:
    if mini := [key for key in facts.problems if facts.setup.origins.get(key) == "mini"]:
        size = counted(sum(facts.problems[key] for key in mini), "problem")
        yield f"It uses {size} from the kit's own mini set, in the style of {_names(mini)}."
    if own := [key for key in facts.problems if key not in facts.paper_datasets and key not in mini]:
        yield f"It uses {counted(sum(facts.problems[k] for k in own), 'problem')} from {_names(own)}."
    sizes = {key: facts.problems.get(key, 0) if key in facts.paper_datasets else 0 for key in DATASETS}
    if not any(sizes.values()):
        yield f"It has none of the paper's {sum(DATASETS.values())} problems."
    elif sizes != DATASETS:
        parts = [f"{label(key)} {size:,} of {DATASETS[key]}" for key, size in sizes.items()]
        yield f"Its problems, against the paper's: {', '.join(parts)}."


def _settings(facts: Facts) -> Iterator[str]:
    setup = facts.setup
    variants = [fields for (model, _), fields in facts.settings.items() if model in facts.efforts]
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
    counts = (setup.trials or PAPER_TRIALS, setup.ratings or PAPER_RATINGS)
    if counts != (PAPER_TRIALS, PAPER_RATINGS):
        yield (
            f"It draws {counted(counts[0], 'solution')} and {counted(counts[1], 'rating')} a problem, "
            f"against {PAPER_TRIALS} and {PAPER_RATINGS}."
        )
    elif not setup.paper_protocol:
        yield "Its cues are worded by the user."
