"""What the fine-tuning that a study still needs will take, for `repro plan`."""

import math
from dataclasses import dataclass

from repro.core.datasets import TRAINING_PARTS
from repro.core.records import Problem
from repro.finetune.corpus import build_corpus, unexplained
from repro.finetune.explanations import Explainer, explanation_prompt
from repro.finetune.job import adapter_of, finished_epochs
from repro.finetune.plan import TuningPlan, plan_tuning
from repro.protocol.study import Study, Work
from repro.protocol.variant import Adapter, Variant
from repro.store.database import Store
from repro.store.pinning import pinned

CHARACTERS_A_TOKEN = 3.0
EXPLANATION_TOKENS = 80


@dataclass(frozen=True)
class ModelTraining:
    model: str
    base: Variant
    examples: int
    epochs: int
    """Those still to train. The numbers below cover them all."""
    steps: int
    tokens: int


@dataclass(frozen=True)
class TrainingCost:
    work: Work
    """The ratings that follow. Only adapters that are already trained are filled in."""
    models: list[ModelTraining]
    explainer: Variant | None
    explanations: int
    """Those still to draw, at one try each. The token counts are totals."""
    explanation_prompt_tokens: int
    explanation_answer_tokens: int


def training_cost(study: Study, store: Store | None) -> TrainingCost:
    """Asks and writes nothing. A problem that is not downloaded yet has an empty question."""
    plan = plan_tuning(study)
    blank = [problem for problem in plan.problems if not problem.question]
    known = [problem for problem in plan.problems if problem.question]
    pending, explanations = _explained(plan, known, store)
    examples = build_corpus(known, explanations)
    sizes = [
        (1.0, _tokens(example.reply, *(turn.content for turn in example.messages))) for example in examples
    ]
    sizes += [
        (part.typical_examples, part.typical_tokens) for part in (TRAINING_PARTS[p.dataset] for p in blank)
    ]
    prompts = [_tokens(*(turn.content for turn in explanation_prompt(problem))) for problem in pending]
    sizes += [(1.0, tokens + EXPLANATION_TOKENS) for tokens in prompts]
    prompts += [
        TRAINING_PARTS[problem.dataset].typical_tokens for problem in unexplained(blank) if plan.explainer
    ]

    work: Work = {}
    models = []
    for base in plan.bases if sizes else ():
        adapters: list[Adapter | None] = [None] * plan.recipe.training.epochs
        if store:
            folder = plan.folder(store.folder, pinned(base, store, look_up=False), examples)
            done = finished_epochs(folder)
            adapters[:done] = [adapter_of(folder, epoch + 1) for epoch in range(done)]
        work |= plan.work(base, adapters)
        models.append(_training(plan, base, sizes, adapters.count(None)))
    prompts = prompts if models else []
    return TrainingCost(
        work, models, plan.explainer, len(prompts), sum(prompts), len(prompts) * EXPLANATION_TOKENS
    )


def _explained(
    plan: TuningPlan, problems: list[Problem], store: Store | None
) -> tuple[list[Problem], dict[str, str] | None]:
    """The problems still to explain, and the explanations so far."""
    if not plan.explainer:
        return [], None
    if not store:
        return unexplained(problems), {}
    explainer = Explainer(plan.explainer, plan.study.profile.seed, plan.recipe.tries, store)
    return explainer.pending(unexplained(problems)), explainer.accepted(unexplained(problems))


def _training(plan: TuningPlan, base: Variant, sizes: list[tuple[float, int]], epochs: int) -> ModelTraining:
    """`sizes` pairs a number of examples with the tokens of each."""
    recipe = plan.recipe.training
    examples = round(sum(count for count, _ in sizes))
    tokens = epochs * round(sum(count * min(size, recipe.context or size) for count, size in sizes))
    steps = epochs * math.ceil(examples / recipe.batch_size)
    return ModelTraining(plan.key(base), base, examples, epochs, steps, tokens)


def _tokens(*texts: str) -> int:
    return round(sum(map(len, texts)) / CHARACTERS_A_TOKEN)
