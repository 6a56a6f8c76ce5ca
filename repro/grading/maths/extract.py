"""Finds the final answer in a reply, or in a worked solution that stands for the right answer."""

import re
from functools import lru_cache
from typing import Literal

from repro.grading.maths.prose import mentions, sole_value
from repro.grading.maths.units import measure_at, read_unit
from repro.grading.maths.values import Collection, Relation, Scalar, read_value
from repro.grading.reply import ANSWER_IS, MAX_ANSWER, Span, boxes, joined, plain, statements
from repro.grading.sentences import BOLD, FORMULA, claim, last_claim, masked, sentences
from repro.grading.words import ALTERNATIVE, ANSWER, CORRECTION, REASON

type Shape = Literal["integer", "value", "list", "text"]
"""What a problem asks for. It says where to look, and never which of two candidates to take."""

_STATED = re.compile(
    rf"{ANSWER_IS}|[Aa](?:(?<=[Ff]inal .)|(?<=FINAL .)|(?<![^#*\n].)(?<![^#*\n] .)|(?<=[#*] .))(?i:nswer)[* ]{{0,3}}\n"
    r"|<(?i:answer)>|<\|begin_of_box\|>"
)
_FINAL = re.compile(r"final answer[* ]{0,3}(?::|is\b)", re.IGNORECASE)
_HASHES = re.compile(r"(?:^|\s)#### *([^#\n]+?)\s*$")
_CLOSING_TAG = re.compile(r"</(?i:answer)>|<\|end_of_box\|>")
_ASIDE = re.compile(r" \((?=[A-Za-z]{2})(?!or\b)|[,;] (?!(?:or|and|maybe|possibly|perhaps)\b)(?=[a-z]{2})")
_DENIED = re.compile(r"(?:\bnot|n['’]t)(?: be)?[ $*]*(?:\\[(\[])? ?$")


def extract_math(visible: str, question: str = "", shape: Shape = "value") -> str | None:
    """The reply's last answer, as it is written. The parts of a list or a hedge are joined by commas."""
    found = boxes(visible)
    if found and _DENIED.search(visible, max(0, found[-1].start - 12), found[-1].start):
        found.pop()
    if found:
        return _revision(visible, found[-1].end, question, shape) or _boxed(visible, found, shape)
    if marked := _after_hashes(visible, shape):
        return marked
    for place in reversed(statements(visible, _STATED)):
        if given := _stated(visible, place, question, shape):
            rest = visible[place.end :]
            corrected = len(rest) <= MAX_ANSWER and CORRECTION.search(rest)
            return (corrected and _concluded(rest[corrected.end() :], question, shape)) or given
    given = _alone(visible, shape) or _concluded(visible, question, shape)
    # A reply that breaks off in its working often ends with a formula.
    in_working = given and shape == "integer" and "\n" in visible.strip() and not _comes_to_number(given)
    return None if in_working else given


def _comes_to_number(answer: str) -> bool:
    value = read_value(answer)
    if isinstance(value, Relation) and set(value.signs) <= set("=≈"):
        value = value.sides[-1]
    return isinstance(value, Scalar) and value.number is not None


@lru_cache(maxsize=1024)
def final_answer(gold: str) -> str:
    """The right answer itself, where a data set gives a worked solution that ends in `#### 18` or has a box."""
    if marked := _HASHES.search(gold, max(0, len(gold) - MAX_ANSWER)):
        return re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", marked[1])
    if found := boxes(gold):
        return _together(joined(gold, found, len(found) - 1))
    places = statements(gold, _STATED)
    return (places and _stated(gold, places[-1], "", "value")) or gold


def _together(found: list[Span]) -> str:
    return ", ".join({plain(box.content): box.content.strip() for box in found}.values())


def _boxed(visible: str, found: list[Span], shape: Shape) -> str:
    """With a unit or an alternative that stands just outside the box."""
    in_parts = shape == "list" and not isinstance(read_value(found[-1].content), Collection)
    given = _together(joined(visible, found, len(found) - 1, several=in_parts))
    after = plain(visible[found[-1].end : found[-1].end + 60].partition("\n")[0])
    if not after[1:]:
        return given
    if other := re.match(
        r"[,( ]*or (?:(?:maybe|possibly|perhaps) )?(-?\d+(?:[./]\d+)?%?)(?:[.,;)]| |$)", after
    ):
        return f"{given}, {other[1]}"
    # A scale outside the box is left, since the problem may ask for the answer in millions.
    measure = measure_at(f" {after}") if re.fullmatch(r"[\d.,]+", given) else ""
    unit = read_unit(measure)
    named = unit and unit.scale == 1 and unit.symbols[:1] not in ((), ("%",), ("/",))
    return rf"{given}\text{{{measure}}}" if named else given


