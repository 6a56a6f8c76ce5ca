"""Finds the value that a sentence gives, in any language."""

import re
from typing import NamedTuple

from repro.grading.maths.units import measure_at
from repro.grading.reply import plain
from repro.grading.sentences import BOLD, FORMULA, masked
from repro.grading.words import ALTERNATIVE

_OPERATOR = r"-−+*/^=<>≤≥≈≠±×·÷_"
_RUN = re.compile(
    rf"(?:[{_OPERATOR}{FORMULA}\d√π∞∪%°$€£¥!()\[\]{{}}|.,;²³½¼¾]|:(?=\d)|(?<=\d )x(?= \$?\d)|(?<=\d)[A-Za-z]++"
    rf"|(?<![\d{FORMULA}]) | (?!\()"  # an aside in brackets is a value of its own
    r"|(?<![A-Za-z])(?:(?:sqrt|pi|sin|cos|tan|log|ln)(?![A-Za-z])"
    rf"|[A-Za-z](?=[\d(]| ?[{_OPERATOR}])|(?:(?<=[{_OPERATOR}({{√])|(?<=[{_OPERATOR}] ))[A-Za-z](?![A-Za-z])))++"
)
_CONTENT = re.compile(r"\d|[π∞½¼¾]|\\(?:pi|infty|frac|sqrt|emptyset)|[A-Za-z)] ?[+^=<>/] ?[A-Za-z(]")
_QUALIFIED = re.compile(
    r"(?:\b(?:than|at least|at most|over|under|above|below|twice|negative|minus"
    r"|(?:root|half|third|quarter|square|cube|multiple|factor|divisor|power|reciprocal|log\w*) of)"
    r"|[大小多少]于|超过|至[少多]|负)"
    r"[ *]*$",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_COUNTING = re.compile(r"factorial|\d!|\border|arrang|permut", re.IGNORECASE)
"""In such a problem, an exclamation mark after a number is a factorial."""


class Mention(NamedTuple):
    start: int
    end: int
    text: str


def mentions(sentence: str) -> list[Mention]:
    """Each number or formula, with its unit."""
    mask = BOLD.sub(lambda found: f"~~{found[1]}~~", masked(sentence))
    found: list[Mention] = []
    for run in _RUN.finditer(mask):
        start, end = _trimmed(mask, *run.span())
        glued = re.match(r"[A-Za-z][-\w]", mask[max(start - 1, 0) : start + 1]) and start  # H2O, COVID-19
        if _CONTENT.search(sentence, start, end) and not glued:
            measure = measure_at(sentence[end : end + 60].removeprefix("**"))
            text = sentence[start:end] + measure
            if (
                found
                and found[-1].text.endswith(("=", "≈"))
                and sentence[found[-1].end : start].strip() == "**"
            ):
                start, text = found[-1].start, f"{found.pop().text} {text}"  # a sum whose result is in bold
            found.append(Mention(start, end + len(measure), text))
    return [item for at, item in enumerate(found) if not at or item.end > found[at - 1].end]


def _trimmed(mask: str, start: int, end: int) -> tuple[int, int]:
    """Without the punctuation of the sentence around it."""
    if lead := re.match(r"(?:[ ,;:!)\]|_]|\.(?!\d)|\*|(?<![^ ])[->] (?<=^..))*", mask[start:end]):
        start += lead.end()
    end = start + len(mask[start:end].rstrip(" .,;!-([*_/"))
    if mask[end : end + 1] == "." and mask[end - 1 : end] == FORMULA:
        end += 1  # the full stop was inside the formula, so this may be its closing sign
    opened = sum((sign in "([{") - (sign in ")]}") for sign in mask[start:end])
    if opened > 0 and mask[start] in "([":
        return start + 1, end
    return start, end - (opened < 0 and mask[end - 1] in ")]}")


def sole_value(sentence: str, question: str = "", several: bool = False) -> str | None:
    """The one value, or list of values, that a sentence gives.

    Of two that are not joined, it is the one in bold, the end of a sum, or the one that the question lacks.
    """
    found = _listed(sentence, mentions(sentence))
    if several and len(found) > 1:
        found = [Mention(found[0].start, found[-1].end, ", ".join(item.text for item in found))]
    if len(found) > 1 and not ALTERNATIVE.search(sentence):
        bold = [span.span() for span in BOLD.finditer(sentence)]
        given = set(_NUMBER.findall(question))
        for kept in (
            [item for item in found if any(start < item.end and item.start < end for start, end in bold)],
            [item for item in found[-1:] if "=" in item.text],
            [item for item in found if not item.start or not given.issuperset(_numerals(item.text) or [""])],
        ):
            if len(kept) == 1:
                found = kept
                break
    if len(found) != 1 or _QUALIFIED.search(sentence, max(0, found[0].start - 30), found[0].start):
        return None
    if sentence[found[0].end :].startswith("!") and _COUNTING.search(question):
        return f"{found[0].text}!"
    open_ended = re.match(r"[ *]*(?:[^\W\d_]+ )?or (?!so\b)|[ *]*(?:以[上下]|或)", sentence[found[0].end :])
    return None if open_ended else found[0].text


def _numerals(text: str) -> list[str]:
    """Nothing for a sum, which works something out even if it uses only what was given."""
    return [] if re.search(r"[=+*/]|\\frac|\\times", text) else _NUMBER.findall(text)


def _listed(sentence: str, found: list[Mention]) -> list[Mention]:
    """Values with only a conjunction between them are one list."""
    merged: list[Mention] = []
    for item in found:
        between = plain(sentence[merged[-1].end : item.start]).strip(" ,;*(，、") if merged else ""
        if merged and re.fullmatch(
            r"(?:and|or|y|o|et?|ou|und|oder|и|или|和|与|或者?)?(?: (?:maybe|possibly))?", between
        ):
            item = Mention(merged[-1].start, item.end, f"{merged.pop().text}, {item.text}")
        merged.append(item)
    return merged
