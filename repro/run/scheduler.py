"""The order of the work.

Problems are taken in the study's stratified order, so a run stopped at any time is a balanced part of it. Each
API model has a lane of its own. Open weights share this machine, so they take turns in one lane.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack

from repro.engines.base import Engine
from repro.engines.opening import engine_groups
from repro.errors import ReproError
from repro.protocol.rounds import looks, turns
from repro.protocol.study import Study
from repro.protocol.variant import OPEN_ENGINES, Variant
from repro.run.dispatcher import Dispatcher, Tally
from repro.run.interview import Interview, nests
from repro.run.ledger import Ledger

type Opener = Callable[[Sequence[Variant], int], AbstractAsyncContextManager[Engine]]
"""Starts the engine for a group of variants, told how many samples it may be asked for."""


class Turn:
    """The variants of one engine, and the most samples that it owes for each problem."""

    def __init__(self, variants: list[Variant], study: Study, ledger: Ledger, literal: bool) -> None:
        self.variants = variants
        self.nests = nests(variants, literal)
        self.owed = [
            sum(ledger.owed(v, problem, ask, literal) for v in variants for ask in study.asks(v, problem))
            for problem in study.problems
        ]


class Scheduler:
    def __init__(self, study: Study, ledger: Ledger, opener: Opener, *, literal: bool) -> None:
        self._study, self._ledger, self._open, self._literal = study, ledger, opener, literal
        every = [Turn(group, study, ledger, literal) for group in engine_groups(study.work)]
        self._turns = [turn for turn in every if any(turn.owed)]
        self.owed = sum(sum(turn.owed) for turn in self._turns)
        self.owing = [variant for turn in self._turns for variant in turn.variants]

    async def run(self, tally: Tally, decided: Callable[[int], bool] | None = None) -> None:
        """Draw all that is owed, or until `decided` is true of the number of problems finished."""
        local = [turn for turn in self._turns if turn.variants[0].engine in OPEN_ENGINES]
        lanes = [
            _Lane(each) for each in (local, *([turn] for turn in self._turns if turn not in local)) if each
        ]
        count = len(self._study.problems)
        try:
            if decided is None:
                await self._together(
                    {lane: turns(count) if len(lane.turns) > 1 else [count] for lane in lanes}, tally
                )
            else:
                for stop in looks(count):
                    await self._together({lane: [stop] for lane in lanes}, tally)
                    if tally.stop is not None or await asyncio.to_thread(decided, stop):
                        break
        except ExceptionGroup as errors:
            raise _first(errors) from None
        finally:
            for lane in lanes:
                await lane.engine.aclose()
        if tally.stop:
            raise tally.stop

    async def _together(self, stops: dict[_Lane, list[int]], tally: Tally) -> None:
        async with asyncio.TaskGroup() as tasks:
            for lane in stops:
                tasks.create_task(self._advance(lane, stops[lane], tally))

    async def _advance(self, lane: _Lane, stops: list[int], tally: Tally) -> None:
        for stop in stops:
            for turn in lane.turns:
                if any(turn.owed[lane.reached : stop]) and (
                    dispatcher := await self._load(lane, turn, tally)
                ):
                    await self._interview(turn, range(lane.reached, stop), dispatcher)
            lane.turns.reverse()  # the weights that are loaded open the next round
            lane.reached = stop

    async def _load(self, lane: _Lane, turn: Turn, tally: Tally) -> Dispatcher | None:
        if turn not in lane.loaded and not tally.stop:
            await lane.engine.aclose()
            lane.loaded.clear()
            try:
                engine = await lane.engine.enter_async_context(self._open(turn.variants, sum(turn.owed)))
                lane.loaded[turn] = Dispatcher(engine, tally)
            except ReproError as error:
                tally.halt(error)
        return lane.loaded.get(turn)

    async def _interview(self, turn: Turn, places: range, dispatcher: Dispatcher) -> None:
        if dispatcher.engine.detached and (lane := asyncio.current_task()):
            dispatcher.tally.not_worth_waiting.add(lane)
        async with asyncio.TaskGroup() as tasks:
            for place in places:
                if turn.owed[place]:
                    await dispatcher.has_room()
                    if dispatcher.tally.stop:
                        break
                    problem = self._study.problems[place]
                    Interview(self._study, self._ledger, dispatcher, problem, self._literal).start(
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
