"""The GPU hours of samples and of training, on one machine."""

from dataclasses import dataclass, field
from typing import NamedTuple

from repro.core.errors import ReproError
from repro.cost.measured import Pace
from repro.cost.speed import CASES, LIKELY, Lengths, Speed, computing_seconds, speed_of
from repro.protocol.models import BYTES_PER_NUMBER, Weights, known_models, known_weights
from repro.protocol.variant import Variant, hub_revision
from repro.serving.weights import weights_of

SPREAD = 1.25
"""By assumption, the rest of a run stays within this factor of the pace that it has measured."""
TRAINING_FLOPS = 6
"""For each token and parameter: forward, forward again in place of stored activations, and backward."""
YARDSTICK = "qwen3-8b"
"""Weights of unknown shape have no estimate. Once they have run, they are timed as a multiple of this model."""


class Hours(NamedTuple):
    least: float = 0
    likely: float = 0
    most: float = 0

    def plus(self, other: Hours) -> Hours:
        return Hours(*map(sum, zip(self, other, strict=True)))


@dataclass
class Timer:
    pace: Pace
    speeds: dict[str, Speed] = field(default_factory=dict)
    """By source, as are `unknown` and `_weights`."""
    unknown: dict[str, str] = field(default_factory=dict)
    """Why there is no estimate."""
    _weights: dict[str, Weights | None] = field(default_factory=dict)

    def weights(self, variant: Variant) -> Weights | None:
        """For a model that the kit has no file for, this reads config.json, from the hub if need be."""
        if variant.source not in self._weights:
            try:
                self._weights[variant.source] = weights_of(variant.source, hub_revision(variant))
            except ReproError as error:
                self._weights[variant.source], self.unknown[variant.source] = None, str(error)
        return self._weights[variant.source]

    def drawing(self, variant: Variant, sample: Lengths, count: float) -> Hours | None:
        speed = self._speed(variant)
        correction = self.pace.correction(variant.source)
        if variant.source in self.unknown and variant.source not in self.pace.stretches:
            return None
        if correction is None:
            return Hours(*sorted(count * speed.gpu_seconds(sample, case) / 3600 for case in CASES))
        likely = correction * count * self.expected_seconds(variant, sample) / 3600
        return Hours(likely / SPREAD, likely, likely * SPREAD)

    def expected_seconds(self, variant: Variant, sample: Lengths) -> float:
        """Without what was measured."""
        return self._speed(variant).gpu_seconds(sample, LIKELY)

    def training(self, weights: Weights, tokens: int) -> Hours:
        flops = TRAINING_FLOPS * tokens * weights.size / BYTES_PER_NUMBER
        return Hours(*(computing_seconds(flops, self.pace.machine.card, case) / 3600 for case in CASES))

    def _speed(self, variant: Variant) -> Speed:
        source, machine = variant.source, self.pace.machine
        if source not in self.speeds and (weights := self.weights(variant)):
            try:
                self.speeds[source] = speed_of(variant, weights, machine)
            except ReproError as error:
                self.unknown[source] = str(error)
        if source not in self.speeds:
            self.speeds[source] = speed_of(
                variant, known_weights()[known_models()[YARDSTICK].source], machine
            )
        return self.speeds[source]
