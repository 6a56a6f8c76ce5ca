"""What a run has measured of its own speed and lengths, which a plan of that run takes in place of assumptions."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from repro.core.records import Journal
from repro.cost.cards import Card, Machine
from repro.cost.usage import MeanTokens
from repro.protocol.variant import Variant, variant_fingerprint
from repro.store.database import Store

TOPIC, KEY = "pace", "last"
LEAST_PROBLEMS = 8
"""Lengths differ so much between problems that a mean over fewer is no better than the assumed one."""

type Seen = Mapping[tuple[str, str], tuple[float, MeanTokens]]
"""The mean tokens of a prompt and of a reply, by data set and probe."""


@dataclass(frozen=True)
class Stretch:
    """Some minutes in which one set of weights drew samples."""

    seconds: float = 0
    tokens: float = 0
    """Generated."""
    expected: float = 0
    """The GPU seconds that the plan gives for those same samples."""

    def __add__(self, other: Stretch) -> Stretch:
        return Stretch(
            self.seconds + other.seconds, self.tokens + other.tokens, self.expected + other.expected
        )


@dataclass(frozen=True)
class Pace:
    machine: Machine
    stretches: Mapping[str, Stretch]
    """By the weights' source."""

    def correction(self, source: str) -> float | None:
        """GPU time taken over that expected. Weights that have not run yet take the others'. None if none has."""
        stretch = self.stretches.get(source) or sum(self.stretches.values(), Stretch())
        return stretch.seconds * self.machine.count / stretch.expected if stretch.expected else None


def save_pace(journal: Journal, pace: Pace) -> None:
    journal.put(TOPIC, KEY, asdict(pace))


def read_pace(journal: Journal) -> Pace | None:
    if not (saved := journal.get(TOPIC, KEY)):
        return None
    machine = Machine(Card(**saved["machine"]["card"]), saved["machine"]["count"])
    return Pace(machine, {source: Stretch(**each) for source, each in saved["stretches"].items()})


def mean_lengths(store: Store, variant: Variant, seed: int) -> Seen:
    """Of this variant's samples."""
    rows = store.query(
        """SELECT dataset, probe, avg(prompt_tokens), avg(thinking_tokens), avg(answer_tokens)
           FROM samples JOIN prompts ON prompts.id = prompt
           WHERE variant = (SELECT id FROM variants WHERE fingerprint = ?) AND current
           GROUP BY 1, 2 HAVING count(DISTINCT problem_id) >= ?""",
        (variant_fingerprint(variant, seed), LEAST_PROBLEMS),
    )
    return {
        (dataset, probe): (prompt, MeanTokens(thinking=t, answer=a)) for dataset, probe, prompt, t, a in rows
    }
