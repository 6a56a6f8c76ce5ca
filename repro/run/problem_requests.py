"""Everything that one set of weights is asked about one problem.

It all goes out together, so the statement is computed once. Only real dependencies wait: a further rating for
its vote's earlier ones, and an after-solving rating for its solution.
"""

import asyncio
import dataclasses
from collections import defaultdict
from collections.abc import Mapping, Sequence

from repro.core.records import Message, Problem
from repro.engines.base import Request
from repro.protocol.prompts import labels_for, messages_for, with_answer
from repro.protocol.study import Study
from repro.protocol.targets import SOLVE, Ask
from repro.protocol.variant import Variant, sample_key, seed_of
from repro.protocol.vote import next_trials
from repro.run.dispatcher import Dispatcher, Drawn, PlacedRequest
from repro.store.recorder import Place
from repro.store.samples import StoredSamples


def nests(variants: Sequence[Variant], literal: bool) -> list[list[Variant]]:
    """Variants whose solutions can share their thinking: exact cuts of one model that differ only in budget."""
    found = defaultdict(list)
    for variant in variants:
        shares = variant.budget and variant.open_weights and not literal
        found[dataclasses.replace(variant, effort="", budget=0) if shares else variant].append(variant)
    return list(found.values())


class ProblemRequests:
    def __init__(
        self, study: Study, stored: StoredSamples, dispatcher: Dispatcher, problem: Problem, literal: bool
    ) -> None:
        self._study, self._stored, self._dispatcher = study, stored, dispatcher
        self._problem, self._literal = problem, literal
        self._messages: dict[Ask, tuple[Message, ...]] = {}
        self._solving: dict[tuple[Variant, int], tuple[asyncio.Task[list[Drawn | None]], int]] = {}

    def start(
        self,
        tasks: asyncio.TaskGroup,
        nested: Sequence[Sequence[Variant]],
        wanted: Mapping[tuple[Variant, Ask], int],
    ) -> None:
        """`wanted` gives each ask's trials. Solutions go first: they take longest, and ratings wait for them."""
        for nest in nested:
            for ask in sorted({ask for variant, ask in wanted if variant in nest and ask.probe == "solve"}):
                self._start_solving(tasks, {variant: wanted.get((variant, ask), 0) for variant in nest}, ask)
        for variant, ask in wanted:
            if ask.probe != "solve":
                tasks.create_task(self._vote(variant, ask))

    def _start_solving(self, tasks: asyncio.TaskGroup, nest: Mapping[Variant, int], ask: Ask) -> None:
        for trial in range(max(nest.values())):
            lacking = [
                v for v in nest if trial < nest[v] and trial not in self._stored.held(v, self._problem, ask)
            ]
            if lacking:
                task = tasks.create_task(
                    self._dispatcher.draw([self._request(v, ask, trial) for v in lacking])
                )
                if ask == SOLVE:
                    self._solving |= {
                        (variant, trial): (task, index) for index, variant in enumerate(lacking)
                    }

    async def _vote(self, variant: Variant, ask: Ask) -> None:
        total = self._study.trials(ask)
        ratings = dict(self._stored.held(variant, self._problem, ask))
        untried = [trial for trial in range(total) if trial not in ratings]
        while (
            needed := len(untried) if self._literal else min(len(next_trials(ratings, total)), len(untried))
        ):
            wave, untried = untried[:needed], untried[needed:]
            drawn = await asyncio.gather(*(self._rate(variant, ask, trial) for trial in wave))
            ratings |= {trial: rating for trial, rating in zip(wave, drawn, strict=True) if rating}
        self._dispatcher.progress.meter.drop(len(untried))

    async def _rate(self, variant: Variant, ask: Ask, trial: int) -> int | None:
        answer = None
        if ask.probe == "difficulty_after":
            answer = await self._solution(variant, trial % self._study.profile.trials)
            if answer is None:
                self._dispatcher.progress.meter.drop(1)
                return None
        [drawn] = await self._dispatcher.draw([self._request(variant, ask, trial, answer)])
        return drawn.rating if drawn else None

    async def _solution(self, variant: Variant, trial: int) -> str | None:
        if (variant, trial) not in self._solving:
            return self._stored.response(variant, self._problem, SOLVE, trial)
        task, index = self._solving[variant, trial]
        drawn = (await task)[index]
        return drawn.response if drawn else None

    def _request(self, variant: Variant, ask: Ask, trial: int, answer: str | None = None) -> PlacedRequest:
        if ask not in self._messages:
            self._messages[ask] = messages_for(self._problem, ask, self._study.wording)
        messages = self._messages[ask] if answer is None else with_answer(self._messages[ask], answer)
        ours, prompt = self._stored.variant(variant), self._stored.prompt(self._problem, ask)
        key = sample_key(ours.fingerprint, prompt.fingerprint, trial)
        group = f"{self._problem.dataset}/{self._problem.id}"
        labels = labels_for(ask, self._study.wording)
        start = self._stored.start(variant, self._problem, ask, trial)
        return PlacedRequest(
            Place(ours.id, prompt.id, trial),
            Request(key, variant, messages, labels, seed_of(key), group, start),
        )
