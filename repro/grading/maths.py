"""Grades a reply to a problem whose answer is a number. Plain numbers are compared without algebra."""

import re
from fractions import Fraction

from repro.core.records import Problem
from repro.grading.grade import Grade
from repro.grading.reply import ANSWER_IS, alternatives, boxes, edge_lines, plain, statements
from repro.grading.symbolic import Algebra, AlgebraError

_FINAL = re.compile(r"final answer[* ]{0,3}(?::|is\b)", re.IGNORECASE)
_STATED = re.compile(
    rf"{ANSWER_IS}|(?:final |^[#* ]{{0,9}})answer[* ]{{0,3}}\n", re.IGNORECASE | re.MULTILINE
)
_CLAUSE_END = re.compile(r"[.,;!](?: |$)| \((?=[A-Za-z]{2})| (?:because|since|as|which|and|so)\b")
_WORD = re.compile(r"(?<![\\A-Za-z])[A-Za-z]{3,}")

ROUNDED_PLACES = 6
"""A decimal with at least this many places may be the rounding of a value that is not an integer."""

DECIMAL = r"(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?:(?P<top>{DECIMAL})(?: ?/ ?(?P<bottom>\d+))?"
    r"|\\[dt]?frac ?\{(?P<over>-?\d+)\} ?\{(?P<under>\d+)\})%?"
)
_SCALES = r"(?!(?:hundred|thousand|million|billion|trillion|dozen|squared|cubed|factorial|pi|or)s?\b)"
_UNIT_WORD = r"(?:[A-Za-z]+/(?:s|h|hr|min|sec|m|kg|mol|L)|[A-Za-z]{2,})"
_UNIT = re.compile(
    rf"(?: ?(?:\^ ?\{{? ?\\circ ?\}}?|°)|(?: {_SCALES}{_UNIT_WORD}){{1,3}}(?: ?\^\{{?[23]\}}?)?)$"
)
_TEXT_UNIT = re.compile(r"(?<=[\d}])(?:\\[ ,;]|[ ~])*\\(?:text|mathrm)\{ ?[A-Za-hj-z]\}(?:\^\{?[23]\}?)?$")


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


def tidy(answer: str) -> str:
    """The value alone, where it is a number: 'm + n = \\textbf{(042)} ways.' gives '042'."""
    whole = plain(answer).rstrip(". ")
    value = plain(_TEXT_UNIT.sub("", answer.strip()).replace("{,}", ",")).rstrip(". ")
    if not re.search(r"=.*(?:[,;] ?[A-Za-z]|\b(?:or|and)\b).*=", value):  # a list of values has no last one
        value = re.split(r"(?<![<>!])=|[Aa]nswer(?: is|:)", value)[-1].strip()
    value = re.sub(r" ?(?:\\pmod ?\{?\d+\}?|\(mod \d+ ?\))$", "", value)
    value = re.sub(r" ?\\?%$", "%", value)
    value = _UNIT.sub("", value.removeprefix("\\$").strip())
    value = re.sub(r"(?<=\d) (?=\d{3}(?!\d))", "", value)
    if value[:1] + value[-1:] in ("()", "{}", "[]", '""', "**"):
        value = value[1:-1].strip()
    return value if as_number(value) is not None else whole


def as_number(text: str) -> Fraction | None:
    found = _NUMBER.fullmatch(text)
    if not found:
        return None
    divisor = int(found["bottom"] or found["under"] or 1)
    dividend = Fraction((found["top"] or found["over"]).replace(",", ""))
    return (-dividend if found["sign"] == "-" else dividend) / divisor if divisor else None


def same_number(first: str, second: str) -> bool | None:
    """None unless both are plain numbers."""
    a, b = as_number(first), as_number(second)
    if a is None or b is None:
        return None
    if first.endswith("%") != second.endswith("%") and (
        a == 100 * b if first.endswith("%") else b == 100 * a
    ):
        return True
    return a == b or _rounds_to(a, second, b) or _rounds_to(b, first, a)


def _rounds_to(exact: Fraction, written: str, value: Fraction) -> bool:
    places = len(written.partition(".")[2].rstrip("%"))
    whole = 1 in (exact.denominator, value.denominator)
    return places >= ROUNDED_PLACES and not whole and round(exact, places) == value
