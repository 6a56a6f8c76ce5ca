"""Answers that are plain numbers, which need no algebra to compare."""

import re
from fractions import Fraction

from repro.grading.reply import plain

ROUNDED_PLACES = 6
"""A decimal with at least this many places may be the rounding of a value that is not an integer."""

DECIMAL = r"(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?:(?P<top>{DECIMAL})(?: ?/ ?(?P<bottom>\d+))?"
    r"|\\[dt]?frac ?\{(?P<over>-?\d+)\} ?\{(?P<under>\d+)\})%?"
)
_SCALES = r"(?!(?:hundred|thousand|million|billion|trillion|dozen|squared|cubed|factorial|pi|or)s?\b)"
_WORD = r"(?:[A-Za-z]+/(?:s|h|hr|min|sec|m|kg|mol|L)|[A-Za-z]{2,})"
_UNIT = re.compile(rf"(?: ?(?:\^ ?\{{? ?\\circ ?\}}?|°)|(?: {_SCALES}{_WORD}){{1,3}}(?: ?\^\{{?[23]\}}?)?)$")
_TEXT_UNIT = re.compile(r"(?<=[\d}])(?:\\[ ,;]|[ ~])*\\(?:text|mathrm)\{ ?[A-Za-hj-z]\}(?:\^\{?[23]\}?)?$")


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
