"""Compares a program's output with the stored answer, as leniently as the statement allows.

Each comparison gives the fault, or None.
"""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from repro.core.records import Case, Problem
from repro.grading.code.checkers import checker_for
from repro.grading.code.checkers.reader import Reader, Rejected

type Comparison = Callable[[Case, str], str | None]

INTEGER = re.compile(r"[-+]?[0-9]++")
REAL = re.compile(r"[-+]?([0-9]++\.?[0-9]*+|\.[0-9]++)([eE][-+]?[0-9]++)?")
HOLDS_REAL = re.compile(r"[0-9]\.[0-9]")

ROUNDING = 1 + 1e-6
"""Lets an error of exactly the tolerance pass although floats can't hold it exactly."""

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


def comparison_for(problem: Problem) -> Comparison:
    if checker := checker_for(problem.dataset, problem.id):
        return CheckerComparison(checker)
    reals = any(HOLDS_REAL.search(case.output) for case in problem.tests)
    return TokenComparison(stated_tolerance(problem.question, reals), allows_any_case(problem.question))


@dataclass(frozen=True)
class TokenComparison:
    tolerance: Tolerance | None = None
    any_case: bool = False

    def __call__(self, case: Case, output: str) -> str | None:
        expected = case.output.split()
        printed = output.split(maxsplit=len(expected))
        if printed == expected:
            return None
        for place, (right, given) in enumerate(zip(expected, printed, strict=False), start=1):
            if not self._same(right, given):
                return f"token {place} is {given[:40]!r}, not {right[:40]!r}"
        if len(printed) < len(expected):
            return f"the output ends after {len(printed)} of {len(expected)} tokens"
        return "the output goes on after the answer" if len(printed) > len(expected) else None

    def _same(self, right: str, given: str) -> bool:
        if right == given or (self.any_case and right.lower() == given.lower()):
            return True
        if not (self.tolerance and REAL.fullmatch(right) and REAL.fullmatch(given)):
            return False
        if INTEGER.fullmatch(right) and INTEGER.fullmatch(given):
            return False
        allowed = max(self.tolerance.absolute, self.tolerance.relative * abs(float(right)))
        return abs(float(given) - float(right)) <= allowed * ROUNDING < float("inf")


@dataclass(frozen=True)
class CheckerComparison:
    checker: Callable[[list[str], list[str], Reader], None]

    def __call__(self, case: Case, output: str) -> str | None:
        reader = Reader(output)
        try:
            self.checker(case.input.split(), case.output.split(), reader)
            reader.end()
        except Rejected as fault:
            return str(fault)
        return None


class Tolerance(NamedTuple):
    absolute: float
    relative: float


def stated_tolerance(statement: str, answers_hold_reals: bool) -> Tolerance | None:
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