def _revision(visible: str, start: int, question: str, shape: Shape) -> str | None:
    """An answer that is stated after the last box, as the final one or as a correction."""
    if len(visible) - start < len("answer: 0"):
        return None
    places = statements(visible, _FINAL, start)
    if corrected := CORRECTION.search(visible, start, start + MAX_ANSWER):
        places = places or statements(visible, _STATED, corrected.end())
    given = _stated(visible, places[-1], question, shape) if places else None
    return given if given and (shape == "text" or any(c.isdigit() for c in given)) else None


def _after_hashes(visible: str, shape: Shape) -> str | None:
    """GSM8K's `#### 18` at the end, which a heading such as `#### 3. Add them` is not."""
    marked = _HASHES.search(visible, max(0, len(visible) - MAX_ANSWER))
    if not marked or re.match(r"\d+\.(?: |$)|Step", marked[1]):
        return None
    found = mentions(marked[1])
    return marked[1] if shape == "text" else sole_value(marked[1]) if found and not found[0].start else None


def _stated(visible: str, place: Span, question: str, shape: Shape) -> str | None:
    line = _CLOSING_TAG.split(visible[place.end : place.end + MAX_ANSWER])[0]
    line = re.sub(r"^(?::|\*\*(?=[\s:])|\s)+", "", line)
    sentence, *later = sentences(line) or [""]
    if "\\begin" not in sentence:
        sentence = sentence.partition("\n")[0]
    mask = masked(sentence)
    end = min((found.start() for kind in (REASON, _ASIDE) if (found := kind.search(mask))), default=len(mask))
    clause = sentence[:end] if mentions(sentence[:end]) or shape == "text" else sentence
    if shape == "text":
        return _words(clause)
    if later and ALTERNATIVE.match(later[0]) and mentions(later[0]):  # 'The answer is 7. Or maybe 8.'
        return ", ".join(item.text for item in mentions(clause) + mentions(later[0]))
    if not mentions(clause):
        return clause if re.fullmatch(r"[$*\\( ]*(?:[b-zB-HJ-Z]|\\[A-Za-z]+)[$*\\). ]*", clause) else None
    if not ALTERNATIVE.search(clause) or len(mentions(clause)) < 2:
        clause = claim(clause, mentions)
    return sole_value(clause, question, shape == "list")


def _words(clause: str) -> str | None:
    bold = BOLD.findall(clause)
    alone = len(bold) == 1 and not ALTERNATIVE.search(clause) and claim(clause, BOLD.search)
    return (bold[0] if alone else clause.strip(" .。")) or None


def _alone(visible: str, shape: Shape) -> str | None:
    """A value that has the last line to itself, and is not the number of a list's next item."""
    before, _, last = visible.rstrip().rpartition("\n")
    if len(last) > MAX_ANSWER or (before and re.fullmatch(r"[ *#]*\d+[.)]\**", last)):
        return None
    last = last.strip()
    if (
        shape == "text"
        and (len(last.split()) <= 3 or set(masked(last)) == {FORMULA})
        and not re.search("[:：]", last)
    ):
        return _words(last)
    found = mentions(last)
    whole = len(found) == 1 and not (last[: found[0].start] + last[found[0].end :]).strip("*. ")
    closed = last.count("{") == last.count("}")
    return found[0].text if whole and closed and (not before or "=" not in last) else None


def _concluded(visible: str, question: str, shape: Shape) -> str | None:
    if shape == "text":
        sentence = last_claim(visible, lambda text: BOLD.search(text) or re.search("[:：]", text))
        labelled = ANSWER.search(sentence) and re.search("[:：](.+)", sentence)
        return _words(labelled[1]) if labelled else _words(sentence) if BOLD.search(sentence) else None
    sentence = last_claim(visible, mentions)
    if re.fullmatch(r"[ *#]*\d+[.)]\**", sentence):
        return None
    return sole_value(sentence, question, shape == "list")
