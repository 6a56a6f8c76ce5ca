"""The step of a run that comes before any sampling: build the data, train, note how, and name what to rate."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from repro.backends.opening import EngineOptions, check_engines, open_engine
from repro.core.console import say
from repro.core.datasets import TRAINING_PARTS
from repro.core.errors import ReproError
from repro.core.records import Problem
from repro.engines.api.spending import SpendingCap
from repro.finetune.corpus import Example, build_corpus, screened, unexplained
from repro.finetune.explanations import Explainer
from repro.finetune.job import Epoch, adapter_of, finished_epochs, read_epoch
from repro.finetune.launch import check_training, run_training
from repro.finetune.plan import TuningPlan, plan_tuning
from repro.protocol.models import label
from repro.protocol.study import Study, Work
from repro.protocol.variant import Variant
from repro.store.database import Store
from repro.store.pinning import pinned


def finetuned_work(study: Study, store: Store, options: EngineOptions, cap: SpendingCap) -> Work:
    """Does only what the run still lacks. A finished run needs no key, GPU or training library."""
    plan = plan_tuning(study)
    if not plan.bases:
        return _nothing(study, "the profile has no model with open weights. Name one with --model")
    bases = [pinned(base, store) for base in plan.bases]
    examples = build_corpus(plan.problems, _explanations(plan, bases, store, options, cap))
    if not examples:
        return _nothing(
            study, "no problem has a solution. Name a file as `solutions` under [finetune] in a profile"
        )
    epochs = plan.recipe.training.epochs
    owing = [base for base in bases if finished_epochs(plan.folder(store.folder, base, examples)) < epochs]
    _check(owing, options)
    work: Work = {}
    for base in bases:
        work |= _trained(plan, base, examples, store, options.in_image)
    return work


def _nothing(study: Study, cause: str) -> Work:
    if all(target.finetuned for target in study.targets):
        raise ReproError(f"There is nothing to fine-tune: {cause}.")
    say(f"Leaving out the fine-tuning: {cause}.")
    return {}


def _check(bases: Sequence[Variant], options: EngineOptions) -> None:
    """Nothing is paid for or trained that could not then be rated."""
    check_engines(bases, options)
    for base in bases:
        check_training(base, options.in_image(base))


def _explanations(
    plan: TuningPlan, bases: Sequence[Variant], store: Store, options: EngineOptions, cap: SpendingCap
) -> dict[str, str] | None:
    if not plan.explainer:
        return None
    variant, problems = plan.explainer, unexplained(plan.problems)
    explainer = Explainer(variant, plan.study.profile.seed, plan.recipe.tries, store)

    async def draw() -> None:
        async with open_engine([variant], options, store, cap, len(pending)) as engine:
            await explainer.draw(pending, engine)

    if pending := explainer.pending(problems):
        try:
            check_engines([variant], options)
        except ReproError as error:
            raise ReproError(
                f"{error} That model only writes explanations to fine-tune on. To train without them, use the "
                'profile `open`, or set explainer = "none" under [finetune] in your own.'
            ) from error
        _check(bases, options)
        say(f"Asking {variant.model} to explain {len(pending)} of CoordinationQA's answers.")
        asyncio.run(draw())
    return explainer.accepted(problems)


def _trained(
    plan: TuningPlan,
    base: Variant,
    examples: list[Example],
    store: Store,
    in_image: Callable[[Variant], bool],
) -> Work:
    folder, training = plan.folder(store.folder, base, examples), plan.training(base)
    done, epochs = finished_epochs(folder), range(1, training.epochs + 1)
    if done < training.epochs:
        say(
            f"Training {base.model} on {len(examples):,} examples, from epoch {done + 1} of {training.epochs}."
        )
        run_training(folder, base, examples, training, plan.study.profile.seed, in_image(base))
    entry = training_record(plan, examples, [read_epoch(folder, epoch) for epoch in epochs])
    store.put("run", "training", (store.get("run", "training") or {}) | {plan.key(base): entry})
    return plan.work(base, [adapter_of(folder, epoch) for epoch in epochs])


def training_record(plan: TuningPlan, examples: Sequence[Example], epochs: Sequence[Epoch]) -> dict[str, Any]:
    """One model's entry in `RunData.training`."""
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
    all_solved = {key for key, part in TRAINING_PARTS.items() if part.all_solved}
    return {
        "notes": notes,
        "losses": [epoch.loss for epoch in epochs],
        "unsolved": sum(p.dataset in all_solved and (p.dataset, p.id) not in taught for p in plan.problems),
    }


def _data_note(plan: TuningPlan, problems: list[Problem], examples: Sequence[Example]) -> str:
    dataset = problems[0].dataset
    ids = [example.problem_id for example in examples if example.dataset == dataset]
    count = f"{len(ids):,} example{'s' * (len(ids) != 1)}"
    note = f"Training data from {label(dataset)}: {count} on {len(set(ids)):,} of {len(problems):,} rated problems"
    if sources := _sources(plan, problems):
        note += f" ({'; '.join(sources)})"
    if repeats := sum(len(problem.solutions) - len(screened(problem.solutions)) for problem in problems):
        note += f", with duplicates ({repeats:,}) screened out"
    return f"{note}. {TRAINING_PARTS[dataset].note if dataset in TRAINING_PARTS else ''}".strip()


def _sources(plan: TuningPlan, problems: list[Problem]) -> list[str]:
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
