"""Decides whether two typed values are the same answer. Only expressions need algebra."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol

from repro.grading.maths.notation import WORD, unmarked
from repro.grading.maths.numbers import Number
from repro.grading.maths.units import SHORT_SCALES, Unit, is_symbol
from repro.grading.maths.values import Collection, Matrix, Ordered, Relation, Scalar, Text, Value, read_value

_ASKS_FOR_ORDER = re.compile(
    r"\b(?:(?:[ia]n?|de)(?:creasing|scending)|alphabetical|chronological|reverse|that|this) order\b"
    r"|\bin order(?! to| for)|\b(?:least|smallest|lowest|greatest|largest|highest) to (?:the )?\w+st\b"
    r"|\b(?:sort|rank|arrange) (?:the|these)\b",
    re.IGNORECASE,
)
_ASKS_FOR_INTERVAL = re.compile(r"interval|inequalit|domain|range|[<>≤≥]|\\[lg]eq?\b", re.IGNORECASE)
_ASKS_FOR_PERCENT = re.compile(r"%|p[eo]u?r ?c[ie]+nt|prozent|процент|百分", re.IGNORECASE)
_ASKS_FOR_BASE = re.compile(r"base|binary|ternary|octal|hexadecimal|进制|\d ?_", re.IGNORECASE)
_USES_M_OR_B = re.compile(r"\d [MB]\b|\bmol|concentration|byte")


class Expressions(Protocol):
    def equal(self, answer: str, gold: str, slack: Fraction = ...) -> bool: ...

    def proportional(self, answer: str, gold: str, positive: bool) -> bool: ...


@dataclass(frozen=True, slots=True)
class Comparison:
    algebra: Expressions | None = None
    """Without it, expressions are the same only if they are written alike."""
    question: str = ""
    """Settles what notation leaves open: whether a list has an order, and whether a letter is a variable."""

    def same_answer(self, answer: str, gold: str) -> bool:
        """The type of one side decides what a comma without a space means on the other."""
        given, wanted = read_value(answer), read_value(gold)
        if "," in answer and "," in gold and isinstance(given, Collection) != isinstance(wanted, Collection):
            given, wanted = read_value(answer, True), read_value(gold, True)
        elif isinstance(given, Collection) and answer.count(",") == 1 and _is_fractional(wanted):
            given = read_value(
                re.sub(r"(?<=\d),(?=\d)", ".", re.sub(r"\.(?=(?:\d{3}\.)*\d{3},\d)", "", answer))
            )
        return self.same(given, wanted)

    def same(self, given: Value, wanted: Value) -> bool:
        if _squeezed(given.text) == _squeezed(wanted.text) and not _is_number(given, wanted):
            return bool(given.text)
        match given, wanted:
            case Scalar(), Scalar():
                return self._same_scalars(given, wanted)
            case Relation(), Relation():
                return self._same_relations(given, wanted)
            case Collection(), Collection():
                return self._same_collections(given, wanted)
            case Ordered(), Ordered():
                alike = given.brackets == wanted.brackets or (
                    len(wanted.items) > 2 and {given.brackets, wanted.brackets} == {"()", "[]"}
                )
                return alike and self._in_order(given.items, wanted.items)
            case Matrix(), Matrix():
                return len(given.rows) == len(wanted.rows) and all(
                    map(self._in_order, given.rows, wanted.rows, strict=True)
                )
            case (Text(), Text() | Scalar()) | (Scalar(), Text()):
                return self._same_text(given, wanted)
        return self._same_across_types(given, wanted)

    def _same_across_types(self, given: Value, wanted: Value) -> bool:
        match given, wanted:
            case Collection(kind="list" | "set"), Ordered(brackets="()") if _names(given) or not (
                given.kind == "set" or (len(wanted.items) == 2 and _ASKS_FOR_INTERVAL.search(self.question))
            ):
                return self._in_order(_coordinates(given), wanted.items) or self._all_are(given, wanted)
            case Collection(kind="list" | "set"), _:
                return self._all_are(given, wanted)
            case Relation(), _ if set(given.signs) <= set("=≈"):
                return any(self.same(side, wanted) for side in _results(given, wanted))
            case _, Relation() if set(wanted.signs) <= set("=≈"):
                return _is_name(wanted.sides[0]) and any(self.same(given, s) for s in _results(wanted, given))
            case Relation(), Ordered():
                return self.same(_interval(given) or Text(""), wanted)
            case Ordered(), Relation():
                return self.same(given, _interval(wanted) or Text(""))
            case Ordered(brackets="()"), Collection(kind="list") if _names(wanted):
                return self._in_order(given.items, _coordinates(wanted))
            case _, Collection(kind="list" | "set") if wanted.items and not _names(wanted):
                return all(self.same(given, item) for item in wanted.items)  # one answer in several forms
            case Ordered(brackets="()" | "[]"), Matrix():
                return self._in_order(given.items, _vector(wanted))
            case Matrix(), Ordered(brackets="()"):
                return self._in_order(_vector(given), wanted.items)
            case (Matrix(), Scalar(number=None)) | (Scalar(number=None), Matrix()):
                return self._equal(given.text, wanted.text)
            case (Ordered(brackets=":", items=[a, b]), Scalar(number=Number()) as other) | (
                Scalar(number=Number()) as other,
                Ordered(brackets=":", items=[a, b]),
            ) if "/" in other.text or "frac" in other.text:
                return self.same(read_value(f"{a.text}/{b.text}"), other)
        return False

    def _all_are(self, given: Collection, wanted: Value) -> bool:
        """Several answers where one is wanted are right only if each of them is."""
        return (
            bool(given.items) and not _names(given) and all(self.same(item, wanted) for item in given.items)
        )

    def _in_order(self, given: Sequence[Value], wanted: Sequence[Value]) -> bool:
        return len(given) == len(wanted) and all(map(self.same, given, wanted, strict=True))

    def _same_collections(self, given: Collection, wanted: Collection) -> bool:
        if "union" in (given.kind, wanted.kind) and "set" in (given.kind, wanted.kind):
            return False
        one_is_named = bool(_names(given)) != bool(_names(wanted))
        if wanted.kind == "list" and (one_is_named or _ASKS_FOR_ORDER.search(self.question)):
            return self._in_order(given.items, wanted.items)
        left = list(wanted.items)
        if len(given.items) != len(left):
            return False
        for item in given.items:
            left.sort(key=lambda other: _squeezed(other.text) != _squeezed(item.text))  # spares the algebra
            partner = next((other for other in left if self.same(_unindexed(item), _unindexed(other))), None)
            if partner is None:
                return False
            left.remove(partner)
        return True

    def _same_relations(self, given: Relation, wanted: Relation) -> bool:
        if not set(given.signs + wanted.signs) <= set("=≈"):
            if given.signs == "=" and isinstance(given.sides[1], Ordered):  # x ∈ (2, 8) for 2 < x < 8
                return self.same(given.sides[1], wanted)
            if wanted.signs == "=" and isinstance(wanted.sides[1], Ordered):
                return self.same(given, wanted.sides[1])
            return given.signs == wanted.signs and (
                self._in_order(given.sides, wanted.sides) or self._proportional(given, wanted)
            )
        name, value = wanted.sides[0], wanted.sides[-1]
        if _is_name(name) and _same_name(given.sides[0], name):
            return any(self.same(a, b) for a in _results(given, value) for b in _results(wanted, a))
        if _is_name(name) and not re.search(r"(?<![\\A-Za-z])[A-Za-z]", value.text):
            # 3x = 27 is not yet the solution x = 9.
            return _same_name(given.sides[-1], name) and self.same(given.sides[0], value)
        return self._proportional(given, wanted)

    def _proportional(self, given: Relation, wanted: Relation) -> bool:
        """Whether one becomes the other when terms are moved across and both sides are multiplied."""
        if not self.algebra or not len(given.sides) == len(wanted.sides) == 2:
            return False
        answer, gold = (
            "({}) - ({})".format(*(unmarked(side.text) for side in relation.sides))
            for relation in (given, wanted)
        )
        return self.algebra.proportional(answer, gold, positive=wanted.signs in "<≤")

    def _same_text(self, given: Value, wanted: Value) -> bool:
        if _spelling(given.text) == _spelling(wanted.text):
            return True
        if (
            WORD in wanted.text
            or _is_number(given)
            or _is_number(wanted)
            or _ASKS_FOR_ORDER.search(self.question)
        ):
            return False
        # Letters are a product only where the problem uses each of them as a variable.
        letters = {letter for value in (given, wanted) if isinstance(value, Text) for letter in value.text}
        return all(c in "xyz" or (c.islower() and self._is_variable(c)) for c in letters) and self._equal(
            given.text, wanted.text
        )

    def _is_variable(self, letter: str) -> bool:
        return bool(re.search(rf"(?<![A-Za-z\\'’])(?<!\d ){letter}(?![A-Za-z])", self.question))

    def _same_scalars(self, given: Scalar, wanted: Scalar) -> bool:
        same_measure = given.unit.symbols and given.unit.symbols == wanted.unit.symbols
        if (given.letters or wanted.letters) and not same_measure:
            given, wanted = self._settled(given, wanted), self._settled(wanted, given)
        percent = [value.unit.symbols == ("%",) for value in (given, wanted)]
        scales = [given.unit.scale / wanted.unit.scale]
        if percent[0] != percent[1]:
            scales.append(scales[0] * (Fraction(1, 100) if percent[0] else 100))
        proportion = percent == [True, False] and wanted.number and 0 < abs(wanted.number.value) < 1
        if proportion and not _ASKS_FOR_PERCENT.search(self.question):
            del scales[0]  # 0.5% is not 0.5
        in_base = given.number and re.search(r"_(?!\W*(?:10|ten)\b)", given.text)
        if in_base and "_" not in wanted.text and not _ASKS_FOR_BASE.search(self.question):
            return False
        return given.unit.agrees(wanted.unit) and any(
            self._same_size(given, wanted, scale) for scale in scales
        )

    def _settled(self, value: Scalar, other: Scalar) -> Scalar:
        """Takes a letter after a number for a scale, a unit or a variable."""
        letter, spaced = value.letters.strip(f" {WORD}"), value.letters.startswith(" ")
        if not letter:
            return value
        if other.number and not other.letters and (WORD in value.letters or not self._is_variable(letter)):
            measured = spaced and (letter == "K" or (letter != "k" and _USES_M_OR_B.search(self.question)))
            if letter in SHORT_SCALES and not measured:
                return Scalar(
                    value.text, value.body, value.number, Unit(scale=Fraction(SHORT_SCALES[letter]))
                )
            if (spaced or self.question) and (
                is_symbol(letter) or (WORD in value.letters and letter.isupper())
            ):
                return value
        return Scalar(value.text, value.text)

    def _same_size(self, given: Scalar, wanted: Scalar, scale: Fraction) -> bool:
        if given.number and wanted.number:
            return (given.number if scale == 1 else given.number.times(scale)).matches(wanted.number)
        if r"\infty" in (given.body.lstrip("- "), wanted.body.lstrip("- ")):
            return False
        answer, gold = _formula(given, wanted), _formula(wanted, given)
        number = given.number.times(scale) if given.number else wanted.number
        answer = answer if scale == 1 else rf"({answer}) \cdot {_fraction(scale)}"
        return self._equal(answer, gold, number.slack if number else Fraction(0))

    def _equal(self, answer: str, gold: str, slack: Fraction = Fraction(0)) -> bool:
        if _squeezed(answer) == _squeezed(gold):
            return True
        return bool(self.algebra and self.algebra.equal(unmarked(answer), unmarked(gold), slack))


def _squeezed(text: str) -> str:
    """Without the spaces and braces that change nothing."""
    return re.sub(rf"(?<!\d) | (?!\d)|{WORD}|(?<=[_^])\{{(\w)\}}", r"\1", text)


def _spelling(text: str) -> str:
    text = re.sub(r"^(?:the|an?) (?=\w\w)", "", unmarked(text).casefold())
    return re.sub(r"[ '’\"“”]|(?<=[^\W\d])(?:-(?=[^\W\d])|\.|(?<=\w\w)!$)", "", text)


def _is_number(*values: Value) -> bool:
    return all(isinstance(value, Scalar) and value.number for value in values)


def _is_fractional(value: Value) -> bool:
    return isinstance(value, Scalar) and bool(value.number and value.number.value.denominator > 1)


def _formula(value: Scalar, other: Scalar) -> str:
    """Beside an expression in Euler's number, 2e-1 is one too."""
    if value.number and "e" in value.body and re.search(r"(?<![\\A-Za-z])e(?![A-Za-z])", other.body):
        return value.body.replace("e", " e ")
    return _fraction(value.number.value) if value.number else value.body


