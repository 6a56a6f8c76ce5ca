"""The rows of `repro grade`: reading them, and grading them in parallel and in order."""

import queue
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from repro.core.records import Problem
from repro.core.tables import cells
from repro.core.tables.decimals import with_clear_decimals
from repro.core.tables.reading import Row, read_rows
from repro.core.tables.shape import GIB, Shape
from repro.grading.grade import Grade, Grading
from repro.grading.grader import Grader
from repro.problems.load import Lookup
from repro.problems.user import FIELDS, read_problem

SHAPE = Shape(
    "a file of rows to grade",
    required=("id", "response"),
    optional=(*FIELDS, "dataset", "problem_id"),
    max_rows=100_000_000,
    max_bytes=500 * GIB,
    long_integers=True,
)
AHEAD = 256
"""Rows for each job that may be graded while an earlier, slow program holds up the output."""


@dataclass(frozen=True, slots=True)
class GradingRow:
    id: str | int
    """As the file has it, so that results can be joined back."""
    problem: Problem
    response: str


def read_tasks(path: Path, lookup: Lookup) -> Iterator[GradingRow]:
    for row in with_clear_decimals(read_rows(path, SHAPE), ["answer"]):
        if "response" not in row.cells:
            raise row.refusal('response is missing. Give the model\'s reply, or "" for an empty one')
        id_ = row.need("id", lambda cell: cell if type(cell) is int else cells.name(cell))
        yield GradingRow(id_, problem_of(row, lookup), row.get("response", cells.text) or "")


def problem_of(row: Row, lookup: Lookup) -> Problem:
    dataset, problem_id = row.get("dataset", cells.name), row.get("problem_id", cells.name)
    whole = not all(cells.is_empty(row.cells.get(field)) for field in ("answer", "tests", "checks"))
    if row.get("kind", cells.text) and (whole or not problem_id):
        return read_problem(row, "")
    if not dataset or not problem_id:
        raise row.refusal(
            "it names no problem. Give dataset and problem_id, or kind and the problem's fields"
        )
    try:
        return lookup.find(dataset, problem_id)
    except LookupError as error:
        raise row.refusal(str(error)) from error


def grade_in_order(
    tasks: Iterable[GradingRow], grader: Grader, grading: Grading
) -> Iterator[tuple[GradingRow, Grade]]:
    """A thread reads ahead, so a result comes out even while a pipe holds back the next row."""
    pending: queue.Queue[tuple[GradingRow, Future[Grade] | None] | Exception | None] = queue.Queue(
        AHEAD * grader.jobs
    )
    pool = ThreadPoolExecutor(grader.jobs)

    def read() -> None:
        try:
            for task in tasks:
                # Only a program waits on another process. The rest is quicker than a hand-over to a thread.
                slow = task.problem.kind == "code"
                pending.put(
                    (task, pool.submit(grader.grade, task.problem, task.response, grading) if slow else None)
                )
            pending.put(None)
        except Exception as error:
            pending.put(error)

    threading.Thread(target=read, daemon=True).start()
    try:
        while item := pending.get():
            if isinstance(item, Exception):
                raise item
            task, future = item
            yield task, future.result() if future else grader.grade(task.problem, task.response, grading)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
