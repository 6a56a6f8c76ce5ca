"""Checkers for the Codeforces problems that have several right outputs, one module each.

A checker gets the tokens of the input and of the stored answer, and a reader of the program's output.
It raises `Rejected` for a wrong output. It trusts the stored answer only for what is best or possible.
"""

from collections.abc import Callable

from repro.core.datasets import DATASETS
from repro.grading.code.checkers import (
    cf31e,
    cf60c,
    cf270e,
    cf646b,
    cf820b,
    cf892d,
    cf1006b,
    cf1092c,
    cf1141d,
    cf1333e,
)
from repro.grading.code.checkers.reader import Reader

type Checker = Callable[[list[str], list[str], Reader], None]

CHECKERS: dict[str, Checker] = {
    "31E": cf31e.check,
    "60C": cf60c.check,
    "270E": cf270e.check,
    "646B": cf646b.check,
    "820B": cf820b.check,
    "892D": cf892d.check,
    "1006B": cf1006b.check,
    "1092C": cf1092c.check,
    "1141D": cf1141d.check,
    "1333E": cf1333e.check,
}


def checker_for(dataset: str, problem_id: str) -> Checker | None:
    return CHECKERS.get(problem_id) if dataset in DATASETS and DATASETS[dataset].checkers else None
