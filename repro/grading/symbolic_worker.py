"""Answers each [answer, gold] line on stdin with true or false. Run by `symbolic.py`."""

import json
import logging
import re
import resource
import signal
import sys
from typing import Any

from math_verify import LatexExtractionConfig, parse, verify
from sympy import Number
from sympy.parsing import sympy_parser

MEMORY = 4 << 30

_evaluate = sympy_parser.parse_expr


def _digits_only(text: str, *args: Any, **options: Any) -> Any:
    if not re.fullmatch(r"[-+\d./eE ]+", text):
        raise ValueError("only numerals are evaluated")
    return _evaluate(text, *args, **options)


def _equal(answer: str, gold: str) -> bool:
    wanted, given = (
        parse(rf"\boxed{{{text}}}", [LatexExtractionConfig()], "no_fallback", "first_match", None)
        for text in (gold, answer)
    )
    # An expression that only comes close to an integer is not that integer.
    digits = 12 if wanted and isinstance(wanted[0], Number) and wanted[0].is_Integer else 6
    return bool(verify(wanted, given, float_rounding=digits, timeout_seconds=None))


def main() -> None:
    # SymPy hands any string that it is given to eval, by way of this function.
    sympy_parser.parse_expr = _digits_only
    logging.disable()
    if sys.platform == "linux" and resource.getrlimit(resource.RLIMIT_DATA)[0] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    _equal(r"\frac{2^2}{2}", "2")  # the parser's start-up must not count against the first answer
    for line in sys.stdin:
        # Unhandled, this timer ends the process. It counts CPU time, so a busy machine changes no verdict.
        signal.setitimer(signal.ITIMER_PROF, float(sys.argv[1]))
        print(json.dumps(_equal(*json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
