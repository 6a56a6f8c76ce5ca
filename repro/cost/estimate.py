"""What a study will still take: samples, tokens, GPU hours, dollars and disk."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

from repro.cost.measured import Seen, mean_lengths
from repro.cost.speed import Lengths
from repro.cost.timing import Hours, Timer
from repro.cost.usage import (
    Assumptions,
    prompt_tokens,
    ratings_drawn,
    recorded,
    reply_tokens,
    statement_tokens,
)
from repro.engines.api.opening import uses_batches
from repro.engines.api.spending import price_of
from repro.protocol.models import known_models, known_weights
from repro.protocol.study import Study
from repro.protocol.targets import Ask
from repro.protocol.tuning import split_tuned
from repro.protocol.variant import OPEN_ENGINES, Variant
from repro.store.database import Store
from repro.store.pinning import pinned
from repro.store.samples import held_samples

DEFAULT_ASSUMPTIONS = Assumptions()

ROW_BYTES = 200

type Counts = Mapping[tuple[str, Ask], int]


@dataclass(frozen=True)
class CostEstimate:
    models: list[ModelCost]
    finetuning: list[ModelCost]
    """Appendix C: each base model's training and ratings, and the model that writes the explanations."""
    billed: bool
    problems: int = 0
    """Those that any model is asked about."""

    @property
    def lines(self) -> list[ModelCost]:
        return self.models + self.finetuning

    @property
    def dollars(self) -> float:
        """Real money, for the models whose price is known."""
        return sum(line.dollars or 0.0 for line in self.lines) if self.billed else 0.0

    @property
    def unpriced(self) -> list[str]:
        return [line.model for line in self.lines if line.dollars is None and self.billed]

    @property
    def paid(self) -> bool:
        return bool(self.dollars or self.unpriced)

    @property
    def hours(self) -> Hours | None:
        """On GPUs. None if any line's are unknown."""
        total: Hours | None = Hours()
        for line in self.lines:
            total = _plus(total, line.hours)
        return total


def _plus(one: Hours | None, other: Hours | None) -> Hours | None:
    return one and other and one.plus(other)


def estimate(
    study: Study,
    store: Store | None,
    batch: bool | None,
    literal: bool,
    assumed: Assumptions = DEFAULT_ASSUMPTIONS,
    timer: Timer | None = None,
) -> CostEstimate:
    """Less what `store` holds. Nothing is sent or written. Hours, and a model's config.json, need a `timer`."""
    asked: set[tuple[str, str]] = set()

    def lines(part: Study, name: Callable[[str], str]) -> list[ModelCost]:
        held = held_samples(store, part, literal) if store else {}
        asked.update((p.dataset, p.id) for p in part.problems if any(part.asks(v, p) for v in part.work))
        seen = {
            variant: mean_lengths(store, pinned(variant, store, look_up=False), part.profile.seed)
            for variant in part.work
            if store and timer and variant.engine == "vllm"
        }
        models: defaultdict[str, list[Variant]] = defaultdict(list)
        for variant in part.work:
            models[name(variant.model)].append(variant)
        estimator = Estimator(part, batch, literal, assumed, timer, seen)
        return [estimator.line(model, variants, held) for model, variants in models.items()]

    tuned = any(target.finetuned for target in study.targets)
    main, apart = lines(study, str), _finetuning(study, store, timer, lines) if tuned else []
    return CostEstimate(main, apart, study.profile.billed, len(asked))


def _finetuning(
    study: Study,
    store: Store | None,
    timer: Timer | None,
    lines: Callable[[Study, Callable[[str], str]], list[ModelCost]],
) -> list[ModelCost]:
    from repro.cost.finetuning import training_cost

    training = training_cost(study, store)
    found = lines(dataclasses.replace(study, work=training.work), lambda key: (split_tuned(key) or (key,))[0])
    for line, model in product(found, training.models):
        if timer and line.engine == "vllm" and line.model == model.model:
            weights = timer.weights(model.base)
            line.hours = _plus(line.hours, timer.training(weights, model.tokens) if weights else None)
    if training.explainer and (count := training.explanations):
        prompt, answer = training.explanation_prompt_tokens, training.explanation_answer_tokens
        line = ModelCost(training.explainer.model, training.explainer.engine, count, 0, count, prompt, answer)
        line.dollars = add_dollars(line, training.explainer, count, prompt / count, answer / count)
        found.append(line)
    return found


