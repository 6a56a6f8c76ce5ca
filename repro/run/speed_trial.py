"""Times the start of a real study on this machine's GPUs, without speculation and then with it."""

import asyncio
import dataclasses
import math
import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from repro.backends.opening import EngineOptions, check_engines, check_machine, checked_engine, engine_groups
from repro.core.console import progress
from repro.core.errors import ReproError
from repro.engines.base import Engine
from repro.engines.vllm import vllm_backend
from repro.protocol.models import variants_of
from repro.protocol.profile import Profile
from repro.protocol.study import Study
from repro.run.dispatcher import RunProgress
from repro.run.pipeline import plan_study
from repro.run.scheduler import Scheduler
from repro.serving.fleet import Fleet, open_fleet, replicas_for
from repro.serving.probe import activity
from repro.serving.servers import StartError
from repro.serving.speculation import Outcome, remember
from repro.store.database import write_run
from repro.store.pinning import pinned
from repro.store.recorder import Recorder
from repro.store.samples import register_study

LOOKS = 200
"""How often in a trial the servers' counters are read."""


class Timing(NamedTuple):
    tokens: float
    seconds: float

    @property
    def rate(self) -> float:
        return self.tokens / self.seconds


def try_speculation(
    profile: Profile, options: EngineOptions, seconds: float
) -> Iterator[tuple[str, Outcome]]:
    """For each set of the profile's open weights. Later runs follow the outcome."""
    profile = profile.model_copy(update={"engine": "vllm"})
    if not (served := list(filter(options.served_here, variants_of(profile)))):
        raise ReproError(
            "--speculation times open weights on servers that the kit starts, so it takes no API model or --server."
        )
    check_machine(served, options)
    study = plan_study(["table1"], profile, options)
    check_engines(served, options)
    for group in engine_groups(filter(options.served_here, study.work)):
        part = dataclasses.replace(study, work={variant: study.work[variant] for variant in group})
        replicas = replicas_for(group)
        outcome = asyncio.run(_compare(part, options, seconds))
        for replica in replicas:
            remember(group[0].source, replica.gpus, outcome)
        yield group[0].source, outcome


async def _compare(study: Study, options: EngineOptions, seconds: float) -> Outcome:
    """Both sides draw as many tokens, so that both meet the same part of the study."""
    plain = await _time(study, options, False, Timing(math.inf, seconds))
    try:
        drafting = await _time(study, options, True, Timing(plain.tokens, 2 * seconds))
    except StartError as error:
        return Outcome(helps=False, evidence=str(error))
    evidence = (
        f"{drafting.rate:,.0f} tokens a second with it and {plain.rate:,.0f} without, which makes "
        f"{plain.tokens / drafting.rate:,.1f} s against {plain.seconds:,.1f} s for {plain.tokens:,.0f} tokens"
    )
    return Outcome(helps=drafting.rate > plain.rate, evidence=evidence)


async def _time(study: Study, options: EngineOptions, speculate: bool, most: Timing) -> Timing:
    with TemporaryDirectory(prefix="repro-") as folder, write_run(Path(folder)) as store:
        study = dataclasses.replace(
            study, work={pinned(one, store): asks for one, asks in study.work.items()}
        )
        variants, serving = list(study.work), dataclasses.replace(options.serving, speculate=speculate)
        stored = register_study(store, study, literal=False, until_decided=False, sandbox=None)
        async with open_fleet(variants, serving) as fleet, vllm_backend(fleet) as backend:
            engine: Engine = await checked_engine(backend, variants, options)
            scheduler = Scheduler(study, stored, lambda *_: nullcontext(engine), literal=False)
            title = f"{'With' if speculate else 'Without'} speculation"
            with Recorder(store) as recorder, progress(title, scheduler.owed) as meter:
                before = await _generated(fleet)
                drawing = asyncio.create_task(scheduler.run(RunProgress(recorder, meter)))
                try:
                    return await _watch(fleet, drawing, before, most)
                finally:
                    drawing.cancel()
                    await asyncio.wait([drawing])


async def _watch(fleet: Fleet, drawing: asyncio.Task[None], before: float, most: Timing) -> Timing:
    """vLLM's counters include the replies that are still being drawn."""
    start = time.monotonic()
    while True:
        if (await asyncio.wait([drawing], timeout=most.seconds / LOOKS))[0]:
            drawing.result()
        now = Timing(await _generated(fleet) - before, time.monotonic() - start)
        if drawing.done() or now.tokens >= most.tokens or now.seconds >= most.seconds:
            if now.tokens <= 0:
                raise ReproError(
                    f"vLLM drew no token in {now.seconds:.0f} seconds. Give more with --seconds."
                )
            return now


async def _generated(fleet: Fleet) -> float:
    counters = await asyncio.gather(*map(activity, fleet.addresses))
    if not all(counters):
        raise ReproError("A server stopped answering while it was timed, so nothing was recorded. Try again.")
    return sum(each.generated for each in counters if each)
