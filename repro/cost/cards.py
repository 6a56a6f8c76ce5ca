"""The GPUs that a plan is made for: those named, else this machine's, else one RTX 4090."""

import re
import tomllib
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from repro.core.errors import ReproError
from repro.serving.gpus import MIB, Gpu, find_gpus

USUAL_CARD = "RTX 4090"
MOST_CARDS = 1024


@dataclass(frozen=True)
class Card:
    name: str
    memory: int
    """In MiB."""
    bandwidth: float
    """Of its memory, in GB a second."""
    tflops: float
    capability: float


@dataclass(frozen=True)
class Machine:
    card: Card
    count: int = 1
    remark: str = field(default="", compare=False)
    """What a reader should know of how the card was chosen."""

    @property
    def gpus(self) -> list[Gpu]:
        """With all of their memory free."""
        memory = self.card.memory * MIB
        return [
            Gpu(n, "", self.card.name, memory, memory, self.card.capability, 0) for n in range(self.count)
        ]

    def __str__(self) -> str:
        return f"{self.count} x {self.card.name}"


@cache
def known_cards() -> dict[str, Card]:
    listed = tomllib.loads(Path(__file__).with_name("cards.toml").read_text(encoding="utf-8"))
    return {name: Card(name, **figures) for name, figures in listed.items()}


def named_machine(given: str) -> Machine:
    """From words such as `4090`, `2xH100` or `4 x NVIDIA A100-SXM4-80GB`."""
    counted = re.fullmatch(r"(?is)\s*(\d{1,9})\s*[x*](.*)", given)
    count, name = (int(counted[1]), counted[2]) if counted else (1, given)
    if not (card := _find(name)) or not 1 <= count <= MOST_CARDS:
        raise ReproError(
            f"--gpu takes a card, or up to {MOST_CARDS:,} of one kind as in 2xH100, and {given[:60]!r} is neither. "
            f"The kit knows {', '.join(known_cards())}. Name the one that is most like yours."
        )
    return Machine(card, count)


def this_machine() -> Machine:
    """Of several kinds of card, the kind with the most memory."""
    usual = known_cards()[USUAL_CARD]
    if not (gpus := [gpu for gpu in find_gpus() if gpu.total]):
        return Machine(usual, remark="No GPU was found here. Name yours with --gpu.")
    largest = max(gpus, key=lambda gpu: gpu.total)
    card = _find(largest.name)
    return Machine(
        replace(card or usual, name=largest.name, memory=largest.total // MIB, capability=largest.capability),
        sum(gpu.name == largest.name for gpu in gpus),
        "" if card else f"The kit doesn't know this card, and takes it to be as fast as an {USUAL_CARD}.",
    )


def _find(name: str) -> Card | None:
    if _words(name) & {"laptop", "mobile", "max"}:  # these share a name with a faster card
        return None
    alike = [card for card in known_cards().values() if _words(card.name) <= _words(name)]
    return max(alike, key=lambda card: len(_words(card.name)), default=None)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", name.lower().replace("rtx", " ")))
