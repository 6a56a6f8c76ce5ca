"""A problem from a row that has the kit's own fields."""

import re
from dataclasses import replace
from typing import Any, get_args

from repro.core.records import Function, Kind, Problem
from repro.core.tables import cells
from repro.core.tables.reading import Row
from repro.problems import functions, testcases
from repro.problems.rows import options, prose, right_labels, with_options

FIELDS = ("kind", "question", "answer", "choices", "tests", "entry_point", "setup", "checks")

read_kind = cells.one_of(get_args(Kind))


def read_problem(row: Row, dataset: str) -> Problem:
    """A row's problem, with as much as grading needs."""
    id_, kind = row.need("id", cells.name), row.need("kind", read_kind)
    question, rating = (row.get("question", prose) or "").strip(), row.get("rating", read_rating)
    if kind == "math":
        return Problem(dataset, id_, kind, question, answers=(plain_answer(row),), rating=rating)
    if kind == "code":
        return with_tests(Problem(dataset, id_, kind, question, rating=rating), row)
    choices = row.need("choices", options)
    question, answers = with_options(question, choices), right_labels(row, "answer", choices)
    return Problem(dataset, id_, kind, question, answers=answers, choices=choices, rating=rating)


def plain_answer(row: Row) -> str:
    return row.need("answer", _number)


def with_tests(problem: Problem, row: Row, stored: testcases.CallFormat = "values") -> Problem:
    if not (name := row.get("entry_point", functions.identifier)):
        if row.get("checks", functions.statements):
            raise row.refusal("checks needs entry_point. Give the name of the function that is tested")
        return replace(
            problem, tests=row.need("tests", lambda cell: testcases.streams(testcases.pairs(cell)))
        )
    setup = row.get("setup", functions.runnable) or ""
    if checks := row.get("checks", lambda cell: functions.checks_of(name, cell)):
        if row.get("tests", testcases.pairs):
            raise row.refusal("it has both tests and checks. Keep one of them")
        return replace(problem, function=Function(name, setup, checks))
    tests = row.need("tests", lambda cell: testcases.calls(testcases.pairs(cell), stored, problem.question))
    return replace(problem, tests=tests, function=Function(name, setup))


def read_rating(cell: Any) -> float | None:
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
