"""Reads a plain number exactly, in any of the ways that it is written."""

import re
from fractions import Fraction
from typing import NamedTuple

ROUNDED_PLACES, ROUNDED_DIGITS = 6, 4
"""A decimal with this many places and significant digits may be the rounding of a value that is no integer."""

GROUPED = r"[1-9]\d{0,2}(?:,\d{3})+(?!\d)"
_DECIMAL = rf"(?:{GROUPED}|\d+)(?:\.\d+)?|\.\d+"
_NUMBER = re.compile(
    rf"(?P<sign>- ?|\+)?(?:(?P<decimal>{_DECIMAL})"
    r"(?:(?:[eE]| ?(?:\\times|\\cdot|[*x]) ?10 ?\^ ?(?P<brace>[{(] ?)?)(?P<power>[-+]?\d{1,3})(?(brace) ?[})]))?"
    rf"|(?:(?P<whole>\d+) )?(?P<top>{_DECIMAL}) ?/ ?(?P<bottom>{_DECIMAL})"
    rf"|(?P<mixed>\d+)? ?\\frac ?\{{(?P<over>-?(?:{_DECIMAL}))\}} ?\{{(?P<under>-?(?:{_DECIMAL}))\}}"
    r"|(?P<start>\d*\.\d*)\\(?:overline|bar) ?\{(?P<period>\d+)\})"
)


class Number(NamedTuple):
    value: Fraction
    slack: Fraction = Fraction(0)
    """How far away a value may be and still round to this one."""

    def times(self, factor: Fraction) -> Number:
        """By a positive factor."""
        return Number(self.value * factor, self.slack * factor)

    def matches(self, other: Number) -> bool:
        if 1 in (self.value.denominator, other.value.denominator):
            return self.value == other.value
        return abs(self.value - other.value) <= max(self.slack, other.slack)


def read_number(text: str) -> Number | None:
    """An integer, a decimal, a fraction, a mixed number, a repeating decimal or scientific notation."""
    found = _NUMBER.fullmatch(text)
    if not found:
        return None
    number = (
        _decimal(found) if found["decimal"] else _repeating(found) if found["period"] else _fraction(found)
    )
    return Number(-number.value, number.slack) if number and text.startswith("-") else number


def _exact(digits: str) -> Fraction:
    return Fraction(int(digits)) if digits.isdecimal() else Fraction(digits.replace(",", ""))


def _decimal(found: re.Match[str]) -> Number:
    whole, _, places = found["decimal"].partition(".")
    number = Number(_exact(found["decimal"]))
    if len(places) >= ROUNDED_PLACES and len((whole + places).lstrip("0")) >= ROUNDED_DIGITS:
        number = Number(number.value, Fraction(1, 2 * 10 ** len(places)))
    return number.times(Fraction(10) ** int(found["power"])) if found["power"] else number


def _repeating(found: re.Match[str]) -> Number:
    places, period = len(found["start"].partition(".")[2]), found["period"]
    return Number(
        Fraction(f"0{found['start']}0") + Fraction(int(period), (10 ** len(period) - 1) * 10**places)
    )


def _fraction(found: re.Match[str]) -> Number | None:
    top, bottom = _exact(found["top"] or found["over"]), _exact(found["bottom"] or found["under"])
    whole = found["whole"] or found["mixed"]
    if not bottom or (whole and not 0 < top < bottom):
        return None
    return Number(int(whole or 0) + top / bottom)
