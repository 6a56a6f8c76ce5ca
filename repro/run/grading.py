"""Grading a run's stored solutions: beside the generation that adds to them, or later and again."""

import dataclasses
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from pathlib import Path

from repro.core.console import progress, say
from repro.core.errors import ReproError
from repro.core.records import Dataset, Problem
from repro.grading.grade import Grade, Grading
from repro.grading.grader import Graders
from repro.store.database import Store, write_run
from repro.store.grades import ANSWERS, PROGRAMS, ungraded
from repro.store.provenance import Setup, read_setup, record_step, save_problems, save_setup, stored_problems

IN_FLIGHT = 256
POLL_SECONDS = 0.1

# CROSS JOIN fixes the order of the joins, so that samples are read by their id from the cursor on.
_GRADABLE = """
    FROM samples s
    CROSS JOIN prompts p ON p.id = s.prompt AND p.current AND p.probe = 'solve'
    CROSS JOIN variants v ON v.id = s.variant AND v.current
    CROSS JOIN problems USING (dataset, problem_id)
    CROSS JOIN texts t ON t.sample = s.id
    WHERE s.id > ? AND s.id <= ? AND ({wanted}) AND t.response IS NOT NULL
"""


class GradingQueue(AbstractContextManager["GradingQueue"]):
    """Works through the store in the order of the samples' ids, holding only a few of them in memory."""

    def __init__(
        self, store: Store, grader: Graders, gradings: Sequence[Grading], *, again: bool = False
    ) -> None:
        """With `again`, solutions that have a grade get a new one."""
        self._store, self._grader, self._gradings = store, grader, gradings
        self._problems = stored_problems(store)
        self._sql = _GRADABLE.format(wanted="1" if again else ungraded(gradings))
        self._pool = ThreadPoolExecutor(grader.jobs, "grader")
        self._pending: dict[Future[list[Grade]], int] = {}
        self._cursor = 0
        self._turn = threading.Lock()
        self.graded = self.unjudged = 0

    def __exit__(self, *error: object) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def follow(self, stop: threading.Event) -> None:
        """Grade solutions as they are stored, until `stop` is set."""
        while not stop.is_set():
            if not self._step():
                stop.wait(POLL_SECONDS)

    def finish(self) -> None:
        """Grade all that is left."""
        with self._turn:
            [(left,)] = self._store.query(f"SELECT count(*) {self._sql}", (self._cursor, self._last_id()))
            left, shown = left + len(self._pending), self.graded
        with progress("Grading", left) as meter:
            while self._step():
                meter.advance(self.graded - shown)
                shown = self.graded

    def _step(self) -> bool:
        """Start what there is room for and store what has ended. False if there was nothing to do."""
        with self._turn:
            if (room := IN_FLIGHT - len(self._pending)) >= IN_FLIGHT // 2:
                last = self._last_id()
                sql = f"SELECT s.id, dataset, problem_id, response {self._sql} ORDER BY s.id LIMIT ?"
                rows = self._store.query(sql, (self._cursor, last, room))
                for sample, dataset, id_, response in rows:
                    self._pending[self._pool.submit(self._grade, self._problems[dataset, id_], response)] = (
                        sample
                    )
                self._cursor = rows[-1][0] if len(rows) == room else last
            if not self._pending:
                return False
            done = wait(self._pending, POLL_SECONDS).done
            self._save([(self._pending.pop(future), future.result()) for future in done])
            return True

    def _grade(self, problem: Problem, response: str) -> list[Grade]:
        return [self._grader.grade(problem, response, grading) for grading in self._gradings]

    def _save(self, results: list[tuple[int, list[Grade]]]) -> None:
        with self._store.transaction() as db:
            for sample, grades in results:
                for grading, grade in zip(self._gradings, grades, strict=True):
                    # A failure of the judge says nothing, so it never replaces a verdict.
                    verb = "IGNORE" if grade.correct is None else "REPLACE"
                    values = (sample, grading, grade.correct, grade.verdict, grade.reason)
                    db.execute(f"INSERT OR {verb} INTO grades VALUES (?, ?, ?, ?, ?)", values)
                self.unjudged += any(grade.correct is None for grade in grades)
        self.graded += len(results)

    def _last_id(self) -> int:
        return int(self._store.query("SELECT ifnull(max(id), 0) FROM samples")[0][0])


def regrade_run(
    folder: Path,
    datasets: Sequence[Dataset],
    gradings: Sequence[Grading],
    grader: Graders,
    *,
    again: bool,
) -> None:
    """`datasets` supply problems that the run lacks, and replace the answers and tests of those that it has."""
    with write_run(folder, create=False) as store:
        setup = read_setup(store) or Setup()
        if setup.recording and not store.query("SELECT 1 FROM texts LIMIT 1"):
            raise ReproError(
                f"{folder} holds measurements of recorded samples, and no replies to grade. "
                "`repro reproduce` judges them again if you name a clone of their source with --data."
            )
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
        judges = programs and (again or PROGRAMS.lack_verdicts(store, gradings))
        dropped = PROGRAMS.drop_other_verdicts(store) if judges else set()
        if again or ANSWERS.lack_verdicts(store, gradings):
            dropped |= ANSWERS.drop_other_verdicts(store)
        with GradingQueue(store, grader, gradings, again=again) as queue:
            queue.finish()
        for other in dropped.difference(gradings):
            with GradingQueue(store, grader, [other]) as restoring:
                restoring.finish()
    unjudged = f" {queue.unjudged:,} could not be judged; --missing retries them." if queue.unjudged else ""
    say(f"Graded {queue.graded:,} solutions.{unjudged}")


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
