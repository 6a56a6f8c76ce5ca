"""The paper's tables, figures and claims, and which samples each needs."""

from functools import cache
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from repro.core.errors import ReproError
from repro.core.resources import ROOT
from repro.core.settings import read_settings

Probe = Literal["solve", "difficulty", "confidence", "difficulty_after"]
Scale = Literal["", "word", "numeric"]
LEVELS = (1, 2, 3, 4, 5)
PROBE_LABELS = {"difficulty": "Perceived difficulty", "confidence": "Verbalized confidence"}
DIFFICULTY_LABELS = ("very easy", "easy", "moderate", "hard", "very hard")


class Ask(NamedTuple):
    """One way of putting a problem to a model."""

    probe: Probe
    scale: Scale = ""
    cue: int = 0
    """1 to 5, or 0 for none."""


SOLVE = Ask("solve")
NEEDS: dict[str, tuple[Ask, ...]] = {
    "solve": (SOLVE,),
    "solve.cued": tuple(Ask("solve", cue=cue) for cue in LEVELS),
    "difficulty.word": (Ask("difficulty", "word"),),
    "difficulty.numeric": (Ask("difficulty", "numeric"),),
    "confidence.word": (Ask("confidence", "word"),),
    "confidence.numeric": (Ask("confidence", "numeric"),),
    "difficulty_after.word": (SOLVE, Ask("difficulty_after", "word")),
    "difficulty_after.numeric": (SOLVE, Ask("difficulty_after", "numeric")),
}
"""The names that a target's `needs` may list. An after-solving rating reads a solution, so it needs one."""


class Target(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    """The file's name in `paper_targets/`, and the suffix of `make reproduce-`."""
    title: str
    shows: str
    needs: tuple[str, ...]
    datasets: tuple[str, ...] | None = None
    """None means all of the run's."""
    models: tuple[str, ...] | None = None
    """Which of the paper's models it uses; None means all. Other models always take part."""
    efforts: tuple[str, ...] | None = None
    claims_only: bool = False
    """It has no table or figure of the paper, so `--until-decided` may draw only what its claims need."""
    finetuned: bool = False
    """It measures Appendix C's fine-tuned models in place of the profile's."""

    @property
    def asks(self) -> frozenset[Ask]:
        return frozenset(ask for need in self.needs for ask in NEEDS[need])


@cache
def all_targets() -> dict[str, Target]:
    """Tables first, then figures, then the rest; the appendix after the body."""
    files = (ROOT / "paper_targets").glob("*.toml")
    ordered = sorted(files, key=lambda f: (not f.stem.startswith("table"), "figure" not in f.stem, f.stem))
    return {file.stem: read_settings(file, Target, name=file.stem) for file in ordered}


def find_targets(names: list[str]) -> list[Target]:
    """The named targets, in any letter case and with `-` for `_`; `all` and `takeaways` stand for several."""
    known = all_targets()
    wanted = [name.lower().replace("-", "_") for name in names]
    if "takeaways" in wanted:
        wanted = [name for name in wanted if name != "takeaways"] + [
            n for n in known if n.startswith("takeaway")
        ]
    for name in wanted:
        if name != "all" and name not in known:
            raise ReproError(f"There is no target '{name}'. Choose from: all, takeaways, {', '.join(known)}.")
    return [target for name, target in known.items() if name in wanted or "all" in wanted]