@dataclass
class ModelCost:
    model: str
    engine: str
    samples: int = 0
    """As the paper counts them: every rating and every solution."""
    held: int = 0
    """Those that the run has settled. Every figure below is for the rest."""
    to_draw: float = 0
    """Expected, since a vote ends once it is decided."""
    prompt_tokens: float = 0
    generated_tokens: float = 0
    hours: Hours | None = field(default_factory=Hours)
    """On GPUs. None where they are not known."""
    lengths_seen: bool = False
    """Some of the lengths are the means of the samples that the run holds."""
    dollars: float | None = 0.0
    """None where the price is not known."""
    batch: bool = False
    store_bytes: float = 0
    weights: dict[str, int | None] = field(default_factory=dict)
    """Bytes to download, by source. None where only the hub knows."""


class Estimator:
    def __init__(
        self,
        study: Study,
        batch: bool | None,
        literal: bool,
        assumed: Assumptions,
        timer: Timer | None,
        seen: Mapping[Variant, Seen],
    ) -> None:
        self._study, self._batch, self._literal, self._assumed = study, batch, literal, assumed
        self._timer, self._seen = timer, seen
        self._statements = {
            key: statement_tokens([problem for problem in study.problems if problem.dataset == key])
            for key in {problem.dataset for problem in study.problems}
        }

    def line(self, model: str, variants: Sequence[Variant], held: Mapping[Variant, Counts]) -> ModelCost:
        line = ModelCost(model, variants[0].engine)
        owed = {}
        for variant in variants:
            samples, settled = self._study.samples(variant), held.get(variant, {})
            owed[variant] = {place: count - settled.get(place, 0) for place, count in samples.items()}
            line.samples += sum(samples.values())
            line.held += sum(settled.values())
        if line.engine not in OPEN_ENGINES:
            line.batch = uses_batches(variants[0], self._batch, line.samples - line.held)
        for variant, counts in owed.items():
            for (dataset, ask), count in counts.items():
                if count:
                    shared = min(count, self._branching(variant, dataset, ask, owed))
                    self._add(line, variant, dataset, ask, count, shared)
        return line

    def _add(
        self, line: ModelCost, variant: Variant, dataset: str, ask: Ask, count: float, shared: int
    ) -> None:
        if ask.probe != "solve" and not self._literal:
            total = self._study.trials(ask)
            count *= ratings_drawn(total, self._assumed.agreement) / total
        prompt = prompt_tokens(variant, dataset, ask, self._statements[dataset])
        reply = reply_tokens(variant, dataset, ask, self._assumed)
        if seen := self._seen.get(variant, {}).get((dataset, ask.probe)):
            (prompt, reply), line.lengths_seen = seen, True
        generated = count * (reply.thinking + reply.answer) - shared * reply.thinking
        kept = reply.answer + (0 if variant.provider else reply.thinking)  # providers hide the thinking
        line.to_draw += count
        line.prompt_tokens += count * prompt
        line.generated_tokens += generated
        line.store_bytes += count * (ROW_BYTES + kept * recorded().characters_a_token)
        if not variant.open_weights:
            line.dollars = add_dollars(line, variant, count, prompt, reply.thinking + reply.answer)
            return
        weights, timer = known_weights().get(variant.source), self._timer
        if timer and (variant.engine == "vllm" or variant.model not in known_models()):
            weights = timer.weights(variant)
            line.hours = line.hours if weights or variant.engine == "vllm" else None
        line.weights[variant.source] = weights.size if weights else None
        if timer and variant.engine == "vllm":
            for branches, times in ((False, count - shared), (True, shared)):
                sample = Lengths.of(ask.probe, prompt, reply.thinking, reply.answer, branches=branches)
                line.hours = _plus(line.hours, timer.drawing(variant, sample, times))

    def _branching(self, variant: Variant, dataset: str, ask: Ask, owed: Mapping[Variant, Counts]) -> int:
        """How many solutions can take their thinking from one with a larger budget."""
        if self._literal or ask.probe != "solve" or not variant.open_weights:
            return 0
        return max(
            (
                counts.get((dataset, ask), 0)
                for other, counts in owed.items()
                if other.budget > variant.budget
                and dataclasses.replace(other, effort=variant.effort, budget=variant.budget) == variant
            ),
            default=0,
        )


def add_dollars(
    line: ModelCost, variant: Variant, count: float, prompt: float, output: float
) -> float | None:
    """The line's dollars with `count` more requests of this size."""
    price = price_of(variant, line.batch)
    return (line.dollars or 0) + count * price.dollars(round(prompt), round(output)) if price.known else None
