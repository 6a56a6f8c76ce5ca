"""A user's own problems."""

import re
from pathlib import Path
from typing import Any, get_args

from repro.core.datasets import DATASETS
from repro.core.files import digest
from repro.core.records import Case, Dataset, Kind, Problem
from repro.core.tables import cells
from repro.core.tables.decimals import with_clear_decimals
from repro.core.tables.faults import BadRows, RowError
from repro.core.tables.reading import Row, read_rows
from repro.problems.rows import distinct, options, problem_shape, prose, right_labels, with_options

FIELDS = ("kind", "question", "answer", "choices", "tests")
SHAPE = problem_shape("a problem file", ["id", "kind", "question"], ["answer", "choices", "tests", "rating"])

_kind = cells.one_of(get_args(Kind))


def load_user_problems(path: Path) -> Dataset:
    """A data set named after the file, in the file's order."""
    key = re.sub(r"[^\w-]+", "-", path.name.lower().partition(".")[0]).strip("-") or "problems"
    if key in DATASETS:  # or its results would be compared with the paper's
        key = f"own-{key}"
    found = []
    with BadRows() as bad:
        for row in with_clear_decimals(read_rows(path, SHAPE, bad.add), ["answer", "rating"], bad.add):
            try:
                found.append((row, _complete(row, key)))
            except RowError as fault:
                bad.add(fault)
        problems = distinct(found, bad.add)
    return Dataset(key, "user", tuple(problems), {path.name: digest(path)})


def read_problem(row: Row, dataset: str) -> Problem:
    """A row's problem, with as much as grading needs."""
    id_, kind = row.need("id", cells.name), row.need("kind", _kind)
    question, rating = (row.get("question", prose) or "").strip(), row.get("rating", _rating)
    if kind == "math":
        return Problem(dataset, id_, kind, question, answers=(row.need("answer", _number),), rating=rating)
    if kind == "code":
        tests = tuple(row.need("tests", cells.listed(_case)))
        return Problem(dataset, id_, kind, question, tests=tests, rating=rating)
    choices = row.need("choices", options)
    question, answers = with_options(question, choices), right_labels(row, "answer", choices)
    return Problem(dataset, id_, kind, question, answers=answers, choices=choices, rating=rating)


def _complete(row: Row, dataset: str) -> Problem:
    """Refused here, before tokens are spent on a problem that can't be asked or judged."""
    row.need("question", prose)
    problem = read_problem(row, dataset)
    if problem.kind == "code" and not problem.tests:
        raise row.refusal("tests is an empty list. Give at least one test")
    return problem


def _rating(cell: Any) -> float | None:
    return None if cells.means_nothing(cell) else cells.real(cell)


def _number(cell: Any) -> str:
    """A number, or an expression in LaTeX."""
    written = cells.name(cell)
    cells.refuse_ambiguous(written)
    if re.fullmatch(r"-?\d+,\d+", written):
        return written.replace(",", ".")
    if re.fullmatch(r"\d+([-/.])\d+\1\d+|\d+[- ][A-Z][a-z]{2}|[A-Z][a-z]{2}-\d+", written):
        raise cells.bad(cell, "a spreadsheet may have turned it into a date. Write the number again, as text")
    if not re.search(r"[\d\\]", written) or re.match(r"#|[A-Za-z]{3,} ", written):
        raise cells.bad(cell, "use a number, or an expression in LaTeX")
    return written


def _case(item: Any) -> Case:
    found = cells.fields(item)
    if found.get("input") is None or found.get("output") is None:
        raise cells.bad(item, "give each test an input and an output")
    return Case(cells.text(found["input"]), cells.text(found["output"]))
