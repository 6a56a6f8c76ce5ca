"""A study from its plan to graded samples in the store."""

import dataclasses
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from repro.backends.opening import EngineOptions, check_engines, check_machine, open_engine, with_engine
from repro.core.console import progress, say
from repro.core.errors import ReproError
from repro.cost.estimate import estimate
from repro.engines.api.access import check_endpoints
from repro.engines.api.spending import SpendingCap
from repro.engines.base import Engine
from repro.grading.grade import GRADINGS
from repro.grading.grader import Grader, Graders
from repro.problems.load import load_problems
from repro.protocol.allocation import Allocation
from repro.protocol.models import variants_of
from repro.protocol.profile import Profile
from repro.protocol.recordings import all_recordings
from repro.protocol.study import Study, design_study
from repro.protocol.targets import Target, find_targets
from repro.protocol.variant import Variant
from repro.run.dispatcher import RunProgress
from repro.run.grading import GradingQueue
from repro.run.pacing import PaceKeeper
from repro.run.recorded import load_recording
from repro.run.scheduler import NextRound, Scheduler
from repro.run.watching import run_watched
from repro.store.database import Store, holds_run, write_run
from repro.store.grades import ANSWERS, PROGRAMS
from repro.store.pinning import pinned
from repro.store.provenance import record_step
from repro.store.recorder import Recorder
from repro.store.samples import held_samples, refuse_foreign_samples, register_study
from repro.store.status import gaps_by_cue, run_status


@dataclass(frozen=True)
class RunOptions:
    """How a study is run, as opposed to what it is."""

    engines: EngineOptions = field(default_factory=EngineOptions)
    literal: bool = False
    """Draw every sample separately: no early end to a vote, and no shared thinking."""
    until_decided: bool = False
    sandbox: Literal["docker", "local"] | None = None
    jobs: int | None = None
    """Programs judged at once. None uses every core."""
    confirm: Callable[[str], bool] | None = None
    """Asked before money is spent without a cap. None refuses."""

    def grader(self) -> AbstractContextManager[Graders]:
        if self.engines.ray_address:
            from repro.backends.ray_grader import ClusterGrader

            return ClusterGrader(self.engines.ray_address, self.sandbox)
        return Grader(self.sandbox, self.jobs)


def run_profile(
    targets: list[str], profile: Profile, folder: Path, options: RunOptions
) -> tuple[Sequence[Target], int]:
    """Fill the run in `folder`. Returns the targets to report on, and how many samples were drawn."""
    if profile.recording:
        recording = all_recordings()[profile.recording]
        wanted = find_targets([*targets, *recording.targets])
        load_recording(profile, recording, wanted, folder, options.grader)
        return wanted, 0
    if not holds_run(folder):  # a finished run needs no GPU, but a new one should not download data in vain
        find_targets(targets)
        check_machine(variants_of(with_engine(profile, options.engines)), options.engines)
    study = plan_study(targets, profile, options.engines)
    return study.targets, run_study(study, folder, options)


def plan_study(targets: list[str], profile: Profile, options: EngineOptions) -> Study:
    wanted = find_targets(targets)
    datasets = load_problems(profile.data, profile.problems, profile.datasets)
    return design_study(wanted, with_engine(profile, options), datasets)


def run_study(study: Study, folder: Path, options: RunOptions) -> int:
    """Draw and grade whatever the run in `folder` still lacks. Returns how many samples were drawn."""
    with write_run(folder) as store, options.grader() as grader:
        refuse_foreign_samples(store)
        sandbox = _check_ahead(study, store, options, grader)
        options = _with_batching(study, store, options)
        cap = SpendingCap(store, options.engines.max_dollars)
        study = _with_weights(study, store, options.engines, cap)
        stored = register_study(
            store, study, literal=options.literal, until_decided=options.until_decided, sandbox=sandbox
        )
        if not sandbox and PROGRAMS.lack_verdicts(store, GRADINGS):
            sandbox = grader.prepare()
            record_step(store, "regrade", gradings=list(GRADINGS), sandbox=sandbox)
        if sandbox:
            PROGRAMS.drop_other_verdicts(store)

        pace = PaceKeeper(study, store, stored, literal=options.literal, sooner=options.until_decided)

        @asynccontextmanager
        async def opener(variants: Sequence[Variant], samples: int) -> AsyncIterator[Engine]:
            async with (
                open_engine(variants, options.engines, store, cap, samples) as engine,
                pace.measuring(variants),
            ):
                yield engine

        scheduler = Scheduler(study, stored, opener, literal=options.literal)
        if scheduler.owed or ANSWERS.lack_verdicts(store, GRADINGS):
            ANSWERS.drop_other_verdicts(store)
        with GradingQueue(store, grader, GRADINGS) as grading:
            drawing = (
                _generate(study, store, scheduler, grading, pace, options.until_decided)
                if scheduler.owed
                else None
            )
            grading.finish()
        _summarise(drawing, grading, empty=not store.query("SELECT 1 FROM current_samples LIMIT 1"))
        if drawing and (drawing.failed or drawing.redrawn):
            for sentence in gaps_by_cue(run_status(store)):
                say(sentence)
    return drawing.drawn if drawing else 0


