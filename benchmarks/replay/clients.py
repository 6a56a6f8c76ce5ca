"""A study's requests in the kit's order and in Inspect's, answered with recorded outputs."""

import asyncio
import dataclasses
import random
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from itertools import batched, product
from pathlib import Path

import numpy as np

from benchmarks.replay.drafter import Ids
from benchmarks.replay.outputs import Outputs, Solution, encode
from benchmarks.replay.server import Server
from repro.backends.opening import engine_groups
from repro.core.console import progress
from repro.core.records import Dataset, Problem, Reply
from repro.cost.estimate import DEFAULT_ASSUMPTIONS
from repro.cost.usage import LABEL_TOKENS, assumed_rating
from repro.engines.base import Engine, Request
from repro.engines.vllm import SAMPLES_PER_REPLICA
from repro.protocol.profile import load_profile
from repro.protocol.prompts import labels_for, messages_for, wording
from repro.protocol.recordings import SampleKey
from repro.protocol.study import Study, design_study
from repro.protocol.targets import Ask, find_targets
from repro.protocol.variant import Variant
from repro.run.dispatcher import RunProgress
from repro.run.problem_requests import nests
from repro.run.scheduler import Scheduler
from repro.store.database import write_run
from repro.store.recorder import Recorder
from repro.store.samples import register_study

CONNECTIONS = 64
"""Inspect's, as in `benchmarks/harness.py`."""
SIDE_BY_SIDE = 10
UNUSED_IDS = 200_000, 2_000_000


def study_of(outputs: Outputs, target: str, *, ratings: bool) -> Study:
    dataset = Dataset(outputs.problems[0].dataset, "user", tuple(outputs.problems), {})
    profile = load_profile("own", models=[outputs.model], engine="vllm")
    study = design_study(find_targets([target]), profile, [dataset])
    work = {
        variant: {
            key: frozenset(a for a in asks if ratings or a.probe == "solve") for key, asks in by.items()
        }
        for variant, by in study.work.items()
    }
    return dataclasses.replace(study, work=work)


class RecordedEngine(Engine):
    """Makes the calls that `ForcingEngine` makes: one for the thinking, and one for each answer.

    No rating was recorded. One takes as many tokens as `repro plan` assumes, and no draft can predict them.
    """

    concurrency = SAMPLES_PER_REPLICA

    def __init__(self, study: Study, outputs: Outputs, server: Server) -> None:
        self.complete: Callable[..., Awaitable[None]] = server.complete
        self._outputs, self._trials, self._chance = outputs, Counter(), random.Random(0)
        self._noise = np.random.default_rng(0)
        self._marks = [encode(text) for text in ("\n<think>\n", "</think>", wording().cut, "<|im_end|>")]
        self._prompts = {}
        for problem in study.problems:
            statement = problem.id, len(encode(problem.question))
            for ask in {ask for variant in study.work for ask in study.asks(variant, problem)}:
                messages = messages_for(problem, ask)
                self._prompts[messages] = encode(messages[-1].content), statement, ask.cue

    async def draw(self, request: Request) -> Reply:
        return await self.draw_nested([request])[0]

    def draw_nested(self, requests: Sequence[Request]) -> list[Awaitable[Reply]]:
        """A smaller budget's recorded answer follows the start of the longest thinking, and not its own."""
        opening, close, sentence, end = self._marks
        prompt, statement, _ = self._prompts[requests[0].messages]
        prompt = np.concatenate([prompt, opening])
        solutions = {request: self._solution(request) for request in requests}
        longest = max(requests, key=lambda request: request.variant.budget)
        thinking, cut = solutions[longest].thinking, solutions[longest].cut

        async def think() -> None:
            if longest.variant.budget:
                written = thinking if cut else np.concatenate([thinking, close])
                await self.complete(prompt, written, statement, continues=False)

        thought = asyncio.ensure_future(think())

        async def answer(request: Request) -> Reply:
            await thought
            budget = request.variant.budget
            if request is longest or len(thinking) >= budget:
                kept = (
                    [thinking, sentence if cut else close]
                    if request is longest
                    else [thinking[:budget], sentence]
                )
                written = np.concatenate([solutions[request].answer, end])
                await self.complete(np.concatenate([prompt, *kept]), written, statement, continues=budget > 0)
            level = assumed_rating(2, DEFAULT_ASSUMPTIONS.agreement, self._chance)
            return Reply(request.labels[level] if request.labels else "", None, 0, 0, 0, "stop", "recorded")

        return [answer(request) for request in requests]

    def _solution(self, request: Request) -> Solution:
        if request.labels:
            thinking = min(request.variant.budget, DEFAULT_ASSUMPTIONS.rating_thinking)
            return Solution(self._unpredictable(thinking), self._unpredictable(LABEL_TOKENS - 1), False)
        _, (problem, _), cue = self._prompts[request.messages]
        place = self._outputs.model, request.variant.effort, problem, cue
        self._trials[place] += 1
        return self._outputs.solutions[SampleKey(*place, self._trials[place] - 1)]

    def _unpredictable(self, count: int) -> Ids:
        return self._noise.integers(*UNUSED_IDS, count, np.int32)


