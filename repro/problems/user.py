"""A user's own problems."""

import re
from pathlib import Path
from typing import Any, get_args

from repro.core.datasets import DATASETS
from repro.core.files import digest
from repro.core.records import Case, Dataset, Kind, Problem
from repro.core.tables import cells
from repro.core.tables.reading import Row, format_of, read_rows
from repro.grading.maths.extract import final_answer
from repro.grading.reply import MAX_ANSWER
from repro.problems.rows import distinct, options, problem_shape, prose, right_labels, with_options

FIELDS = ("kind", "question", "answer", "choices", "tests")
SHAPE = problem_shape("a problem file", ["id", "kind", "question"], ["answer", "choices", "tests", "rating"])

_kind = cells.one_of(get_args(Kind))


def load_user_problems(path: Path) -> Dataset:
    """A data set named after the file, in the file's order."""
    key = re.sub(r"[^\w-]+", "-", path.name.lower().partition(".")[0]).strip("-") or "problems"
    if key in DATASETS:  # or its results would be compared with the paper's
        key = f"own-{key}"
    problems = distinct((row, _complete(row, key)) for row in read_rows(path, SHAPE))
    return Dataset(key, "user", tuple(problems), {path.name: digest(path)})


def read_problem(row: Row, dataset: str) -> Problem:
    """A row's problem, with as much as grading needs."""
    id_, kind = row.need("id", cells.name), row.need("kind", _kind)
    question, rating = (row.get("question", prose) or "").strip(), row.get("rating", _rating)
    if kind == "math":
        in_sheet = bool(row.path.suffix) and format_of(row.path) == "csv"
        answer = row.need("answer", lambda cell: math_answer(cell, in_sheet))
        return Problem(dataset, id_, kind, question, answers=(answer,), rating=rating)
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


def _case(item: Any) -> Case:
    found = cells.fields(item)
    if found.get("input") is None or found.get("output") is None:
        raise cells.bad(item, "give each test an input and an output")
    return Case(cells.text(found["input"]), cells.text(found["output"]))
