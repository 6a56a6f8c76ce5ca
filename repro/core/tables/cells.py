"""Reads one cell, whether the format typed it or left it as text, and keeps text from running as a formula."""

import ast
import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from repro.core.tables.shape import column_name

MAX_NAME = 200
MAX_DIGITS = 100_000
NOTHING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "\\n")
"""How R, pandas, spreadsheets and databases write an empty cell. Only names and text can mean these."""

_TRUTH = {
    "true": True,
    "t": True,
    "yes": True,
    "y": True,
    "false": False,
    "f": False,
    "no": False,
    "n": False,
}
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([, '’\xa0\u202f])\d{3})(?:\1\d{3})*(?:\.0+)?")
_SCIENTIFIC = re.compile(r"\d(?:[.,]\d{1,20})?[eE]\+?\d{1,2}")
_WHOLE = re.compile(r"\+?(\d{1,18})(?:[.,](?:0|00|0{4,}))?|(\d)[.,]000")

_NUMPY = re.compile(
    r"""(?P<text>(?P<quote>['"])(?:\\.|(?!(?P=quote))[^\\])*+(?P=quote)?)(?P<gap>\s++(?=['"]))?"""
    r"|array\(|,\s*+dtype=[\w<']++\)",
    re.DOTALL,
)

# Text that only looks guarded is guarded again, so that removing one apostrophe always gives the original.
_FORMULA = re.compile(r"'*+(?:[\t\r]|\s*+[=+\-@＝＋－＠])")


class CellError(ValueError):
    """Its message follows the column's name: 'rating' + 'is 7; use a whole number from 1 to 5'."""


def bad(cell: Any, remedy: str) -> CellError:
    shown = repr(cell)
    return CellError(f"is {shown if len(shown) <= 60 else shown[:57] + '...'}; {remedy}")


def is_empty(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and (not cell or cell.isspace()))


def means_nothing(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and cell.strip().lower() in NOTHING)


def text(cell: Any) -> str:
    """Text as it stands. A number stands for its digits, so 7, 7.0 and '7' are the same."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float) and abs(cell) >= 2**53:
        raise bad(cell, "put so long a number in quotes, or its last digits are lost")
    if isinstance(cell, float):
        return format(Decimal(repr(cell)).normalize(), "f")
    if isinstance(cell, int | Decimal):
        return str(cell)
    raise bad(cell, "it should be text")


def name(cell: Any) -> str:
    found = " ".join(text(cell).split())
    if not found or len(found) > MAX_NAME or not found.isprintable():
        raise bad(cell, f"use 1 to {MAX_NAME} printable characters")
    return found


def whole(low: int, high: int) -> Callable[[Any], int]:
    def read(cell: Any) -> int:
        written = str(cell).strip()
        if _GROUPED.fullmatch(written):  # a count has no decimals, so 1,024 can only be 1024
            written = re.sub(r"\D", "", written.partition(".")[0])
        elif _SCIENTIFIC.fullmatch(written):
            written = format(Decimal(written.replace(",", ".")).normalize(), "f")
        found = _WHOLE.fullmatch(written)
        # In a column that reaches the thousands, 2.000 may be two or two thousand.
        digits = found and (found[1] or (found[2] if high < 1000 or found[2] == "0" else None))
        if not digits or not low <= int(digits) <= high:
            raise bad(cell, f"use a whole number from {low} to {high}, in plain digits")
        return int(digits)

    return read


def real(cell: Any) -> float:
    """A comma is a decimal comma, unless it could as well mark thousands."""
    refuse_ambiguous(cell)
    with suppress(ValueError):
        if math.isfinite(value := float(str(cell).replace(",", "."))):
            return value
    raise bad(cell, "use a number")


def refuse_ambiguous(cell: Any) -> None:
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", written := str(cell).strip()):
        raise bad(cell, f"write {written.replace(',', '')} or {written.replace(',', '.')}")


def flag(cell: Any) -> bool:
    written = str(cell).strip().lower()
    if written in _TRUTH:
        return _TRUTH[written]
    if re.fullmatch(r"[01](?:[.,]0+)?", written):
        return written[0] == "1"
    raise bad(cell, "use true or false, or 1 or 0")


def one_of[Key: str](keys: Sequence[Key]) -> Callable[[Any], Key]:
    known = {column_name(key): key for key in keys}

    def read(cell: Any) -> Key:
        if found := known.get(column_name(str(cell).lower())):
            return found
        raise bad(cell, f"choose from: {', '.join(keys)}")

    return read


def nested(cell: Any) -> Any:
    """A list or mapping, which a CSV cell holds as JSON or, from pandas, as a Python or numpy literal."""
    if not isinstance(cell, str):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(cell, strict=False, object_pairs_hook=_unique, parse_int=_integer)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(_NUMPY.sub(_without_numpy, cell.strip()))
    raise bad(cell, "it is cut off or is not JSON")


def _integer(digits: str) -> int:
    """`int` refuses more than 4,300 digits, which some programs' tests have."""
    return int(Decimal(digits)) if 4000 < len(digits) < MAX_DIGITS else int(digits)


def _without_numpy(found: re.Match[str]) -> str:
    """numpy prints array([...], dtype=object), or a list with no commas, which Python would read as one text."""
    if found["text"]:
        return found["text"] + ("," if found["gap"] else "")
    return "(" if found[0] == "array(" else ")"


def _unique(pairs: list[tuple[str, Any]]) -> Any:
    """A repeated key stays visible as pairs, for the caller to refuse."""
    return dict(pairs) if len(dict(pairs)) == len(pairs) else pairs


def listed[Value](read: Callable[[Any], Value]) -> Callable[[Any], list[Value]]:
    def read_all(cell: Any) -> list[Value]:
        items = nested(cell)
        if not isinstance(items, list | tuple):
            raise bad(cell, "it should be a list")
        return [read(item) for item in items]

    return read_all


def fields(cell: Any) -> dict[str, Any]:
    """A mapping whose keys are read like column names."""
    found = nested(cell)
    if not isinstance(found, Mapping):
        raise bad(cell, "it should be a JSON object")
    return {column_name(str(key)): value for key, value in found.items()}


def guarded(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
