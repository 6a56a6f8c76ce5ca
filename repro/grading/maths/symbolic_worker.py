"""Answers each [comparison, answer, gold, option] line on stdin with true or false. Run by `symbolic.py`."""

import faulthandler
import json
import logging
import re
import signal
import sys
from contextlib import suppress
from functools import lru_cache
from typing import Any

from latex2sympy2_extended.latex2sympy2 import ConversionConfig, NormalizationConfig, latex2sympy
from math_verify import verify
from sympy import Expr, Function, I, MatrixBase, Rational, nan, numer, simplify, together, zoo
from sympy.core.evalf import PrecisionExhausted
from sympy.parsing import sympy_parser

MEMORY = 4 << 30
BUSY_FACTOR = 4

_MISREAD = re.compile(r"['\"]|\\[cl]?dots|\.\.\.|(?<![_^\d])\d+ \d")
_DECIMAL = re.compile(r"(?<![\d.])(\d*)\.(\d+)")
_PRODUCT = re.compile(r"(?<![_^\d])\d+(?= ?\()|\)(?= ?(?:[(\d]|\\frac))")

_evaluate = sympy_parser.parse_expr


def _digits_only(text: str, *args: Any, **options: Any) -> Any:
    if not re.fullmatch(r"[-+\d./eE ]+", text):
        raise ValueError("only numerals are evaluated")
    return _evaluate(text, *args, **options)


@lru_cache(maxsize=1024)
def _parse(text: str) -> Any:
    """math-verify's parser, without its habits of dropping units and of taking R for r."""
    if _MISREAD.search(text):
        raise ValueError("the parser would drop a part of it")
    text = _DECIMAL.sub(
        lambda found: rf"(\frac{{{int(found[1] + found[2])}}}{{{10 ** len(found[2])}}})", text
    )
    # The parser takes 2(3) for a mixed number, and gamma for a function.
    text = re.sub(r"\\gamma(?![a-z])", r"\\varsigma", _PRODUCT.sub(r"\g<0> \\cdot ", text))
    value = latex2sympy(
        text.replace("°", r"^\circ"),
        is_real=True,
        convert_degrees=True,
        normalization_config=NormalizationConfig(malformed_operators=True, boxed="none"),
        conversion_config=ConversionConfig(lowercase_symbols=False),
    )
    if not isinstance(value, Expr | MatrixBase):
        raise ValueError("not an expression")
    return value.subs({symbol: I for symbol in value.free_symbols if str(symbol) == "i"}).doit()


def _differs(gap: Any) -> bool:
    """Whether it is surely not zero at a sample point, however small it is."""
    symbols = sorted(gap.free_symbols, key=str)
    point = {symbol: Rational(17 + 6 * at * at, 7 + at) for at, symbol in enumerate(symbols)}
    with suppress(PrecisionExhausted):
        value = gap.subs(point).evalf(strict=True)
        return bool(
            value.is_number and value.is_finite and value.is_zero is False and not value.atoms(Function)
        )
    return False


def _same(given: Any, wanted: Any) -> bool:
    if given == wanted:
        return not given.has(nan, zoo)
    # math-verify takes any two tiny values for equal, so it only confirms what no sample has refuted.
    return not _differs(given - wanted) and (
        verify(wanted, given, timeout_seconds=None) or simplify(given - wanted) == 0
    )


def _equal(answer: str, gold: str, slack: str) -> bool:
    given, wanted = _parse(answer), _parse(gold)
    if given.is_Matrix or wanted.is_Matrix:
        return given.shape == wanted.shape and all(map(_same, given, wanted, strict=True))
    if (
        Rational(slack)
        and given.is_number
        and wanted.is_number
        and not (given.is_integer or wanted.is_integer)
    ):
        return bool(abs(given - wanted).evalf(30) <= Rational(slack))
    return _same(given, wanted)


def _proportional(answer: str, gold: str, positive: bool) -> bool:
    given, wanted = _parse(answer), _parse(gold)
    if not positive:  # an equation may be multiplied by its denominators
        given, wanted = numer(together(given)), numer(together(wanted))
    ratio = simplify(given / wanted)
    return bool(ratio.is_number and ratio.is_finite and (ratio.is_positive if positive else ratio != 0))


def _decide(name: str, *arguments: Any) -> bool:
    with suppress(Exception):  # the parser raises a bare Exception for what it can't read
        return bool(_equal(*arguments) if name == "equal" else _proportional(*arguments))
    return False


def _end_after(cpu_seconds: float) -> None:
    if sys.platform == "win32":
        # Windows has no timer of CPU time. This one goes by the clock, needs no GIL, and prints "Timeout".
        faulthandler.dump_traceback_later(BUSY_FACTOR * cpu_seconds, file=sys.stdout, exit=True)
    else:
        # Unhandled, this timer ends the process. It counts CPU time, so a busy machine changes no verdict.
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)


def main() -> None:
    # Start-up must not count against the first answer, and what SymPy imports on use evaluates text of its own.
    _equal(r"\frac{(x + 1)^2}{2}", r"\frac{x^2 + 1}{2} + x", "0")
    # SymPy hands any string that it is given to eval, by way of this function.
    sympy_parser.parse_expr = _digits_only
    logging.disable()
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_DATA)[0] == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    for line in sys.stdin:
        _end_after(float(sys.argv[1]))
        equal = _decide(*json.loads(line))
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(equal), flush=True)


if __name__ == "__main__":
    main()