type Engines = Callable[[], tuple[RecordedEngine, Server]]


@asynccontextmanager
async def _started(engines: Engines) -> AsyncIterator[RecordedEngine]:
    engine, server = engines()
    async with asyncio.TaskGroup() as tasks:
        serving = tasks.create_task(server.serve())
        yield engine
        serving.cancel()


async def as_the_kit(study: Study, engines: Engines) -> None:
    """Through the scheduler that a run uses."""
    with tempfile.TemporaryDirectory() as folder, write_run(Path(folder)) as store:
        scheduler = Scheduler(
            study, register_study(store, study), lambda *_: _started(engines), literal=False
        )
        with Recorder(store) as recorder, progress("Samples", scheduler.owed) as meter:
            await scheduler.run(RunProgress(recorder, meter))


async def as_inspect(study: Study, engines: Engines) -> None:
    """As Inspect 0.3.299 runs `benchmarks/inspect_peer.py`, by its `_eval/task/run.py`.

    There is a task for each effort and ask. Each goes through the problems once for each trial, and has as many
    samples open as there are connections. All tasks share the connections, and wait for one at every call.
    """
    for variants in engine_groups(study.work):
        async with _started(engines) as engine, asyncio.TaskGroup() as tasks:
            _limit_connections(engine)
            for variant in variants:
                for ask in study.asks(variant, study.problems[0]):
                    open_samples = asyncio.Semaphore(CONNECTIONS)
                    for _, problem in product(range(study.trials(ask)), study.problems):
                        tasks.create_task(_within(open_samples, engine.draw, _request(variant, problem, ask)))


async def spaced_out(study: Study, engines: Engines) -> None:
    """The order that the kit does not use. Problems go side by side: one solution of each, then the next of each.

    A solution then finds all of its problem's earlier ones in the corpus, but shares its statement with none.
    """

    async def draw(engine: Engine, requests: list[Request]) -> None:
        await asyncio.gather(*engine.draw_nested(requests))

    for variants in engine_groups(study.work):
        async with _started(engines) as engine, asyncio.TaskGroup() as tasks:
            in_flight, asks = (
                asyncio.Semaphore(engine.concurrency),
                study.asks(variants[0], study.problems[0]),
            )
            for block in batched(study.problems, SIDE_BY_SIDE, strict=False):
                for _, ask, nest, problem in product(
                    range(study.profile.trials), asks, nests(variants, False), block
                ):
                    requests = [_request(variant, problem, ask) for variant in nest]
                    tasks.create_task(_within(in_flight, draw, engine, requests))


def _request(variant: Variant, problem: Problem, ask: Ask) -> Request:
    return Request("", variant, messages_for(problem, ask), labels_for(ask), 0, "")


def _limit_connections(engine: RecordedEngine) -> None:
    connections, complete = asyncio.Semaphore(CONNECTIONS), engine.complete
    engine.complete = lambda *call, **more: _within(connections, complete, *call, **more)


async def _within(
    limit: asyncio.Semaphore, work: Callable[..., Awaitable[object]], *args: object, **more: object
) -> None:
    async with limit:
        await work(*args, **more)