def _check_ahead(study: Study, store: Store, options: RunOptions, grader: Graders) -> str | None:
    """Everything that could stop the run and can be known now. A finished model needs no engine, key or GPU.

    Returns the sandbox's description, if programs will be judged.
    """
    check_endpoints(study.profile.endpoints)
    held = held_samples(store, study, options.literal)
    owing = [variant for variant in study.work if held[variant] != study.samples(variant)]
    check_engines([pinned(variant, store, look_up=False) for variant in owing], options.engines)
    _require_consent(study, store, options, owing)
    programs = (p for p in study.problems if p.kind == "code")
    solves = any(ask.probe == "solve" for p in programs for v in owing for ask in study.asks(v, p))
    return grader.prepare() if solves else None


def _with_batching(study: Study, store: Store, options: RunOptions) -> RunOptions:
    from repro.cost.rounds import within_few_rounds

    return dataclasses.replace(
        options, engines=within_few_rounds(study, store, options.engines, options.literal)
    )


def _with_weights(study: Study, store: Store, options: EngineOptions, cap: SpendingCap) -> Study:
    """Train what the targets need trained, and pin every model to its revision."""
    work = dict(study.work)
    if any(target.finetuned for target in study.targets):
        from repro.finetune.stage import finetuned_work

        work |= finetuned_work(study, store, options, cap)
    return dataclasses.replace(study, work={pinned(variant, store): asks for variant, asks in work.items()})


def _generate(
    study: Study,
    store: Store,
    scheduler: Scheduler,
    grading: GradingQueue,
    pace: PaceKeeper,
    until_decided: bool,
) -> RunProgress:
    models = ", ".join(dict.fromkeys(variant.model for variant in scheduler.owing))
    say(f"Drawing up to {scheduler.owed:,} samples from {models} on {scheduler.problems:,} problems.")
    with Recorder(store) as recorder, _following(grading), progress("Samples", scheduler.owed) as meter:
        drawing, pace.meter = RunProgress(recorder, meter), meter

        def looking() -> NextRound:
            from repro.run.deciding import Decider

            decider = Decider(store, study)

            def look(allocation: Allocation) -> Allocation | None:
                recorder.flush()
                grading.finish()
                return decider.next_round(allocation, drawing.drawn)

            return look

        run_watched(scheduler.run(drawing, looking() if until_decided else None), drawing, store)
    return drawing


@contextmanager
def _following(grading: GradingQueue) -> Iterator[None]:
    stop = threading.Event()
    with ThreadPoolExecutor(1, "grading") as thread:
        following = thread.submit(grading.follow, stop)
        try:
            yield
        finally:
            stop.set()
    following.result()


def _summarise(drawing: RunProgress | None, grading: GradingQueue, *, empty: bool) -> None:
    """A run in which nothing worked is an error. One with gaps goes on to a report that counts them."""
    if drawing is None:
        say("Generated 0 samples: the run already holds all that these targets need.")
    elif drawing.failed and not drawing.drawn and empty:
        raise ReproError(f"All {drawing.failed:,} samples failed, the last because {drawing.last_failure}.")
    else:
        say(f"Generated {drawing.drawn:,} samples.")
        if drawing.failed:
            say(
                f"{drawing.failed:,} more failed and count as missing, the last because {drawing.last_failure}."
            )
    if grading.unjudged:
        say(
            f"{grading.unjudged:,} solutions could not be judged and count as missing. Run again to retry them."
        )


def _require_consent(study: Study, store: Store, options: RunOptions, owing: Sequence[Variant]) -> None:
    """No money is spent without a cap or a yes."""
    may_cost = any(not v.open_weights for v in owing) or any(t.finetuned for t in study.targets)
    if not (may_cost and study.profile.billed) or options.engines.max_dollars is not None:
        return
    expected = estimate(study, store, options.engines.batch, options.literal)
    if not expected.paid:
        return
    unpriced = (
        f", and more for {', '.join(expected.unpriced)}, whose price is unknown" if expected.unpriced else ""
    )
    cost = f"This run will spend about ${expected.dollars:,.2f} on API calls{unpriced}."
    if not (options.confirm and options.confirm(cost)):
        raise ReproError(f"{cost} Nothing was spent. Set a cap with --max-dollars, or agree with --yes.")
