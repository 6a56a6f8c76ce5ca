"""What a run keeps about its training, in the sentences that the report prints."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from repro.analysis.labels import label
from repro.finetune.corpus import Example, screened, unexplained
from repro.finetune.job import Epoch
from repro.finetune.plan import Plan
from repro.problems.problem import Problem

PAPER_CORPUS = {
    "aime": "The paper's 135 AIME solutions were collected from AoPS and are not public.",
    "e2h-codeforces": "The paper kept 154 of 180, by a screening that it doesn't specify.",
}


def account(plan: Plan, examples: Sequence[Example], epochs: Sequence[Epoch]) -> dict[str, Any]:
    """One model's entry in `Evidence.training`."""
    taught = {(example.dataset, example.problem_id) for example in examples}
    datasets = Counter(problem.dataset for problem in plan.problems)
    notes = [
        _data_note(plan, [problem for problem in plan.problems if problem.dataset == dataset], examples)
        for dataset in datasets
    ]
    places = " and ".join(
        dict.fromkeys(f"{'CPU' if epoch.device == 'cpu' else 'GPU'} in {epoch.precision}" for epoch in epochs)
    )
    notes.append(
        f"Adapters were trained over nf4 weights on the {places}, and rated over the unquantized weights."
    )
    if plan.differences:
        notes.append(f"This training is not the paper's: {'; '.join(plan.differences)}.")
    return {
        "notes": notes,
        "losses": [epoch.loss for epoch in epochs],
        "unsolved": sum(p.dataset == "aime" and (p.dataset, p.id) not in taught for p in plan.problems),
    }


def _data_note(plan: Plan, problems: list[Problem], examples: Sequence[Example]) -> str:
    dataset = problems[0].dataset
    ids = [example.problem_id for example in examples if example.dataset == dataset]
    count = f"{len(ids):,} example{'s' * (len(ids) != 1)}"
    note = f"Training data from {label(dataset)}: {count} on {len(set(ids)):,} of {len(problems):,} rated problems"
    if sources := _sources(plan, problems):
        note += f" ({'; '.join(sources)})"
    if repeats := sum(len(problem.solutions) - len(screened(problem.solutions)) for problem in problems):
        note += f", with duplicates ({repeats:,}) screened out"
    return f"{note}. {PAPER_CORPUS.get(dataset, '')}".strip()


def _sources(plan: Plan, problems: list[Problem]) -> list[str]:
    supplied = [(problem.dataset, problem.id) in plan.supplied for problem in problems if problem.solutions]
    mini = any(each.key == problems[0].dataset and each.origin == "mini" for each in plan.study.datasets)
    sources = []
    if not all(supplied):
        sources.append(f"the {'bundled mini' if mini else 'data'} set's solutions")
    if plan.recipe.solutions and any(supplied):
        sources.append(f"solutions from {plan.recipe.solutions.name}")
    if unexplained(problems):
        sources.append(
            f"explanations by {plan.explainer.source}" if plan.explainer else "the gold answers alone"
        )
    return sources
