"""The order of the work.

Problems are taken in the study's stratified order, so a run stopped at any time is a balanced part of it. Each
API model has a lane of its own. Open weights share this machine, so they take turns in one lane.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack

from repro.backends.opening import engine_groups
from repro.core.errors import ReproError
from repro.engines.base import Engine
from repro.protocol.study import Study
from repro.protocol.variant import Variant
from repro.run.dispatcher import Dispatcher, RunProgress
from repro.run.problem_requests import ProblemRequests, nests
from repro.store.samples import StoredSamples

type Opener = Callable[[Sequence[Variant], int], AbstractAsyncContextManager[Engine]]
"""Starts the engine for a group of variants, told how many samples it may be asked for."""

FIRST_ROUND = 40


class Turn:
    """The variants of one engine, and the most samples that it owes for each problem."""

    def __init__(self, variants: list[Variant], study: Study, stored: StoredSamples, literal: bool) -> None:
        self.variants = variants
        self.nests = nests(variants, literal)
        self.owed = [
            sum(stored.owed(v, problem, ask, literal) for v in variants for ask in study.asks(v, problem))
            for problem in study.problems
        ]


class Scheduler:
    def __init__(self, study: Study, stored: StoredSamples, opener: Opener, *, literal: bool) -> None:
        self._study, self._stored, self._open, self._literal = study, stored, opener, literal
        every = [Turn(group, study, stored, literal) for group in engine_groups(study.work)]
        self._turns = [turn for turn in every if any(turn.owed)]
        self.owed = sum(sum(turn.owed) for turn in self._turns)
        self.owing = [variant for turn in self._turns for variant in turn.variants]

    async def run(self, progress: RunProgress, decided: Callable[[int], bool] | None = None) -> None:
        """Draw all that is owed, or until `decided` is true of the number of problems finished."""
        local = [turn for turn in self._turns if turn.variants[0].open_weights]
        lanes = [
            _Lane(each) for each in (local, *([turn] for turn in self._turns if turn not in local)) if each
        ]
        count = len(self._study.problems)
        try:
            if decided is None:
                await self._together(
                    {lane: turns(count) if len(lane.turns) > 1 else [count] for lane in lanes}, progress
                )
            else:
                for stop in looks(count):
                    await self._together({lane: [stop] for lane in lanes}, progress)
                    if progress.stop is not None or await asyncio.to_thread(decided, stop):
                        break
        except ExceptionGroup as errors:
            raise _first(errors) from None
        finally:
            for lane in lanes:
                await lane.engine.aclose()
        if progress.stop:
            raise progress.stop

    async def _together(self, stops: dict[_Lane, list[int]], progress: RunProgress) -> None:
        async with asyncio.TaskGroup() as tasks:
            for lane in stops:
                tasks.create_task(self._advance(lane, stops[lane], progress))

    async def _advance(self, lane: _Lane, stops: list[int], progress: RunProgress) -> None:
        for stop in stops:
            for turn in lane.turns:
                if any(turn.owed[lane.reached : stop]) and (
                    dispatcher := await self._load(lane, turn, progress)
                ):
                    await self._send(turn, range(lane.reached, stop), dispatcher)
            lane.turns.reverse()  # the weights that are loaded open the next round
            lane.reached = stop

    async def _load(self, lane: _Lane, turn: Turn, progress: RunProgress) -> Dispatcher | None:
        if turn not in lane.loaded and not progress.stop:
            await lane.engine.aclose()
            lane.loaded.clear()
            try:
                engine = await lane.engine.enter_async_context(self._open(turn.variants, sum(turn.owed)))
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
                        tasks, turn.nests
                    )


class _Lane:
    def __init__(self, turns: list[Turn]) -> None:
        self.turns = list(turns)
        self.reached = 0
        """How many problems every turn has finished."""
        self.engine = AsyncExitStack()
        self.loaded: dict[Turn, Dispatcher] = {}


def _first(error: Exception) -> Exception:
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error


def turns(problems: int) -> list[int]:
    """For models that take turns on the same GPUs. Rounds double, so each is loaded only a few times."""
    return _growing(problems, 2.0)


def looks(problems: int) -> list[int]:
    """Where `--until-decided` tests the claims."""
    return _growing(problems, 1.25)


def _growing(problems: int, factor: float) -> list[int]:
    stops, stop = [], FIRST_ROUND
    while stop + FIRST_ROUND // 2 < problems:
        stops.append(stop)
        stop = max(stop + FIRST_ROUND // 2, round(stop * factor))
    return [*stops, problems]
