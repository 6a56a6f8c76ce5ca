"""A code problem's tests, in the shapes that data sets store them in."""

import base64
import json
import pickletools
import re
import zlib
from collections.abc import Mapping
from typing import Any, Literal

from repro.core.records import Case
from repro.core.tables import cells
from repro.core.tables.shape import GIB
from repro.grading.code.functions.values import written

type CallFormat = Literal["values", "json-lines", "apps"]
"""How a function's test is stored: as a list of arguments and a value, as lines of JSON, or as APPS has it."""

type Pair = tuple[Any, Any]

MAX_UNPACKED = GIB
_PACKED = re.compile(r"e[A-Za-z0-9+/]++=*")
_FRAMING = {"PROTO", "FRAME", "MEMOIZE", "BINPUT", "STOP"}


def pairs(cell: Any) -> list[Pair]:
    """From a list of tests, from a list of inputs beside a list of outputs, or from a packed list of tests."""
    found = cells.nested(_unpacked(cell) if isinstance(cell, str) and _PACKED.fullmatch(cell) else cell)
    if not isinstance(found, Mapping):
        return cells.listed(_pair)(found)
    lists = cells.fields(found)
    inputs, outputs = (lists.get(f"{side}s", lists.get(side)) for side in ("input", "output"))
    if not (isinstance(inputs, list) and isinstance(outputs, list) and len(inputs) == len(outputs)):
        raise cells.bad(cell, "it should be a list of tests, or hold as many inputs as outputs")
    return list(zip(inputs, outputs, strict=True))


def _pair(item: Any) -> Pair:
    found = cells.fields(item)
    if "input" not in found or "output" not in found:
        raise cells.bad(item, "give each test an input and an output")
    return found["input"], found["output"]


def _unpacked(cell: str) -> str:
    """LiveCodeBench pickles one string. It is taken from the pickle's listing, and nothing is unpickled."""
    try:
        pickled = zlib.decompressobj().decompress(base64.b64decode(cell), MAX_UNPACKED)
        [(name, text)] = [
            (op.name, given) for op, given, _ in pickletools.genops(pickled) if op.name not in _FRAMING
        ]
    except ValueError, zlib.error:
        name = ""
    if "UNICODE" not in name:
        raise cells.bad(
            cell, f"it is cut off, is over {MAX_UNPACKED // GIB} GiB unpacked, or packs more than text"
        )
    return str(text)


def streams(tests: list[Pair]) -> tuple[Case, ...]:
    """Tests on standard input and output. Either may be a list of lines."""

    def text(side: Any) -> str:
        if side is None:
            raise cells.bad(side, "give each test an input and an output")
        return (
            "".join(f"{cells.text(line)}\n" for line in side) if isinstance(side, list) else cells.text(side)
        )

    return tuple(Case(text(given), text(wanted)) for given, wanted in tests)


def calls(tests: list[Pair], stored: CallFormat, question: str) -> tuple[Case, ...]:
    if stored == "json-lines":
        tests = [
            ([*map(_json, cells.text(given).strip().split("\n"))], _json(wanted)) for given, wanted in tests
        ]
    for given, _ in tests:
        if not isinstance(given, list):
            raise cells.bad(given, "give each test's input as the list of the function's arguments")
    if stored == "apps":
        tests = _as_apps_means(tests, question)
    return tuple(Case(written(given), written(wanted)) for given, wanted in tests)


def _json(text: Any) -> Any:
    try:
        return json.loads(cells.text(text))
    except (ValueError, RecursionError) as error:
        raise cells.bad(text, "each argument, and the output, should be a line of JSON") from error


def _as_apps_means(tests: list[Pair], question: str) -> list[Pair]:
    """APPS puts a value in a list of one, except for LeetCode's problems, and JSON made its integer keys text."""

    def keyed(argument: Any) -> Any:
        if isinstance(argument, dict) and all(re.fullmatch(r"-?\d{1,18}", str(key)) for key in argument):
            return {int(key): value for key, value in argument.items()}
        return argument

    wrapped = all(isinstance(wanted, list) and len(wanted) == 1 for _, wanted in tests)
    wrapped = wrapped and not re.search(r"def \w+\(self\b.*-> *List\[", question)
    return [([*map(keyed, given)], wanted[0] if wrapped else wanted) for given, wanted in tests]
