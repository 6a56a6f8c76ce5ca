"""How fast vLLM generates, worked out from the card and the model. None of it was measured on a GPU.

Each step reads the weights, which takes as long as memory bandwidth allows unless its tokens take longer to compute,
and then the cache of every running sequence. The cache that fits decides how many sequences share a step.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from repro.core.errors import ReproError
from repro.cost.cards import Card, Machine
from repro.engines.vllm import SAMPLES_PER_REPLICA
from repro.protocol.models import BYTES_PER_NUMBER, Weights
from repro.protocol.variant import Variant
from repro.serving.fit import LEAST_CAPABILITY, WIDTHS, fit, need_of
from repro.serving.speculation import draft_tokens, remembered, step_tokens, users_choice

TOKENS_A_STEP = {0: 1.0, 1: 1.42, 2: 1.61, 4: 1.76, 8: 1.84}
"""By the number drafted, in `python -m benchmarks.replay`'s replay of recorded solutions, four to a problem."""
SIBLINGS = 4
"""Samples that run together on one statement, which is then computed and cached once."""
HELD = 0.6
"""The part of the mean reply that a running sequence holds. It is over half, since long replies run for longer."""
READ_AGAIN = 1.0
"""Tokens computed a second time for each one generated, because a full cache had to drop them. From that replay."""


class Case(NamedTuple):
    """How near a server comes to its card's data sheet. The shares are assumed."""

    bandwidth: float
    compute: float
    speculates: bool


FAST, LIKELY, SLOW = CASES = Case(0.9, 0.7, True), Case(0.75, 0.55, True), Case(0.6, 0.4, False)


class Lengths(NamedTuple):
    """Of one sample, in tokens."""

    statement: float
    """The start that it shares with other samples."""
    given: float
    """What else it starts from, such as thinking that another sample has drawn."""
    generated: float

    @classmethod
    def of(
        cls, probe: str, prompt: float, thinking: float, answer: float, *, branches: bool = False
    ) -> Lengths:
        """A rating after solving has a prompt of its own, since that holds one of the solutions."""
        if probe == "difficulty_after":
            return cls(0, prompt, thinking + answer)
        return cls(prompt, thinking, answer) if branches else cls(prompt, 0, thinking + answer)


@dataclass(frozen=True)
class Speed:
    """Of one server."""

    card: Card
    weights: Weights
    cards: int
    room: int
    """Tokens that its cache holds."""
    sequences: int
    """The most in one step."""
    speculates: bool

    def gpu_seconds(self, sample: Lengths, case: Case) -> float:
        """The sample's share of the time of a server that is kept full."""
        own = sample.given + HELD * sample.generated
        fitting = self.room / (own + sample.statement / SIBLINGS)
        running = min(max(fitting, 1), self.sequences)
        drafted = self.drafted(round(running)) if self.speculates and case.speculates else 0
        step = self.step_seconds(running, running * (own + sample.statement), drafted, case)
        decoding = sample.generated / TOKENS_A_STEP[drafted] * step / running
        again = READ_AGAIN * sample.generated if fitting < self.sequences else 0
        read = sample.statement / SIBLINGS + sample.given + again
        return self.cards * (decoding + self.reading_seconds(read, case))

    def drafted(self, running: int) -> int:
        return draft_tokens(running, step_tokens(self.card.capability))

    def step_seconds(self, running: float, held: float, drafted: int, case: Case) -> float:
        """The running sequences hold `held` tokens in all, and each has `drafted` tokens checked."""
        bandwidth = self.cards * self.card.bandwidth * 1e9 * case.bandwidth
        multiplying = max(self.weights.size / bandwidth, self.reading_seconds(running * (1 + drafted), case))
        return multiplying + held * self.weights.cache_bytes_per_token / bandwidth

    def reading_seconds(self, tokens: float, case: Case) -> float:
        """Each token takes a multiplication and an addition for each parameter."""
        flops = 2 * tokens * self.weights.size / BYTES_PER_NUMBER
        return computing_seconds(flops, self.card, case) / self.cards


def computing_seconds(flops: float, card: Card, case: Case) -> float:
    return flops / (card.tflops * 1e12 * case.compute)


def speed_of(variant: Variant, weights: Weights, machine: Machine) -> Speed:
    """On the machine's cards, or on as few more of their kind as hold the weights."""
    for count in (machine.count, *(width for width in WIDTHS if width > machine.count)):
        try:
            replica = fit(
                variant.source, weights, need_of([variant], weights), replace(machine, count=count).gpus
            )[0]
        except ReproError:
            if machine.card.capability < LEAST_CAPABILITY:
                raise
            continue
        outcome, chosen = remembered(variant.source, replica.gpus), users_choice()
        speculates = (not outcome or outcome.helps) if chosen is None else chosen
        sequences = min(replica.sequences, SAMPLES_PER_REPLICA)
        return Speed(machine.card, weights, len(replica.gpus), replica.room, sequences, speculates)
    raise ReproError(f"{variant.source} fits on no {WIDTHS[-1]} x {machine.card.name}.")
