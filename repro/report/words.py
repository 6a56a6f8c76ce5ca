"""How numbers, lists and verdicts are written, so that every output writes them alike."""

import math
from collections.abc import Sequence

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
    return "" if math.isnan(value.expected) else value.verdict.replace("_", " ")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: Sequence[str]) -> str:
    if len(items) > MOST_LISTED:
        items = [*items[: MOST_LISTED - 1], f"{len(items) - MOST_LISTED + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def one_line(text: str) -> str:
    """Without the line breaks and control characters that would let text act on a terminal or a table."""
    return "".join(c if c.isprintable() else " " for c in text)
