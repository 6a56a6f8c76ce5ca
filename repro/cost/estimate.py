"""What a study will still take: samples, tokens, GPU hours, dollars and disk."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from repro.cost.line import Line, Reckoner, add_dollars
from repro.cost.usage import Assumptions
from repro.engines.options import EngineOptions
from repro.protocol.study import Study
from repro.protocol.tuning import split_tuned
from repro.protocol.variant import Variant
from repro.run.store import Store

DEFAULT_ASSUMPTIONS = Assumptions()


@dataclass(frozen=True)
class Estimate:
    models: list[Line]
    finetuning: list[Line]
    """Appendix C: each base model's training and ratings, and the model that writes the explanations."""
    rehearsal: bool

    @property
    def lines(self) -> list[Line]:
        return self.models + self.finetuning

    @property
    def dollars(self) -> float:
        """Real money, for the models whose price is known."""
        return 0.0 if self.rehearsal else sum(line.dollars or 0.0 for line in self.lines)

    @property
    def unpriced(self) -> list[str]:
        return [line.model for line in self.lines if line.dollars is None and not self.rehearsal]

    @property
    def paid(self) -> bool:
        return bool(self.dollars or self.unpriced)

    @property
    def gpu_hours(self) -> float:
        return sum(line.gpu_hours for line in self.lines)


def estimate(
    study: Study,
    store: Store | None,
    options: EngineOptions,
    literal: bool,
    assumed: Assumptions = DEFAULT_ASSUMPTIONS,
) -> Estimate:
    """Less what `store` holds. Nothing is downloaded, sent or written."""

    def lines(part: Study, name: Callable[[str], str]) -> list[Line]:
        held = {}
        if store:
            from repro.run.ledger import held_samples

            held = held_samples(store, part, literal)
        models: defaultdict[str, list[Variant]] = defaultdict(list)
        for variant in part.work:
            models[name(variant.model)].append(variant)
        reckoner = Reckoner(part, options, literal, assumed)
        return [reckoner.line(model, variants, held) for model, variants in models.items()]

    tuned = any(target.finetuned for target in study.targets)
    return Estimate(
        lines(study, str), _finetuning(study, store, lines) if tuned else [], study.profile.rehearsal
    )


def _finetuning(
    study: Study, store: Store | None, lines: Callable[[Study, Callable[[str], str]], list[Line]]
) -> list[Line]:
    from repro.finetune.cost import TRAINING_FLOPS_A_SECOND, training_cost

    training = training_cost(study, store)
    found = lines(dataclasses.replace(study, work=training.work), lambda key: (split_tuned(key) or (key,))[0])
    flops = {model.model: model.flops or 0 for model in training.models}
    for line in found:
        if line.engine == "vllm":
            line.gpu_hours += flops.get(line.model, 0) / TRAINING_FLOPS_A_SECOND / 3600
    if training.explainer and (count := training.explanations):
        prompt, answer = training.explanation_prompt_tokens, training.explanation_answer_tokens
        line = Line(training.explainer.model, training.explainer.engine, count, 0, count, prompt, answer)
        line.dollars = add_dollars(line, training.explainer, count, prompt / count, answer / count)
        found.append(line)
    return found
