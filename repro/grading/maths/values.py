"""Reads an answer as a typed value: a number, an expression, text, a relation, a tuple, a set or a matrix."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from repro.grading.maths.notation import WORD, normalised, unmarked
from repro.grading.maths.numbers import GROUPED, Number, read_number
from repro.grading.maths.units import Unit, is_symbol, read_unit

MAX_DEPTH = 12
"""Structure that is nested deeper than this is left as an expression."""


@dataclass(frozen=True, slots=True)
class Scalar:
    """A number or an expression, with its unit."""

    text: str
    body: str
    """The text without the unit."""
    number: Number | None = None
    unit: Unit = Unit()  # noqa: RUF009 - a named tuple can't change
    letters: str = ""
    """The start of the unit as written, where it could as well be a variable or a scale, as in 6m and 40k."""


@dataclass(frozen=True, slots=True)
class Text:
    text: str


@dataclass(frozen=True, slots=True)
class Relation:
    """An equation or an inequality, turned so that it never says 'greater'."""

    text: str
    sides: tuple[Value, ...]
    signs: str


@dataclass(frozen=True, slots=True)
class Ordered:
    """A tuple, an interval or a ratio."""

    text: str
    items: tuple[Value, ...]
    brackets: str


@dataclass(frozen=True, slots=True)
class Collection:
    text: str
    items: tuple[Value, ...]
    kind: Literal["list", "set", "union"]


@dataclass(frozen=True, slots=True)
class Matrix:
    text: str
    rows: tuple[tuple[Value, ...], ...]


type Value = Scalar | Text | Relation | Ordered | Collection | Matrix

_BRACKET = r"(?P<open>[(\[{]|\\begin\b)|(?P<close>[)\]}]|\\end\b)"
_CONJUNCTION = rf"{WORD}?(?:(?<![A-Za-z\\])(?:and|or)(?![A-Za-z])|或者?|和)"
_ITEMS, _RELATIONS, _UNION, _RATIO, _ROWS, _CELLS, _NOTHING = (
    re.compile(f"(?P<cut>{separator})|{_BRACKET}")
    for separator in (
        rf"[,;] ?(?:{_CONJUNCTION})?|{_CONJUNCTION}",
        "[=<>≤≥≠≈∈]",
        r"\\cup\b|(?<=[)\]]) ?U ?(?=[(\[])",
        ":",
        r"\\\\(?:\[\w+\])?",
        "&",
        "(?!)",
    )
)
_GROUPED = re.compile(rf"(?<![\w,.^]){GROUPED}(?!,\S)")
_MATRIX = re.compile(
    r"[(\[]? ?\\begin\{(?:[pbB]?matrix|smallmatrix|array\} ?\{[lcr| ]+)\}((?:(?!\\begin).)*)\\end\{\w+\} ?[)\]]?"
)
_WORDS = re.compile(rf"(?:[^\W_]|[{WORD} '’\"“”.!-])+")
_UNIT_START = re.compile(rf" ?(?:[{WORD}°%€£¥¢]|\\\$|\\mu\b|\\Omega\b|(?<![\\A-Za-z])[^\W\d_])")
_QUALIFIER = re.compile(
    rf"(?P<body>\d+(?:\.\d+)?) ?_ ?\{{? ?{WORD}?(?P<base>\w+) ?\}}?"
    rf"|(?P<residue>.+?) ?(?:\\[pb]?mod|\( ?(?:\\b?|{WORD})?mod) ?\{{? ?(?P<modulus>\d+) ?\}}? ?\)?"
)
_CURRENCY = re.compile(r"(-?) ?(\\\$|[€£¥]) ?(.+)")
_INTRODUCTION = re.compile(
    rf"^.*[Aa]nswer(?: {WORD}?is:?|:)|^{WORD}?(?:approximately|about|exactly)\b|^ ?[=≈]"
)


@lru_cache(maxsize=8192)
def read_value(answer: str, commas_separate: bool = False) -> Value:
    """A comma before three digits marks thousands, unless `commas_separate` or it is between brackets."""
    if answer.isdecimal():
        return Scalar(answer, answer, read_number(answer))
    text = _INTRODUCTION.sub("", normalised(answer))
    return _read(re.sub(r",(?! )", ", ", text) if commas_separate else text, 0)


def _read(text: str, depth: int) -> Value:
    text = text.strip().rstrip(" ,;").removesuffix(".").rstrip()
    if number := read_number(text):
        return Scalar(text, text, number)
    if depth > MAX_DEPTH:
        return Scalar(text, text)
    return _structure(text, depth + 1) or _scalar(text) or _text(text) or Scalar(text, text)


def _structure(text: str, depth: int) -> Value | None:
    def each(parts: list[str]) -> tuple[Value, ...]:
        return tuple(_read(part, depth) for part in parts)

    if len(parts := _items(text)) > 1:
        return Collection(text, _flat(each(parts)), "list")
    inside = _inside(text)
    if inside and inside[0] == "{}":
        return _set(text, inside[1], depth)
    if re.search(r"\\(?:pm|mp)(?![a-z])", text):
        signed = [re.sub(r"\\pm ?", a, re.sub(r"\\mp ?", b, text)) for a, b in ("+-", "-+")]
        return Collection(text, each(signed), "list")
    parts, signs = _cut(text, _RELATIONS)
    if signs and all(parts):
        return _relation(text, each(parts), "".join(signs))
    if len(parts := _cut(text, _UNION)[0]) > 1:
        return Collection(text, each(parts), "union")
    if matrix := _MATRIX.fullmatch(text):
        rows = filter(None, _cut(matrix[1], _ROWS)[0])
        return Matrix(text, tuple(each(_cut(row, _CELLS)[0]) for row in rows))
    if inside and len(parts := _items(inside[1], bracketed=True)) > 1:
        return _ordered(text, each(parts), inside[0])
    if inside and inside[0] in ("()", "[]"):
        return _read(inside[1], depth)
    if len(parts := _cut(text, _RATIO)[0]) > 1 and all(parts):
        return Ordered(text, each(parts), ":")
    if text == r"\mathbb{R}":
        return Ordered(text, each([r"-\infty", r"\infty"]), "()")
    return Collection(text, (), "set") if text == r"\emptyset" else None


def _cut(text: str, separator: re.Pattern[str]) -> tuple[list[str], list[str]]:
    """The parts between the separators that are outside all brackets, and those separators."""
    parts, cuts, depth, start = [], [], 0, 0
    for found in separator.finditer(text):
        depth += bool(found["open"]) - bool(found["close"])
        if found["cut"] and not depth:
            parts.append(text[start : found.start()].strip())
            cuts.append(found[0])
            start = found.end()
    return [*parts, text[start:].strip()], cuts


def _items(text: str, bracketed: bool = False) -> list[str]:
    """Between brackets, 1,250 is two items, unless other commas there have a space after them."""

    def ungrouped(found: re.Match[str]) -> str:
        before = text[: found.start()]
        inner = len(re.findall(r"[(\[]|\\\{", before)) > len(re.findall(r"[)\]]|\\\}", before))
        separate = inner or (bracketed and ", " not in text and ",0" not in found[0])
        return found[0] if separate else found[0].replace(",", "")

    return [part for part in _cut(_GROUPED.sub(ungrouped, text), _ITEMS)[0] if part]


def _inside(text: str) -> tuple[str, str] | None:
    """The brackets around the whole text, and what they hold."""
    found = re.fullmatch(r"\\?([(\[{])(.*?)\\?([)\]}])", text)
    depth = 0
    for bracket in _NOTHING.finditer(found[2] if found else ""):
        if (depth := depth + (1 if bracket["open"] else -1)) < 0:
            return None
    return (found[1] + found[3], found[2]) if found and not depth else None


def _flat(items: tuple[Value, ...]) -> tuple[Value, ...]:
    return tuple(
        part
        for item in items
        for part in (item.items if getattr(item, "kind", "") == "list" else [item])  # type: ignore[union-attr]
    )


def _set(text: str, content: str, depth: int) -> Value:
    if condition := re.fullmatch(r" ?[a-z](?: ?∈ ?\\mathbb\{R\})? ?[|:](.*[<>≤≥≠].*)", content):
        return _read(condition[1], depth)
    items = _flat(tuple(_read(part, depth) for part in _items(content, bracketed=True)))
    return items[0] if len(items) == 1 and text.startswith("{") else Collection(text, items, "set")


def _ordered(text: str, items: tuple[Value, ...], brackets: str) -> Value:
    rows = [item.items for item in items if isinstance(item, Ordered) and item.brackets == "[]"]
    if brackets == "[]" and len(rows) == len(items):
        return Matrix(text, tuple(rows))
    return Ordered(text, items, brackets)


def _relation(text: str, sides: tuple[Value, ...], signs: str) -> Relation:
    if set(signs) <= set(">≥"):
        return Relation(text, sides[::-1], signs[::-1].translate(str.maketrans(">≥", "<≤")))
    return Relation(text, sides, signs.replace("∈", "="))


def _scalar(text: str) -> Scalar | None:
    """A value with a unit, a currency, a base or a modulus."""
    if found := _QUALIFIER.fullmatch(text):
        body, noun = found["body"] or found["residue"], f"{found['base']} {found['modulus']}"
        return Scalar(text, body, read_number(body), Unit(noun=noun))
    if found := _CURRENCY.fullmatch(text):
        body = found[1] + found[3]
        amount = _scalar(body) or Scalar(body, body, read_number(body))
        symbols = (read_unit(found[2]) or Unit()).symbols
        return replace(amount, text=text, unit=Unit(symbols, scale=amount.unit.scale))
    for start in list(_UNIT_START.finditer(text))[:20]:
        body, tail = text[: start.start()], text[start.start() :]
        number = read_number(body)
        if (number or _is_formula(body)) and (unit := read_unit(tail)):
            letters = re.match(rf"( ?)({WORD}?)([A-Za-z]*)", tail)
            assert letters
            if not letters[3] or _is_word(letters[3], bool(letters[1]), bool(letters[2]), bool(number)):
                return Scalar(text, body, number, unit)
            compound = letters[1] and unit.symbols and re.search(r"[/^]|\w{3}", tail)
            if number and len(letters[3]) == 1 and (tail == letters[0] or compound):
                return Scalar(text, body, number, unit, letters=letters[0])
    return None


def _is_formula(body: str) -> bool:
    """Whether a unit can follow it."""
    whole = re.search(r"(?:[\d})]|\\pi)$", body) and body.count("{") == body.count("}")
    return bool(whole and not re.search(rf"{WORD}|\\(?:sin|cos|tan|cot|sec|csc)|^[^\W\d_]{{2}}", body))


def _is_word(letters: str, spaced: bool, as_text: bool, after_number: bool) -> bool:
    """Whether these letters after a value are surely a word or a symbol, and not variables."""
    if len(letters) == 1:
        return as_text and is_symbol(letters) and letters not in ("MB" if spaced else "KMB")
    if as_text or (is_symbol(letters) and (after_number or len(letters) > 2)):
        return True
    if not spaced:
        return after_number and letters in ("st", "nd", "rd", "th", "bn")
    return letters in ("sq", "cu", "mph") or (len(letters) > 2 and letters not in "abcde xyz pqr uvw")


def _text(text: str) -> Text | None:
    """Words, or a string such as BADC or 4A7, in which the order of the letters matters."""
    if not _WORDS.fullmatch(text):
        return None
    spelled = WORD in text or re.search(
        r"[^\W\d_]{3}.* [^\W\d_]{2}|^[^\W\d_]{2,}(?: \w+)*[.!]?$|^[\"“]", text
    )
    code = re.fullmatch(r"[A-Za-z\d]+", text) and re.search(r"[A-Za-z]\d|[A-Z]{2}", text)
    return Text(text) if (spelled or code) and not re.fullmatch(r"\d+ ?[ei]", unmarked(text)) else None
