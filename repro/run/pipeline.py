"""A study from its plan to graded samples in the store."""

import asyncio
import dataclasses
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, contextmanager
from pathlib import Path

from repro.console import progress, say
from repro.cost.wallet import Wallet
from repro.engines.api.access import check_endpoints
from repro.engines.base import Engine
from repro.engines.opening import check_engines, open_engine
from repro.engines.options import EngineOptions
from repro.engines.weights import pinned
from repro.errors import ReproError
from repro.grading.grade import GRADINGS
from repro.protocol.study import Study
from repro.protocol.variant import Variant
from repro.run.consent import require_consent
from repro.run.dispatcher import Tally
from repro.run.enrolment import enrol, refuse_imported
from repro.run.grading import Graders, Marking
from repro.run.interpreter import drop_other_verdicts, lacks_verdicts
from repro.run.ledger import held_samples
from repro.run.options import RunOptions
from repro.run.provenance import record_step
from repro.run.recorder import Recorder
from repro.run.scheduler import Scheduler
from repro.run.store import Store, write_run


def run_study(study: Study, folder: Path, options: RunOptions) -> int:
    """Draw and grade whatever the run in `folder` still lacks. Returns how many samples were drawn."""
    with write_run(folder) as store, options.grader() as grader:
        refuse_imported(store)
        sandbox = _check_ahead(study, store, options, grader)
        wallet = Wallet(store, options.engines.max_dollars)
        study = _with_weights(study, store, options.engines, wallet)
        ledger = enrol(store, study, options, sandbox)
        if not sandbox and lacks_verdicts(store, GRADINGS):
            sandbox = grader.prepare()
            record_step(store, "regrade", gradings=list(GRADINGS), sandbox=sandbox)
        if sandbox:
            drop_other_verdicts(store)

        def opener(variants: Sequence[Variant], samples: int) -> AbstractAsyncContextManager[Engine]:
            return open_engine(variants, options.engines, store, wallet, samples)

        scheduler = Scheduler(study, ledger, opener, literal=options.literal)
        with Marking(store, grader, GRADINGS) as marking:
            tally = _generate(study, store, scheduler, marking, options) if scheduler.owed else None
            marking.finish()
        _summarise(tally, marking, empty=not store.query("SELECT 1 FROM current_samples LIMIT 1"))
    return tally.drawn if tally else 0


def _check_ahead(study: Study, store: Store, options: RunOptions, grader: Graders) -> str | None:
    """Everything that could stop the run and can be known now. A finished model needs no engine, key or GPU.

    Returns the sandbox's description, if programs will be judged.
    """
    check_endpoints(study.profile.endpoints)
    held = held_samples(store, study, options.literal)
    owing = [variant for variant in study.work if held[variant] != study.samples(variant)]
    check_engines(owing, options.engines)
    require_consent(study, store, options, owing)
    programs = (p for p in study.problems if p.kind == "code")
    solves = any(ask.probe == "solve" for p in programs for v in owing for ask in study.asks(v, p))
    return grader.prepare() if solves else None


def _with_weights(study: Study, store: Store, options: EngineOptions, wallet: Wallet) -> Study:
    """Train what the targets need trained, and pin every model to its revision."""
    work = dict(study.work)
    if any(target.finetuned for target in study.targets):
        from repro.finetune.stage import finetuned_work

        work |= finetuned_work(study, store, options, wallet)
    return dataclasses.replace(study, work={pinned(variant, store): asks for variant, asks in work.items()})


def _generate(
    study: Study, store: Store, scheduler: Scheduler, marking: Marking, options: RunOptions
) -> Tally:
    models = ", ".join(dict.fromkeys(variant.model for variant in scheduler.owing))
    say(f"Drawing up to {scheduler.owed:,} samples from {models} on {len(study.problems):,} problems.")
    with Recorder(store) as recorder, _following(marking), progress("Samples", scheduler.owed) as meter:
        tally = Tally(recorder, meter)

        def decided(problems: int) -> bool:
            from repro.run.deciding import claims_decided

            recorder.flush()
            marking.finish()
            return claims_decided(store, study, problems)

        asyncio.run(scheduler.run(tally, decided if options.until_decided else None))
    return tally


@contextmanager
def _following(marking: Marking) -> Iterator[None]:
    stop = threading.Event()
    with ThreadPoolExecutor(1, "marking") as thread:
        following = thread.submit(marking.follow, stop)
        try:
            yield
        finally:
            stop.set()
    following.result()


def _summarise(tally: Tally | None, marking: Marking, *, empty: bool) -> None:
    """A run in which nothing worked is an error. One with gaps goes on to a report that counts them."""
    if tally is None:
        say("Generated 0 samples: the run already holds all that these targets need.")
    elif tally.failed and not tally.drawn and empty:
        raise ReproError(f"All {tally.failed:,} samples failed, the last because {tally.last_failure}.")
    else:
        say(f"Generated {tally.drawn:,} samples.")
        if tally.failed:
            say(f"{tally.failed:,} more failed and count as missing, the last because {tally.last_failure}.")
    if marking.unjudged:
        say(
            f"{marking.unjudged:,} solutions could not be judged and count as missing. Run again to retry them."
        )
