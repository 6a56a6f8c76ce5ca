"""Tells what follows a value: a unit, which both answers must agree on, or a word that changes the value."""

import re
from fractions import Fraction
from typing import NamedTuple

from repro.grading.maths.notation import WORD
from repro.grading.words import ALTERNATIVE, DOUBT, NEGATION

_PREFIXES = {"": "", "kilo": "k", "centi": "c", "milli": "m", "deci": "d", "micro": "μ", "nano": "n"}
_PREFIXES |= {"mega": "M", "giga": "G"}
_METRIC = {"meter metre": "m", "gram gramme": "g", "liter litre": "L", "second": "s", "joule": "J"}
_METRIC |= {"watt": "W", "volt": "V", "ampere amp": "A", "newton": "N", "hertz": "Hz", "pascal": "Pa"}
_METRIC |= {"mole": "mol", "ohm": "Ω", "byte": "B", "electronvolt": "eV", "calorie": "cal"}
_OTHERS = (
    "s sec 秒; min minute 分钟; h hr hour 小时; day 天; week; month; year yr; in inch inches; ft foot feet; yd yard;"
    "mi mile; lb pound £; oz ounce; ton tonne; gal gallon; L l 升; mL ml; m 米; cm 厘米; km 千米 公里; kg 千克 公斤;"
    "g gm 克; $ dollar usd; cent ¢; € euro eur; ¥ yuan yen 元; ° degree deg 度; rad radian; C celsius; F fahrenheit;"
    "K kelvin; % percent percentage pct prozent; / per; am; pm; acre; ha hectare; unit"
)
_SYMBOLS = {
    name: short + symbol
    for prefix, short in _PREFIXES.items()
    for names, symbol in _METRIC.items()
    for name in (short + symbol, *(prefix + name for name in names.split()))
} | {name: names.split()[0] for names in _OTHERS.split(";") for name in names.split()}
_SPELLED_OUT = {"mph": "mi / h", "kph": "km / h", "kmph": "km / h", "cc": "cm ^3"}
_POWERS = {"square": "^2", "sq": "^2", "cubic": "^3", "cu": "^3", "平方": "^2", "立方": "^3"}

_SCALES = {
    r"dozens?": 12,
    r"hundreds?|百(?!分)": 100,
    r"thousands?|mil|mille|tausend|тыс\w*|千(?![米克瓦])": 10**3,
    r"[万萬]": 10**4,
    r"lakhs?": 10**5,
    r"mill?i[oó]n\w*|mill[oó]n\w*|milh[ãõ]\w+|mio|mn|млн|миллион\w*|百万": 10**6,
    r"crores?|千万": 10**7,
    r"[亿億]": 10**8,
    r"billions?|bn|mill?iard\w*|mrd|млрд|миллиард\w*": 10**9,
    r"trillions?|万亿": 10**12,
}
_SCALE = re.compile(
    "(?:" + "|".join(f"({words})" for words in reversed(_SCALES)) + r")(?![A-Za-z])[ .]?", re.IGNORECASE
)
SHORT_SCALES = {"k": 10**3, "K": 10**3, "M": 10**6, "B": 10**9}
"""Letters that are a scale where they touch a number, as in 40k."""

_CHANGES_VALUE = re.compile(
    r"(?:squared|cubed|factorial|doubled?|plus|minus|over|times? (?=\w)|divided|to the|root|and (?:a|one)"
    r"|hal(?:f|ves)|thirds?|quarters?(?= of)|(?:four|fif|six|seven|eigh|nin|ten|hundred|thousand|million)ths?"
    r"|\w+illions?|below zero|or)\b",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"\^ ?\{? ?-?\d ?\}?|[°%/$€£¥¢]|平方|立方|[^\W\d_]+(?:['’-][^\W\d_]+)*")
_BETWEEN = re.compile(r"\\cdot|[ .*{}]")


class Unit(NamedTuple):
    symbols: tuple[str, ...] = ()
    """A unit of measure in one spelling, such as ('km', '/', 'h')."""
    noun: str = ""
    """What is counted, or the last word after a unit of measure, as in '10 m north'."""
    scale: Fraction = Fraction(1)

    def agrees(self, other: Unit) -> bool:
        """An answer may leave its unit out. Units are not converted, since a problem may ask for just that."""
        if self.symbols == other.symbols and not (self.noun and other.noun):
            return True
        return self[:2] == other[:2] or not any(self[:2]) or not any(other[:2])


