"""Measures how fast a run's vLLM servers really are, stores that, and says how long the rest will take."""

import asyncio
import dataclasses
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from repro.core.console import Meter, say
from repro.cost.cards import this_machine
from repro.cost.estimate import estimate
from repro.cost.measured import Pace, Stretch, read_pace, save_pace
from repro.cost.speed import Lengths
from repro.cost.timing import Timer
from repro.protocol.study import Study
from repro.protocol.variant import Variant
from repro.store.database import Store
from repro.store.samples import StoredSamples

WARM_UP_SECONDS = 120.0
"""Short replies end first, and unfinished ones are not counted, so a server's first minutes say little."""
FIRST_STRETCH_SECONDS, LONGEST_STRETCH_SECONDS = 180.0, 3600.0


class PaceKeeper:
    meter: Meter | None = None

    def __init__(
        self, study: Study, store: Store, stored: StoredSamples, *, literal: bool, sooner: bool
    ) -> None:
        """`sooner` says that the run may stop before the study is complete."""
        # The fine-tuned variants are part of the study by now, and nothing is left to train.
        self._study = dataclasses.replace(study, targets=tuple(t for t in study.targets if not t.finetuned))
        self._store, self._stored, self._literal, self._sooner = store, stored, literal, sooner
        self._timer: Timer | None = None
        self._measured: defaultdict[str, Stretch] = defaultdict(Stretch)

    @asynccontextmanager
    async def measuring(self, variants: Sequence[Variant]) -> AsyncIterator[None]:
        """For as long as these variants' servers are up."""
        if variants[0].engine != "vllm":
            yield
            return
        following = asyncio.create_task(self._follow(variants))
        try:
            yield
        finally:
            if not following.cancel():
                following.result()

    async def _follow(self, variants: Sequence[Variant]) -> None:
        await asyncio.sleep(WARM_UP_SECONDS)
        wait, (began, first) = FIRST_STRETCH_SECONDS, self._now()
        while True:
            await asyncio.sleep(wait)
            ended, last = self._now()
            if last > first:
                await asyncio.to_thread(self._add, variants, ended - began, range(first + 1, last + 1))
                began, first = ended, last
            wait = min(2 * wait, LONGEST_STRETCH_SECONDS)

    def _now(self) -> tuple[float, int]:
        return time.monotonic(), self._store.query("SELECT ifnull(max(id), 0) FROM samples")[0][0]

    def _add(self, variants: Sequence[Variant], seconds: float, ids: range) -> None:
        """What this invocation measures replaces what an earlier one did, since the servers may have changed."""
        timer, source = self._timer or Timer(self._earlier_pace()), variants[0].source
        drawn = self._lengths(variants, ids)
        expected = sum(timer.expected_seconds(variants[0], sample) for sample in drawn)
        self._measured[source] += Stretch(seconds, sum(sample.generated for sample in drawn), expected)
        timer.pace = Pace(timer.pace.machine, {**timer.pace.stretches, **self._measured})
        self._timer = timer
        save_pace(self._store, timer.pace)
        self._announce(source, timer)

    def _earlier_pace(self) -> Pace:
        machine, earlier = this_machine(), read_pace(self._store)
        return Pace(machine, earlier.stretches if earlier and earlier.machine == machine else {})

    def _lengths(self, variants: Sequence[Variant], ids: range) -> list[Lengths]:
        """Solutions of one trial branch from the longest thinking, and one that was not cut is that same reply."""
        ours = {self._stored.variant(variant).id: variant.budget for variant in variants}
        rows = self._store.query(
            """SELECT variant, prompt, trial, probe, cut, prompt_tokens, thinking_tokens, answer_tokens
               FROM samples JOIN prompts ON prompts.id = prompt WHERE samples.id BETWEEN ? AND ?""",
            (ids[0], ids[-1]),
        )
        found, thought = [], set()
        for variant, prompt, trial, probe, cut, given, thinking, answer in sorted(
            (row for row in rows if row[0] in ours), key=lambda row: -ours[row[0]]
        ):
            branches = probe == "solve" and ours[variant] and not self._literal
            if not (branches and (prompt, trial) in thought):
                found.append(Lengths.of(probe, given, thinking, answer))
            elif cut:
                found.append(Lengths.of(probe, given, thinking, answer, branches=True))
            if branches:
                thought.add((prompt, trial))
        return found

    def _announce(self, source: str, timer: Timer) -> None:
        stretch = self._measured[source]
        notice = f"{source} generates {stretch.tokens / stretch.seconds:,.0f} tokens a second."
        expected = estimate(self._study, self._store, None, self._literal, timer=timer)
        if not expected.hours:
            say(notice)
            return
        least, likely, most = (hours / timer.pace.machine.count for hours in expected.hours)
        say(
            f"{notice} At that pace, the open models need about {likely:,.1f} more hours ({least:,.1f} to {most:,.1f})"
            + (" for the whole study, and less if it is decided sooner." if self._sooner else ".")
        )
        if self.meter and all(variant.engine == "vllm" for variant in self._study.work):
            end = time.monotonic() + likely * 3600
            self.meter.seconds_left = lambda: max(0.0, end - time.monotonic())
