"""Values as JSON, which is how they pass between a program and its checks. It also runs in the sandbox.

Only data passes. Whatever a program's classes override, such as `==`, stays behind in its process.
"""

import json
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

RETURNED, RAISED, FAILED = "=", "!", "?"
"""The first character of a call's outcome. The value follows, or the exception's last line, or nothing.

After a value, a second line gives the arguments that the call has changed, by their place or name.
"""

LONGEST_PLAIN_BITS = 10_000
"""Python refuses to read a much longer integer in decimal."""


class Instance:
    """What is left of any other object: its truth value and its attributes. It equals nothing else."""

    def __init__(self, truth: bool, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, _truth=bool(truth))

    def __bool__(self) -> bool:
        return vars(self)["_truth"] is True


_SEQUENCES: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset, "deque": deque}
_READERS: dict[str, Callable[[Any], Any]] = _SEQUENCES | {
    "int": lambda digits: int(digits, 16),
    "bytes": bytes.fromhex,
    "complex": lambda parts: complex(*parts),
    "fraction": lambda parts: Fraction(*parts),
    "decimal": Decimal,
    "dict": dict,
    "iterator": iter,
    "object": lambda parts: Instance(*parts),
}


def encoded(value: Any, exactly: bool = False) -> Any:
    """Lists and JSON's scalars stay as they are, and all else becomes {type: parts}.

    With `exactly`, an object that is more than its attributes is a TypeError.
    """

    def each(items: Any) -> list[Any]:
        return [encoded(item, exactly) for item in items]

    if isinstance(value, int) and value.bit_length() > LONGEST_PLAIN_BITS:
        return {"int": hex(value)}
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, list):
        return each(value)
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.generic | numpy.ndarray):
        return encoded(value.tolist(), exactly)
    for name, kind in _SEQUENCES.items():
        if isinstance(value, kind):
            return {name: each(value)}
    match value:
        case Mapping():
            return {"dict": [each(pair) for pair in value.items()]}
        case bytes() | bytearray():
            return {"bytes": value.hex()}
        case complex():
            return {"complex": [value.real, value.imag]}
        case Fraction():
            return {"fraction": each(value.as_integer_ratio())}
        case Decimal():
            return {"decimal": str(value)}
        case Iterator() | MappingView() | range():
            return {"iterator": each(value)}
    if exactly and (callable(value) or not hasattr(value, "__dict__")):
        raise TypeError(f"a value of the type {type(value).__name__} can't be passed to the program")
    return {"object": [bool(value), encoded(getattr(value, "__dict__", {}), exactly)]}


def written(value: Any, exactly: bool = False) -> str:
    return json.dumps(encoded(value, exactly), separators=(",", ":"))


def containers(arguments: Sequence[Any], keywords: Mapping[str, Any]) -> dict[int | str, Any]:
    """The arguments that a call can change in place, by their place or name."""
    every: list[tuple[int | str, Any]] = [*enumerate(arguments), *keywords.items()]
    return {place: value for place, value in every if isinstance(value, list | dict | set | deque)}


def restored(text: str) -> Any:
    """For use in the sandbox, where text from a program can cost only a test's time and memory."""

    def read(tagged: dict[str, Any]) -> Any:
        [(name, parts)] = tagged.items()
        return _READERS[name](parts)

    return json.loads(text, object_hook=read)
