"""Grades a reply to a problem whose answer is a number."""

import re

from repro.grading.grade import Grade
from repro.grading.numbers import as_number, same_number, tidy
from repro.grading.reply import ANSWER_IS, alternatives, boxes, edge_lines, statements
from repro.grading.symbolic import Algebra, AlgebraError
from repro.problems.problem import Problem

_FINAL = re.compile(r"final answer[* ]{0,3}(?::|is\b)", re.IGNORECASE)
_STATED = re.compile(
    rf"{ANSWER_IS}|(?:final |^[#* ]{{0,9}})answer[* ]{{0,3}}\n", re.IGNORECASE | re.MULTILINE
)
_CLAUSE_END = re.compile(r"[.,;!](?: |$)| \((?=[A-Za-z]{2})| (?:because|since|as|which|and|so)\b")
_WORD = re.compile(r"(?<![\\A-Za-z])[A-Za-z]{3,}")


def grade_math(problem: Problem, visible: str, algebra: Algebra) -> Grade:
    given, gold = extract_math(visible), tidy(problem.answers[0])
    if not given:
        return Grade("no_answer", reason="The reply has no boxed or stated answer.")
    extracted = " or ".join(given)
    try:
        right = all(_equal(answer, gold, algebra) for answer in given)
    except AlgebraError as error:
        return Grade("judge_failure", extracted, str(error))
    return Grade("accepted", extracted) if right else Grade("wrong_answer", extracted, f"Expected {gold}.")


def extract_math(visible: str) -> list[str]:
    """The reply's last answer; several where it hedges, and none where it gives none."""
    if found := boxes(visible):
        revised = [tidy(place.content) for place in statements(visible, _FINAL, found[-1].end)]
        if revised and as_number(revised[-1]) is not None:
            return revised[-1:]
        return list(dict.fromkeys(tidy(box.content) for box in alternatives(visible, found, len(found) - 1)))
    for place in reversed(statements(visible, _STATED)):
        if given := _stated(place.content):
            return given
    last = edge_lines(visible)[1]
    # A number alone on the last line is an answer. One at the end of some working is not.
    return [tidy(last)] if as_number(last.rstrip(".")) is not None and _stands_alone(visible) else []


def _stated(line: str) -> list[str]:
    clause = _CLAUSE_END.split(re.sub(r",? or ", " or ", line), maxsplit=1)[0]
    clause = re.sub(r"^(?:(?:therefore|thus|indeed|simply|just|exactly|equal to),? )+", "", clause)
    given = [tidy(part) for part in clause.split(" or ")]
    valid = all(re.search(r"[\d\\]", part) and not _WORD.search(part) for part in given)
    return given if valid else []


def _stands_alone(visible: str) -> bool:
    """Not the number of a list's next item, at which a reply was cut off."""
    before, _, last = visible.strip().rpartition("\n")
    return not before or not last.endswith(".")


def _equal(answer: str, gold: str, algebra: Algebra) -> bool:
    known = same_number(answer, gold)
    return (answer == gold or algebra.equal(answer, gold)) if known is None else known