def _fraction(value: Fraction) -> str:
    return str(value) if value.denominator == 1 else rf"\frac{{{value.numerator}}}{{{value.denominator}}}"


def _is_name(value: Value) -> bool:
    """Such as x, a_1, f(x), |AB| and (p, q), but not 2x, x + y, xy or x^2."""
    text = re.sub(r"_\{[^{}]*\}|(?<=[A-Za-z])\([^()]*\)|\^\{-1\}", "", _squeezed(value.text))
    return bool(re.search(r"[^\W\d_]", text)) and not re.search(
        r"[-+^]|(?<![\w])\d|\\(?:sin|cos|tan|log|ln|sqrt|pi|infty)|^[a-z]{2}$", text
    )


def _same_name(given: Value, wanted: Value) -> bool:
    names = sorted(_squeezed(value.text) for value in (given, wanted))
    return names[0] == names[1] or (names[1] == "y" and bool(re.fullmatch(r"[a-z]\(x\)", names[0])))


def _results(equation: Relation, other: Value) -> list[Value]:
    """What an equation comes to. In x = 1/3 ≈ 0.33 that is 1/3, and beside a decimal also 0.33."""
    exact = equation.sides[len(equation.signs.partition("≈")[0])]
    if "≈" not in equation.signs or _is_name(exact):
        return [equation.sides[-1]]
    return [exact, equation.sides[-1]] if _is_number(other) and "." in other.text else [exact]


