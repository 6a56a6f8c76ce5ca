"""Compares a program's output with the stored answer. Each comparison gives the fault, or None."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from repro.grading.code import statement
from repro.grading.code.checkers import checker_for
from repro.grading.code.checkers.reader import Reader, Rejected
from repro.grading.code.statement import Tolerance
from repro.problems.problem import Case, Problem

type Comparison = Callable[[Case, str], str | None]

INTEGER = re.compile(r"[-+]?[0-9]++")
REAL = re.compile(r"[-+]?([0-9]++\.?[0-9]*+|\.[0-9]++)([eE][-+]?[0-9]++)?")
HOLDS_REAL = re.compile(r"[0-9]\.[0-9]")

ROUNDING = 1 + 1e-6
"""Lets an error of exactly the tolerance pass although floats can't hold it exactly."""


def comparison_for(problem: Problem) -> Comparison:
    if checker := checker_for(problem.dataset, problem.id):
        return CheckerComparison(checker)
    reals = any(HOLDS_REAL.search(case.output) for case in problem.tests)
    return TokenComparison(
        statement.tolerance(problem.question, reals), statement.allows_any_case(problem.question)
    )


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
