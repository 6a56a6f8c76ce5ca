"""The rounds of a run, and what `--until-decided` draws in each for the claims that are still open."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from repro.protocol.study import Study
from repro.protocol.targets import SOLVE, Ask

FIRST_ROUND = 40
_HALVINGS = {"none": 0, "low": 1}
_MOST_HALVINGS = 2
"""Neyman's allocation gives trials in inverse proportion to the root of their cost. A solution takes about four
times the tokens of one at the effort below, so each effort starts with half the trials of that one."""
_AFTER_SOLVING = (Ask("difficulty_after", "word"), Ask("difficulty_after", "numeric"))


class Series(NamedTuple):
    """One variant's samples of one ask, over the study's problems."""

    model: str
    effort: str
    ask: Ask


class Stage(NamedTuple):
    problems: int
    doublings: int
    """How often the trials have doubled since they were first thinned."""


@dataclass(frozen=True)
class Allocation:
    """Each series stands at a stage. Every trial covers a prefix of the problems, so what is left out hides nothing."""

    stages: tuple[Stage, ...]
    at: Mapping[Series, int]
    solutions: int
    ratings: int
    """With `solutions`, the study's trials for each problem."""
    sparing: bool
    """The targets are claims alone. A table is printed from whole problems, so for one all series move together."""

    @classmethod
    def first(
        cls, series: Iterable[Series], problems: int, trials: tuple[int, int], *, sparing: bool
    ) -> Allocation:
        """More problems come before more trials, since a new problem tells more than an old one asked again."""
        start = 0 if sparing else _MOST_HALVINGS
        stages = [Stage(count, start) for count in looks(problems)]
        stages += [Stage(problems, more) for more in range(start + 1, _MOST_HALVINGS + 1)]
        return cls(tuple(stages), dict.fromkeys(series, 0), *trials, sparing)

    @classmethod
    def of(cls, study: Study) -> Allocation:
        series = {
            Series(variant.model, variant.effort, ask)
            for variant, work in study.work.items()
            for asks in work.values()
            for ask in asks
        }
        trials, sparing = (
            (study.profile.trials, study.profile.ratings),
            all(t.claims_only for t in study.targets),
        )
        return cls.first(series, len(study.problems), trials, sparing=sparing)

    @property
    def problems(self) -> int:
        """How far the furthest series goes."""
        return self.stages[max(self.at.values())].problems

    @property
    def sizes(self) -> tuple[int, ...]:
        """The stages' amounts of data, in proportion."""
        return tuple(stage.problems << stage.doublings for stage in self.stages)

    def trials(self, series: Series, place: int) -> int:
        """For the study's problem at this place. Ratings after solving read all of its uncued solutions."""
        if series.ask == SOLVE and any(
            self._covers(series._replace(ask=ask), place) for ask in _AFTER_SOLVING
        ):
            return self.solutions
        if not self._covers(series, place):
            return 0
        if series.ask.probe != "solve":
            return self.ratings
        halvings = _HALVINGS.get(series.effort, _MOST_HALVINGS) - self.stages[self.at[series]].doublings
        return max(1, self.solutions >> max(0, halvings))

    def advanced(self, wanted: Iterable[Collection[Series]]) -> Allocation | None:
        """With the hindmost of each set one stage on, since they are what holds it back. None if none can move."""
        moved: dict[Series, int] = {}
        for together in wanted if self.sparing else [self.at]:
            at = {series: self.at[series] for series in together if series in self.at}
            hindmost = min(at.values(), default=0)
            if hindmost + 1 < len(self.stages):
                moved |= {series: stage + 1 for series, stage in at.items() if stage == hindmost}
        return replace(self, at={**self.at, **moved}) if moved else None

    def _covers(self, series: Series, place: int) -> bool:
        return series in self.at and place < self.stages[self.at[series]].problems


def turns(problems: int) -> list[int]:
    """For models that take turns on the same GPUs. Rounds grow fourfold, so each is loaded only a few times."""
    return _growing(problems, 4.0)


def looks(problems: int) -> list[int]:
    """Where `--until-decided` tests the claims."""
    return _growing(problems, 1.25)


def _growing(problems: int, factor: float) -> list[int]:
    stops, stop = [], FIRST_ROUND
    while stop + FIRST_ROUND // 2 < problems:
        stops.append(stop)
        stop = max(stop + FIRST_ROUND // 2, round(stop * factor))
    return [*stops, problems]
