"""A profile that draws nothing: its run is filled from a recording's shipped table, or from the source's files."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from repro.core.console import say
from repro.core.errors import ReproError
from repro.core.files import digest
from repro.grading.grader import Graders
from repro.protocol.profile import Profile
from repro.protocol.recordings import Recording, shipped_measurements
from repro.protocol.targets import Target
from repro.run.grading import GradingQueue
from repro.store.database import Store, write_run
from repro.store.grades import PROGRAMS
from repro.store.provenance import Setup, read_setup, record_step, save_problems, save_setup
from repro.store.recorded_files import RecordedFiles
from repro.store.recorded_samples import RecordedWriter


def load_recording(
    profile: Profile,
    recording: Recording,
    targets: Sequence[Target],
    folder: Path,
    open_grader: Callable[[], AbstractContextManager[Graders]],
) -> None:
    """The grader is opened only if the profile's `data` names a clone of the source."""
    files = RecordedFiles(recording, clone) if (clone := profile.data_folder) else None
    details = {"targets": [target.name for target in targets], "source": recording.source}
    details |= {"source_commit": recording.commit, "table_sha256": digest(recording.table)}
    with write_run(folder) as store:
        setup = _setup(store, profile, recording, targets)
        if not files:
            table = shipped_measurements(recording)
            with store.transaction():
                added = RecordedWriter(store, recording, setup).add_measurements(table)
                save_setup(store, setup)
                record_step(store, "reproduce", **details)
            say(f"Generated 0 samples. Took {added:,} of {len(table):,} from the table that the kit ships.")
            return
        with open_grader() as grader:
            sandbox = grader.prepare()
            say(f"Reading {len(files.paths):,} outputs from {clone}, and judging their programs again.")
            with store.transaction():
                RecordedWriter(store, recording, setup).add_outputs(files)
                save_problems(store, list(files.problems.values()))
                save_setup(store, setup)
                data = {recording.dataset: {files.problem_file.name: digest(files.problem_file)}}
                record_step(
                    store, "reproduce", **details, outputs=len(files.paths), data=data, sandbox=sandbox
                )
            PROGRAMS.drop_other_verdicts(store)
            with GradingQueue(store, grader, ["default"]) as queue:
                queue.finish()
            unjudged = f" {queue.unjudged:,} could not be judged; run again to retry them." * bool(
                queue.unjudged
            )
            say(f"Generated 0 samples. Graded {queue.graded:,} solutions.{unjudged}")


def _setup(store: Store, profile: Profile, recording: Recording, targets: Sequence[Target]) -> Setup:
    before = read_setup(store)
    if before and (before.imported or before.recording != recording.key):
        raise ReproError(
            f"{store.folder} holds other samples, which recorded ones must not mix with. "
            "Name another folder with --run."
        )
    names = dict.fromkeys([*(before.targets if before else ()), *(target.name for target in targets)])
    return Setup(profile=profile.name, imported=False, recording=recording.key, targets=list(names))
