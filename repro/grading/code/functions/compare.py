"""Compares what a function returned with a stored value. Both stay as `values.encoded` gives them."""

import json
import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

from repro.core.records import Case
from repro.grading.code.compare import Tolerance

FLOAT_NOISE = Tolerance(absolute=1e-12, relative=1e-9)
"""What the order of operations can change, for a statement that allows no error."""


@dataclass(frozen=True)
class ValueComparison:
    """Stored values come from JSON, which has no tuples and only text for keys, so neither counts as a fault."""

    tolerance: Tolerance

    def __call__(self, case: Case, output: str) -> str | None:
        try:
            same = self._same(json.loads(case.output), json.loads(output))
        except ValueError, TypeError, RecursionError, ArithmeticError:  # the program can print anything
            same = False
        return None if same else f"it returned {output[:60]}, not {case.output[:60]}"

    def _same(self, right: Any, given: Any) -> bool:
        match right := _plain(right), given := _plain(given):
            case list(rights), list(givens):
                return len(rights) == len(givens) and all(map(self._same, rights, givens, strict=True))
            case {"dict": right_pairs}, {"dict": given_pairs}:
                return self._same(_by_key(right_pairs), _by_key(given_pairs))
            case float(), int() | float() | Fraction() | Decimal():
                absolute, relative = self.tolerance
                if right and self.tolerance is FLOAT_NOISE:  # or 0 would pass for any tiny value
                    absolute = 0
                close = math.isclose(given, right, rel_tol=relative, abs_tol=absolute)
                return close or (math.isnan(right) and math.isnan(given))
        return bool(right == given)


def _plain(value: Any) -> Any:
    match value:
        case {"tuple": items}:
            return items
        case {"fraction": [int(numerator), int(denominator)]}:
            return Fraction(numerator, denominator)
        case {"decimal": str(digits)}:
            return Decimal(digits)
    return value


def _by_key(pairs: Any) -> list[list[Any]]:
    named = [[key if isinstance(key, str) else json.dumps(key), value] for key, value in pairs]
    return sorted(named, key=lambda pair: pair[0])