def read_unit(text: str) -> Unit | None:
    """None unless the text is a scale, a unit or a few words about what is counted."""
    text, scale = _spelled(text), Fraction(1)
    while found := _SCALE.match(text):
        text, scale = text[found.end() :], scale * [*_SCALES.values()][-(found.lastindex or 0)]
    tokens = _TOKEN.findall(_BETWEEN.sub(" ", text))
    if _BETWEEN.sub("", _TOKEN.sub("", _BETWEEN.sub(" ", text))) or len(tokens) > 8:
        return None
    if _CHANGES_VALUE.match(text) or any(kind.search(text) for kind in (ALTERNATIVE, NEGATION, DOUBT)):
        return None
    symbols = _symbols(tokens)
    nouns = [word for word in tokens[-1:] if word.isalpha() and not is_symbol(word)] if symbols else tokens
    return Unit(symbols, _singular(nouns[0].casefold()) if nouns else "", scale)


def measure_at(text: str) -> str:
    """The words at the start of some prose that belong to the value before them."""
    words = re.match(rf" ?(?:[^\W\d_]|[°%/{WORD}]|\^\d|[ ](?=[^\W\d]))*", text)
    tail = words[0].rstrip() if words else ""
    if changed := _CHANGES_VALUE.match(tail.lstrip()):
        return "" if changed[0].lower() == "or" else f" {changed[0]}"
    for end in reversed([found.end() for found in re.finditer(r"\S+", tail)][:5]):
        last = _TOKEN.findall(tail[:end])[-1:]
        ends_well = last and (
            _symbol(last[0]) not in (None, "/") or last[0] in ("squared", "cubed", "^2", "^3")
        )
        unit = read_unit(tail[:end])
        if unit and (
            (unit.symbols and ends_well) or unit[:2] == ((), "") or (unit.scale != 1 and " " not in tail)
        ):
            return "" if re.match(r" ?(?:in|am|a) [a-z]", text) else tail[:end]
    return ""


def is_symbol(word: str) -> bool:
    return _symbol(word) is not None


def _spelled(text: str) -> str:
    text = re.sub(r"\\mu\W*", "μ", text.replace(WORD, " ")).replace(r"\Omega", "Ω").replace("\\$", "$")
    text = re.sub(r"(?i)\b(?:per cent|por ciento|pour cent)\b", "%", text)
    return " ".join(_SPELLED_OUT.get(word, word) for word in text.split())


def _symbol(word: str) -> str | None:
    """Letter case tells symbols apart, as in mW and MW, but not names."""
    name = word.casefold() if len(word) > 3 or word.upper() == "USD" else word
    return _SYMBOLS.get(name) or (_SYMBOLS.get(_singular(name)) if len(name) > 2 else None)


def _singular(word: str) -> str:
    return re.sub(r"(?<=[sxh])es$|(?<!s)s$", "", word)


def _symbols(tokens: list[str]) -> tuple[str, ...]:
    """Those of the leading tokens that name a unit of measure. 'm/s' and 'm s^-1' give the same."""
    found: list[str] = []
    power = ""
    for token in tokens:
        if token.casefold() in _POWERS:
            power = _POWERS[token.casefold()]
        elif found and (token in ("squared", "cubed") or token.startswith("^")):
            raised = {"squared": "2", "cubed": "3"}.get(token) or token.strip("^{} ")
            if raised.startswith("-"):
                found.insert(-1, "/")
            found += [] if raised == "-1" else [f"^{raised.lstrip('-')}"]
        elif (symbol := _symbol(token)) and not (found and token == "in" and found[-1] != "/"):
            found += [symbol, power] if power else [symbol]
            power = ""
        else:
            found += [_singular(token)] if found[-1:] == ["/"] else []
            break
    return tuple(found[1:] if found[:1] == ["°"] and len(found) > 1 and found[1] in ("C", "F") else found)
