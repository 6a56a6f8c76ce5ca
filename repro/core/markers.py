"""The markers around a model's thinking, as `markers.toml` lists them, and which of them a chat template uses."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from repro.core.errors import ReproError

USUAL = "think"


@dataclass(frozen=True)
class Markers:
    name: str
    opening: str
    """The opening marker, with the spacing that the model writes after it."""
    closing: str
    """The closing marker, with the spacing that the model writes around it."""
    sign: str | None = None
    """A regular expression that only this family's chat templates match."""
    answer_header: str = ""
    """What must stand between the closing marker and the answer. The kit writes it, and it is not counted."""
    on: Mapping[str, object] = field(default_factory=dict)
    off: Mapping[str, object] = field(default_factory=dict)
    """The template's variables that turn thinking on and off, besides `enable_thinking`."""
    empty_block: bool | None = None
    """The model thinks unless its prompt ends in a closed block. None: it does if the marker is one token."""
    turn_ends: Sequence[str] = ()
    """Tokens that end a turn, whether or not the model's own files list them."""

    @property
    def opener(self) -> str:
        return self.opening.strip()

    @property
    def closer(self) -> str:
        return self.closing.strip()

    def identity(self, budget: int) -> str | None:
        """For `Variant.markers`: None where the model is sent what the usual markers would send it."""
        differs = budget or self.empty_block or self.off or self.turn_ends
        return self.name if differs and self.name != USUAL else None


@cache
def known_markers() -> dict[str, Markers]:
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: Markers(name, **settings) for name, settings in listed.items()}


def markers_of(template: str, name: str | None = None) -> Markers:
    """Those with this name, or without one those that the chat template shows."""
    known = known_markers()
    if name and name not in known:
        raise ReproError(f"There are no thinking markers '{name}'. Choose from: {', '.join(known)}.")
    shown = (each.name for each in known.values() if each.sign and re.search(each.sign, template))
    return known[name or next(shown, USUAL)]