def _names(values: Collection) -> list[str]:
    """The variables of a list such as x = 1, y = 2. Empty unless they differ by more than an index."""
    names = [
        _squeezed(_unindexed(item).text).partition("=")[0]
        for item in values.items
        if isinstance(item, Relation) and item.signs == "="
    ]
    return names if len(set(names)) == len(values.items) > 1 else []


def _unindexed(value: Value) -> Value:
    """Roots are numbered x_1, x_2 in no particular order."""
    if isinstance(value, Relation) and re.match(r"x_\{?\d\}? ?=", value.text):
        return read_value("x =" + value.text.partition("=")[2])
    return value


def _coordinates(values: Collection) -> Sequence[Value]:
    names = _names(values)
    if names and set(names) <= set("xyz"):
        return [values.items[names.index(name)] for name in sorted(names)]
    return values.items


def _vector(matrix: Matrix) -> list[Value]:
    cells = [cell for row in matrix.rows for cell in row]
    return cells if len(matrix.rows) in (1, len(cells)) else []


def _interval(relation: Relation) -> Ordered | None:
    """2 < x ≤ 8 as (2, 8], and x < 8 as (-∞, 8)."""
    sides, signs = relation.sides, relation.signs
    if len(sides) == 2 and _is_name(sides[0]) != _is_name(sides[1]):
        low, high = read_value(r"-\infty"), read_value(r"\infty")
        sides, signs = ((low, *sides), f"<{signs}") if _is_name(sides[0]) else ((*sides, high), f"{signs}<")
    if len(sides) != 3 or not set(signs) <= set("<≤") or not _is_name(sides[1]) or "|" in sides[1].text:
        return None
    return Ordered(relation.text, sides[::2], "(["[signs[0] == "≤"] + ")]"[signs[1] == "≤"])
