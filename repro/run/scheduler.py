"""The order of the work.

Problems are taken in the study's stratified order, so a run stopped at any time is a balanced part of it. Each
API model has a lane of its own. Open weights share this machine, so they take turns in one lane.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from itertools import pairwise

from repro.backends.opening import engine_groups
from repro.core.errors import ReproError
from repro.engines.base import Engine
from repro.protocol.allocation import Allocation, Series, turns
from repro.protocol.study import Study
from repro.protocol.targets import Ask
from repro.protocol.variant import Variant
from repro.run.dispatcher import Dispatcher, RunProgress
from repro.run.problem_requests import ProblemRequests, nests
from repro.store.samples import StoredSamples, outstanding

type Opener = Callable[[Sequence[Variant], int], AbstractAsyncContextManager[Engine]]
"""Starts the engine for a group of variants, told how many samples it may be asked for."""
type NextRound = Callable[[Allocation], Allocation | None]
"""From what has been drawn to what is to be drawn next, or to None when the run is to stop."""
type Quota = Callable[[Series, int], int]
"""How many trials of a series are to be drawn for the study's problem at a place."""


class Turn:
    """The variants of one engine, and the most samples that it owes for each problem."""

    def __init__(self, variants: list[Variant], study: Study, stored: StoredSamples, literal: bool) -> None:
        self.variants, self.nests = variants, nests(variants, literal)
        self._study, self._stored, self._literal = study, stored, literal
        self.limit(lambda series, _: study.trials(series.ask))
        self.total = sum(self.owed)
        """For the whole study."""

    def limit(self, quota: Quota) -> None:
        self._quota = quota
        self.owed = [
            sum(self._lacking(*key, place, trials) for key, trials in self.wanted(place).items())
            for place in range(len(self._study.problems))
        ]

    def wanted(self, place: int) -> dict[tuple[Variant, Ask], int]:
        """The trials that each ask is to have on one problem, where the store lacks any of them."""
        return {
            (variant, ask): trials
            for variant in self.variants
            for ask in self._study.asks(variant, self._study.problems[place])
            if (trials := self._quota(Series(variant.model, variant.effort, ask), place))
            and self._lacking(variant, ask, place, trials)
        }

    def _lacking(self, variant: Variant, ask: Ask, place: int, trials: int) -> int:
        held = self._stored.held(variant, self._study.problems[place], ask)
        return outstanding(held, trials, whole=self._literal or ask.probe == "solve")


class Scheduler:
    def __init__(self, study: Study, stored: StoredSamples, opener: Opener, *, literal: bool) -> None:
        self._study, self._stored, self._open, self._literal = study, stored, opener, literal
        every = [Turn(group, study, stored, literal) for group in engine_groups(study.work)]
        self._turns = [turn for turn in every if any(turn.owed)]
        self.owed = sum(turn.total for turn in self._turns)
        self.problems = sum(map(any, zip(*(turn.owed for turn in self._turns), strict=True)))
        self.owing = [variant for turn in self._turns for variant in turn.variants]

    async def run(self, progress: RunProgress, next_round: NextRound | None = None) -> None:
        """Draw all that is owed, or round by round what `next_round` asks for."""
        local = [turn for turn in self._turns if turn.variants[0].open_weights]
        lanes = [
            _Lane(each) for each in (local, *([turn] for turn in self._turns if turn not in local)) if each
        ]
        count = len(self._study.problems)
        try:
            if next_round is None:
                await self._together(
                    {lane: turns(count) if len(lane.turns) > 1 else [count] for lane in lanes}, progress
                )
            else:
                await self._until_decided(lanes, progress, next_round)
        except ExceptionGroup as errors:
            raise _first(errors) from None
        finally:
            for lane in lanes:
                await lane.engine.aclose()
        if progress.stop:
            raise progress.stop

    async def _until_decided(self, lanes: list[_Lane], progress: RunProgress, next_round: NextRound) -> None:
        before: Allocation | None = None
        allocation: Allocation | None = Allocation.of(self._study)
        while allocation:
            for turn in self._turns:
                turn.limit(_added(before, allocation))
            await self._together({lane: [allocation.problems] for lane in lanes}, progress)
            if progress.stop:
                return
            before, allocation = allocation, await asyncio.to_thread(next_round, allocation)
            self._stored.refresh()

    async def _together(self, stops: dict[_Lane, list[int]], progress: RunProgress) -> None:
        async with asyncio.TaskGroup() as tasks:
            for lane in stops:
                tasks.create_task(self._advance(lane, stops[lane], progress))

    async def _advance(self, lane: _Lane, stops: list[int], progress: RunProgress) -> None:
        for start, stop in pairwise([0, *stops]):
            for turn in lane.turns:
                if any(turn.owed[start:stop]) and (dispatcher := await self._load(lane, turn, progress)):
                    await self._send(turn, range(start, stop), dispatcher)
            lane.turns.reverse()  # the weights that are loaded open the next round

    async def _load(self, lane: _Lane, turn: Turn, progress: RunProgress) -> Dispatcher | None:
        if turn not in lane.loaded and not progress.stop:
            await lane.engine.aclose()
            lane.loaded.clear()
            try:
                engine = await lane.engine.enter_async_context(self._open(turn.variants, turn.total))
                lane.loaded[turn] = Dispatcher(engine, progress)
            except ReproError as error:
                progress.halt(error)
        return lane.loaded.get(turn)

    async def _send(self, turn: Turn, places: range, dispatcher: Dispatcher) -> None:
        if dispatcher.engine.detached and (lane := asyncio.current_task()):
            dispatcher.progress.not_worth_waiting.add(lane)
        async with asyncio.TaskGroup() as tasks:
            for place in places:
                if turn.owed[place]:
                    await dispatcher.has_room()
                    if dispatcher.progress.stop:
                        break
                    problem = self._study.problems[place]
                    ProblemRequests(self._study, self._stored, dispatcher, problem, self._literal).start(
                        tasks, turn.nests, turn.wanted(place)
                    )


class _Lane:
    def __init__(self, turns: list[Turn]) -> None:
        self.turns = list(turns)
        self.engine = AsyncExitStack()
        self.loaded: dict[Turn, Dispatcher] = {}


def _added(before: Allocation | None, now: Allocation) -> Quota:
    """Only where the allocation grew, so that a sample that failed is not tried again at every look."""

    def quota(series: Series, place: int) -> int:
        trials = now.trials(series, place)
        return 0 if before and trials == before.trials(series, place) else trials

    return quota


def _first(error: Exception) -> Exception:
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
