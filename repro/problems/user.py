"""A problem from a row that has the kit's own fields."""

import re
from dataclasses import replace
from typing import Any, get_args

from repro.core.records import Function, Kind, Problem
from repro.core.tables import cells
from repro.core.tables.reading import Row
from repro.grading.maths.extract import final_answer
from repro.grading.reply import MAX_ANSWER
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
    return row.need("answer", lambda cell: math_answer(cell, in_sheet=bool(row.separator)))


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


def math_answer(cell: Any, in_sheet: bool = False) -> str:
    """Any value or text that the grader compares, or a worked solution that marks one.

    A spreadsheet may have written a decimal comma or a date. Elsewhere `4,9` is a list and `1,234` is 1234.
    """
    parts = cell if isinstance(cell, list) else [cell]
    written = " ".join(final_answer(", ".join(map(cells.text, parts))).split())
    if len(written) > MAX_ANSWER or not written.isprintable():
        marks = r"or mark it with \boxed{} or a last line '#### ANSWER'"
        raise cells.bad(cell, f"give the answer alone, in up to {MAX_ANSWER} printable characters, {marks}")
    missing = cells.means_nothing(written) and written.lower() != "none"
    if missing or re.match(r"#|(?i:about|around|roughly) \d", written):
        raise cells.bad(cell, "use a number, an expression in LaTeX or the exact words")
    if re.fullmatch(r"\d+-[A-Z][a-z]{2}|[A-Z][a-z]{2}-\d+", written) or (
        in_sheet and re.fullmatch(r"\d+([-/.])\d+\1\d+|\d+ [A-Z][a-z]{2}", written)
    ):
        raise cells.bad(cell, "a spreadsheet may have turned it into a date. Write the number again, as text")
    if in_sheet and written == str(cell).strip() and re.fullmatch(r"-?\d+,\d+", written):
        cells.refuse_ambiguous(written)
        return written.replace(",", ".")
    return written
