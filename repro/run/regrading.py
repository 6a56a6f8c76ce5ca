"""Grading a stored run again, or an imported table for the first time."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from repro.console import say
from repro.errors import ReproError
from repro.grading.grade import Grading
from repro.problems.problem import Dataset
from repro.run.grading import Marking
from repro.run.interpreter import drop_other_verdicts, lacks_verdicts
from repro.run.options import RunOptions
from repro.run.problems import save_problems, stored_problems
from repro.run.provenance import Setup, read_setup, record_step, save_setup
from repro.run.store import Store, write_run


def regrade(
    folder: Path,
    datasets: Sequence[Dataset],
    gradings: Sequence[Grading],
    options: RunOptions,
    *,
    again: bool,
) -> None:
    """`datasets` supply problems that the run lacks, and replace the answers and tests of those that it has."""
    with write_run(folder, create=False) as store, options.grader() as grader:
        solved = store.query(
            "SELECT DISTINCT dataset, problem_id FROM prompts WHERE current AND probe = 'solve'"
        )
        _take_problems(store, datasets, set(solved))
        problems = stored_problems(store)
        if unknown := [place for place in solved if place not in problems]:
            gap = f"{len(unknown):,} of the run's problems, such as {' '.join(unknown[0])}, are unknown"
            remedy = "Name their folder with --data, or their file with --problems."
            if len(unknown) == len(solved):
                raise ReproError(f"{gap}. {remedy}")
            say(f"{gap}, so their solutions stay as they are. {remedy}")
        programs = any(problems[place].kind == "code" for place in solved if place in problems)
        record_step(
            store,
            "regrade",
            gradings=list(gradings),
            data={dataset.key: dataset.files for dataset in datasets},
            sandbox=grader.prepare() if programs else None,
        )
        judges = programs and (again or lacks_verdicts(store, gradings))
        dropped = drop_other_verdicts(store) if judges else set()
        with Marking(store, grader, gradings, again=again) as marking:
            marking.finish()
        for other in dropped.difference(gradings):
            with Marking(store, grader, [other]) as restoring:
                restoring.finish()
    unjudged = (
        f" {marking.unjudged:,} could not be judged; --missing retries them." if marking.unjudged else ""
    )
    say(f"Graded {marking.graded:,} solutions.{unjudged}")


def _take_problems(store: Store, datasets: Sequence[Dataset], solved: set[tuple[str, str]]) -> None:
    offered = {(p.dataset.casefold(), p.id.casefold()): p for dataset in datasets for p in dataset.problems}
    given = {
        (dataset, id_): dataclasses.replace(problem, dataset=dataset, id=id_)
        for dataset, id_ in sorted(solved)
        if (problem := offered.get((dataset.casefold(), id_.casefold())))
    }
    kept = stored_problems(store)
    for place, problem in given.items():
        if place in kept and (kept[place].question, kept[place].preamble) != (
            problem.question,
            problem.preamble,
        ):
            raise ReproError(
                f"The problem {' '.join(place)} is worded differently from the one in the run. Name the run's own data."
            )
    setup = read_setup(store) or Setup()
    origins = {dataset.key: dataset.origin for dataset in datasets} | setup.origins
    with store.transaction():
        save_problems(store, list((kept | given).values()))
        save_setup(store, setup.model_copy(update={"origins": origins}))
