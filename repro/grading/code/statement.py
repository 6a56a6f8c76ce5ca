"""What a statement allows an output: a tolerance for reals, and any letter case."""

import re
import unicodedata
from typing import NamedTuple

SENTENCE_END = re.compile(r"(?<=[.!?])(?:\s+|(?=[A-ZА-Я]))|\n\s*\n")

BOUND = re.compile(
    r"(?<![\d.])(?:(?:(?P<factor>\d(?:\.\d+)?)\s*(?:\\cdot|\\times|[·×*])\s*)?"
    r"10\s*+(?:\^|\*\*|<sup>)?\s*+[{(]?\s*+[-−–]\s*(?P<power>\d\d?)\b"
    r"|(?P<literal>\d(?:\.\d+)?e-\d\d?|0\.0+\d)\b)",
    re.IGNORECASE,
)
DIGITS = re.compile(
    r"(?:at least|no less than|not less than|accurate to|не менее(?: чем с)?)\W+(\d\d?|[a-z]+)\W+"
    r"(?:\w+ )?(?:digits|decimal|знак)",
    re.IGNORECASE,
)
NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
ABSOLUTE = re.compile(r"absolute|абсолютн", re.IGNORECASE)
RELATIVE = re.compile(r"relative|относительн", re.IGNORECASE)
ERROR = re.compile(r"\berror|toleran|погрешност", re.IGNORECASE)
CLOSENESS = re.compile(r"precis|accura|within|differ|accepted|considered correct|точност", re.IGNORECASE)

ABOUT_OUTPUT = re.compile(r"print|output|answer|respon[sd]|checker|\byes\b|выв[ео]д|ответ", re.IGNORECASE)
ANY_CASE = re.compile(
    r"(?<!^in )\b(?:any|arbitrary|either) (?:letter )?(?:case|register)\b"
    r"(?! (?:where|when|of|that|in which)\b)"
    r"|case[- ]insensitive|not case[- ]sensitive|case (?:[\w']+ ){0,4}(?:does not|doesn't) matter"
    r"|\b(?:can|may) (?:print|output) .{0,60}(?:upper|lower)[- ]?(?:case)? or (?:in )?(?:upper|lower)"
    r"|(?-i:yEs)|(?:любом|произвольном) регистре",
    re.IGNORECASE,
)


class Tolerance(NamedTuple):
    absolute: float
    relative: float


def tolerance(statement: str, answers_hold_reals: bool) -> Tolerance | None:
    """Words such as "within" are common, so they count only where the stored answers hold reals."""
    sentences = SENTENCE_END.split(unicodedata.normalize("NFKC", statement))  # which lowers superscripts
    for cue in (ERROR, CLOSENESS) if answers_hold_reals else (ERROR,):
        for sentence in filter(cue.search, sentences):
            if bound := BOUND.search(sentence):
                size = float(bound["literal"] or f"{bound['factor'] or 1}e-{bound['power']}")
                absolute, relative = bool(ABSOLUTE.search(sentence)), bool(RELATIVE.search(sentence))
                return Tolerance(size * (absolute or not relative), size * (relative or not absolute))
    if answers_hold_reals and (digits := DIGITS.search(statement)):
        count = digits[1].lower()
        if count.isdigit() or count in NUMBER_WORDS:
            size = 10.0 ** -(int(count) if count.isdigit() else NUMBER_WORDS.index(count))
            return Tolerance(size, size)
    return None


def allows_any_case(statement: str) -> bool:
    return any(
        ANY_CASE.search(sentence) and ABOUT_OUTPUT.search(sentence)
        for sentence in SENTENCE_END.split(statement)
    )
