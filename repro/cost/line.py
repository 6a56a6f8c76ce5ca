"""One model's part of a plan."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from repro.cost.usage import (
    Assumptions,
    prompt_tokens,
    ratings_drawn,
    recorded,
    reply_tokens,
    statement_tokens,
)
from repro.engines.options import EngineOptions
from repro.protocol.study import Study
from repro.protocol.targets import Ask
from repro.protocol.variant import OPEN_ENGINES, Variant
from repro.serving.weights import BYTES_PER_NUMBER, known_weights

TOKENS_A_SECOND = 600
"""What one 24 GB card generates for a model of `USUAL_PARAMETERS`, in a full batch. Assumed, not measured."""
USUAL_PARAMETERS = 8e9
ROW_BYTES = 200

type Counts = Mapping[tuple[str, Ask], int]


@dataclass
class Line:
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
    gpu_hours: float = 0.0
    dollars: float | None = 0.0
    """None where the price is not known."""
    batch: bool = False
    store_bytes: float = 0
    weights: dict[str, int | None] = field(default_factory=dict)
    """Bytes to download, by source. None where only the hub knows."""


class Reckoner:
    def __init__(self, study: Study, options: EngineOptions, literal: bool, assumed: Assumptions) -> None:
        self._study, self._options, self._literal, self._assumed = study, options, literal, assumed
        self._statements = {
            key: statement_tokens([problem for problem in study.problems if problem.dataset == key])
            for key in {problem.dataset for problem in study.problems}
        }

    def line(self, model: str, variants: Sequence[Variant], held: Mapping[Variant, Counts]) -> Line:
        line = Line(model, variants[0].engine)
        owed = {}
        for variant in variants:
            samples, settled = self._study.samples(variant), held.get(variant, {})
            owed[variant] = {place: count - settled.get(place, 0) for place, count in samples.items()}
            line.samples += sum(samples.values())
            line.held += sum(settled.values())
        if line.engine not in OPEN_ENGINES:
            from repro.engines.api.opening import uses_batches

            line.batch = uses_batches(variants[0], self._options, line.samples - line.held)
        for variant, counts in owed.items():
            for (dataset, ask), count in counts.items():
                if count:
                    shared = min(count, self._branching(variant, dataset, ask, owed))
                    self._add(line, variant, dataset, ask, count, shared)
        return line

    def _add(self, line: Line, variant: Variant, dataset: str, ask: Ask, count: float, shared: int) -> None:
        if ask.probe != "solve" and not self._literal:
            total = self._study.trials(ask)
            count *= ratings_drawn(total, self._assumed.agreement) / total
        prompt = prompt_tokens(variant, dataset, ask, self._statements[dataset])
        reply = reply_tokens(variant, dataset, ask, self._assumed)
        generated = count * (reply.thinking + reply.answer) - shared * reply.thinking
        kept = reply.answer + (0 if variant.engine in ("openai", "gemini") else reply.thinking)
        line.to_draw += count
        line.prompt_tokens += count * prompt
        line.generated_tokens += generated
        line.store_bytes += count * (ROW_BYTES + kept * recorded().characters_a_token)
        if variant.engine not in OPEN_ENGINES:
            line.dollars = add_dollars(line, variant, count, prompt, reply.thinking + reply.answer)
            return
        weights = known_weights().get(variant.source)
        line.weights[variant.source] = weights.size if weights else None
        if variant.engine == "vllm":
            parameters = weights.size / BYTES_PER_NUMBER if weights else USUAL_PARAMETERS
            line.gpu_hours += generated * parameters / USUAL_PARAMETERS / TOKENS_A_SECOND / 3600

    def _branching(self, variant: Variant, dataset: str, ask: Ask, owed: Mapping[Variant, Counts]) -> int:
        """How many solutions can take their thinking from one with a larger budget."""
        if self._literal or ask.probe != "solve" or variant.engine not in OPEN_ENGINES:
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


def add_dollars(line: Line, variant: Variant, count: float, prompt: float, output: float) -> float | None:
    """The line's dollars with `count` more requests of this size."""
    from repro.cost.prices import price_of  # its tables take a second to load

    price = price_of(variant, line.batch)
    return (line.dollars or 0) + count * price.dollars(round(prompt), round(output)) if price.known else None
