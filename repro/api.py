"""The Python API. Each function imports its work when it is called, so `import repro` costs nothing."""

import atexit
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from io import StringIO
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from repro.core.errors import ReproError
from repro.grading.grade import GRADINGS, Grade, Grading

if TYPE_CHECKING:
    import pandas as pd

    from repro.analysis.results import Outcome
    from repro.grading.grader import Grader
    from repro.problems.load import Lookup
    from repro.report.comparing import Comparison
    from repro.run.merging import Merged

Folder = str | PathLike[str]
Sandbox = Literal["docker", "local"]


@dataclass(frozen=True)
class Result:
    run: Path
    """The run's folder. The page is `report/index.html` in it."""
    outcome: "Outcome"
    """`reproduced`, `mismatch` or `undecided`."""
    values: "pd.DataFrame"
    """The rows of `report/values.csv`."""
    claims: "pd.DataFrame"
    """The rows of `report/claims.csv`."""
    generated: int
    """How many samples this call drew."""
    differing: tuple[str, ...] = ()
    """For a recorded profile, a line for each sample that contradicts the table that the kit ships."""


def reproduce(
    targets: str | Sequence[str] = "table1",
    *,
    profile: Folder | None = None,
    run: Folder | None = None,
    servers: str | Sequence[str] = (),
    launcher: Sandbox | None = None,
    ray: str | None = None,
    concurrency: int | None = None,
    batch: bool | None = None,
    max_dollars: float | None = None,
    yes: bool = False,
    literal: bool = False,
    until_decided: bool = False,
    sandbox: Sandbox | None = None,
    jobs: int | None = None,
    **settings: Any,
) -> Result:
    """Do what `repro reproduce` does. `settings` change the profile's fields, such as `models` and `budgets`.

    They include `problems` and the options that say how to read them, such as `columns` and `split`.
    A paid run needs `max_dollars` or `yes`. Bad input or a missing prerequisite raises ReproError.
    """
    import pandas as pd

    from repro.backends.opening import EngineOptions
    from repro.protocol.profile import load_profile
    from repro.report.build import build_report
    from repro.report.exports import result_files
    from repro.run.pipeline import RunOptions, run_profile

    if {launcher, sandbox} - {None, *get_args(Sandbox)}:
        raise ReproError("launcher and sandbox take 'docker', 'local' or None.")
    if any(count is not None and count < 1 for count in (concurrency, jobs)) or not (max_dollars or 0) >= 0:
        raise ReproError("concurrency and jobs must be at least 1, and max_dollars at least 0.")
    chosen = load_profile(str(profile) if profile else None, **settings)
    engines = EngineOptions(_several(servers), launcher, ray, batch, max_dollars, concurrency)
    options = RunOptions(engines, literal, until_decided, sandbox, jobs, confirm=lambda _: yes)
    folder = Path(run) if run else chosen.default_folder
    with _outside_any_event_loop():
        wanted, generated = run_profile(list(_several(targets)), chosen, folder, options)
    report = build_report(folder, wanted)
    files = result_files(report)
    values, claims = (pd.read_csv(StringIO(files[name])) for name in ("values.csv", "claims.csv"))
    return Result(folder, report.outcome, values, claims, generated, report.description.differing)


def plan(
    targets: str | Sequence[str] = "table1",
    *,
    profile: Folder | None = None,
    run: Folder | None = None,
    servers: str | Sequence[str] = (),
    batch: bool | None = None,
    literal: bool = False,
    gpu: str | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """What `repro plan --json` prints. Nothing is spent or drawn. `settings` are as for `reproduce`."""
    from repro.protocol.profile import load_profile
    from repro.run.planning import plan_run

    chosen = load_profile(str(profile) if profile else None, **settings)
    folder = Path(run) if run else chosen.default_folder
    return plan_run(list(_several(targets)), chosen, folder, _several(servers), batch, literal, gpu)


def load_run(run: Folder, *, text: bool = False) -> "pd.DataFrame":
    """A run's samples, in the columns of `repro export`.

    `prompt`, `thinking`, `response` and `extracted` come only with `text`.
    """
    from repro.store.database import read_run
    from repro.store.exporting import sample_table

    with read_run(Path(run)) as store:
        return sample_table(store, text)


def compare(*runs: Folder) -> "Comparison":
    """Do what `repro compare` does. The result has the differences as `table`, and the `warnings`."""
    from repro.report.comparing import compare_runs

    return compare_runs([Path(run) for run in runs])


def merge(*runs: Folder, run: Folder, sandbox: Sandbox | None = None) -> "Merged":
    """Do what `repro merge` does. `runs` are run folders or bundles, and `run` is a new folder."""
    from repro.run.merging import merge_runs

    return merge_runs([Path(each) for each in runs], Path(run), sandbox)


def grade(
    response: str,
    problem: Mapping[str, Any],
    *,
    data: Folder | None = None,
    grading: Grading = "default",
    sandbox: Sandbox | None = None,
) -> Grade:
    """Grade a reply. `problem` holds a problem's fields, or `dataset` and `problem_id`, as for `repro grade`.

    The sandbox starts with the first program and serves later calls, from any thread.
    """
    from repro.core.tables.reading import Row
    from repro.run.grade_rows import problem_of

    if not isinstance(response, str):
        raise ReproError(f'The response is {response!r}. Give the reply\'s text, or "" for an empty one.')
    if grading not in GRADINGS or sandbox not in (None, *get_args(Sandbox)):
        raise ReproError("grading takes 'default' or 'authors', and sandbox takes 'docker', 'local' or None.")
    found = problem_of(
        Row(Path("problem"), 1, {"id": "problem", **problem}), _lookup(Path(data) if data else None)
    )
    return _grader(sandbox).grade(found, response, grading)


def _several(given: str | Sequence[str] | None) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())


@cache
def _lookup(data: Path | None) -> "Lookup":
    from repro.problems.load import Lookup

    return Lookup(data)


@cache
def _grader(sandbox: Sandbox | None) -> "Grader":
    from repro.grading.grader import Grader

    grader = Grader(sandbox).__enter__()
    atexit.register(grader.__exit__)
    return grader


@contextmanager
def _outside_any_event_loop() -> Iterator[None]:
    """A notebook calls from inside its own event loop, where `asyncio.run` refuses to start.

    That loop waits for us in any case. Setting it aside, unlike moving to a thread, keeps interrupts working.
    """
    import asyncio

    outer = asyncio._get_running_loop()
    task = asyncio.current_task(outer) if outer else None
    if task:  # a thread has one current task, whichever loop it belongs to
        asyncio._leave_task(task.get_loop(), task)
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        if outer:
            asyncio.set_event_loop(outer)
            asyncio._set_running_loop(outer)
        if task:
            asyncio._enter_task(task.get_loop(), task)
