"""How numbers, lists and verdicts are written, so that every output writes them alike."""

import math
from collections import Counter
from collections.abc import Sequence

from repro.analysis.compare import WIDE
from repro.analysis.results import Claim, Value

MOST_LISTED = 8


def number(value: float, digits: int) -> str:
    return "n/a" if math.isnan(value) else f"{value:z.{digits}f}"


def interval(value: Value | Claim, digits: int) -> str:
    if math.isnan(value.low) or math.isnan(value.high):
        return ""
    return f"[{number(value.low, digits)}, {number(value.high, digits)}]"


def printed(value: float, digits: int) -> str:
    """One of the paper's numbers as it stands there, the sign of a zero included."""
    return "" if math.isnan(value) else f"{value:.{digits}f}"


def verdict(value: Value) -> str:
    """Nothing for a number that the paper doesn't give."""
    return "" if math.isnan(value.expected) else value.verdict.replace("_", " ") + star(value)


def star(value: Value) -> str:
    """Flags a match that says little, since a run with no effect at all would match too."""
    return "*" * (value.verdict == "match" and WIDE in value.marks)


def qualifiers(values: Sequence[Value]) -> list[str]:
    """The marks on some values, each once."""
    counts = Counter(mark for value in values for mark in value.marks)
    return [f"{mark} for {count}" if mark == WIDE else mark for mark, count in counts.items()]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: Sequence[str]) -> str:
    if len(items) > MOST_LISTED:
        items = [*items[: MOST_LISTED - 1], f"{len(items) - MOST_LISTED + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def one_line(text: str) -> str:
    """Without the line breaks and control characters that would let text act on a terminal or a table."""
    return "".join(c if c.isprintable() else " " for c in text)
