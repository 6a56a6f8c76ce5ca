"""Finds the final answer in a reply, or in a worked solution that stands for the right answer."""

import re
from functools import lru_cache
from typing import Literal

from repro.grading.maths.prose import mentions, sole_value
from repro.grading.maths.units import measure_at, read_unit
from repro.grading.maths.values import Collection, Relation, Scalar, Value, read_value
from repro.grading.reply import ANSWER_IS, MAX_ANSWER, Span, boxes, joined, plain, statements
from repro.grading.sentences import BOLD, FORMULA, afterthought, claim, last_claim, masked, sentences
from repro.grading.words import ALTERNATIVE, ANSWER, ANSWER_LABEL, CORRECTION, NEGATION, REASON

type Shape = Literal["integer", "value", "list", "text"]
"""What a problem asks for. It says where to look, and never which of two candidates to take."""

_STATED = re.compile(
    rf"{ANSWER_IS}|[Aa](?:(?<=[Ff]inal .)|(?<=FINAL .)|(?<![^#*\n].)(?<![^#*\n] .)|(?<=[#*] .))(?i:nswer)[* ]{{0,3}}\n"
    r"|<(?i:answer)>|<\|begin_of_box\|>"
)
_LABEL = re.compile(ANSWER_LABEL)
_FINAL = re.compile(
    r"(?:final answer|correct (?:answer|count|total|result))[* ]{0,3}(?::|is\b)", re.IGNORECASE
)
_HASHES = re.compile(r"(?:^|\s)#### *([^#\n]+?)\s*$")
_ITEM_NUMBER = re.compile(r"[ *#]*\d+[.)]\**")
_CLOSING_TAG = re.compile(r"</(?i:answer)>|<\|end_of_box\|>")
_ASIDE = re.compile(
    r" \((?=[A-Za-z]{2})(?!or\b)|[,;] (?!(?:or|and|maybe|possibly|perhaps)\b)(?=[a-z]{2,} (?!and |or ))"
    r"|, (?=\"\w+\":)|, i\.e\.|, and (?=\d+ ?[-+*×x] ?\d+ ?=)"
)
_ADDITION = re.compile(r"\b(?:also|as well|too(?! \w)|another)\b", re.IGNORECASE)


def extract_math(visible: str, question: str = "", shape: Shape = "value") -> str | None:
    """The reply's last answer, as it is written. The parts of a list or a hedge are joined by commas."""
    if found := boxes(visible):
        place = _revision(visible, found[-1].end, shape)
        if place and (given := _stated(visible, place, question, shape)):
            return _upheld(given, visible, place.end, question, shape)
        return _upheld(_boxed(visible, found, shape), visible, found[-1].start, question, shape)
    if marked := _after_hashes(visible, shape):
        return marked
    denied: list[str] = []
    places = statements(visible, _STATED) or statements(
        visible, _LABEL, max(0, len(visible) - 5 * MAX_ANSWER)
    )
    for place in reversed(places):
        if NEGATION.match(place.content):
            denied += [item.text for item in mentions(place.content)[:1]]
        elif (given := _stated(visible, place, question, shape)) and given not in denied:
            return _upheld(given, visible, place.end, question, shape)
    given = _alone(visible, shape) or _concluded(visible, question, shape)
    if not given or shape != "integer" or _comes_to_number(given):
        return given
    # A reply that breaks off in its working often ends with a formula.
    return None if "\n" in visible.strip() or _is_general(given) else given


def _upheld(given: str, visible: str, start: int, question: str, shape: Shape) -> str | None:
    """The answer at `start`, unless the reply goes on to withdraw it or to conclude another."""
    rest, withdrawn = afterthought(visible, start, lambda text: len(sentences(text)) == 1)
    bare = shape != "text" and "\n" not in rest.strip() and _alone(rest.strip(), shape)
    return bare or _concluded(rest, question, shape) or (None if withdrawn else given)


def _outcome(answer: str) -> Value:
    value = read_value(answer)
    return value.sides[-1] if isinstance(value, Relation) and set(value.signs) <= set("=≈") else value


def _comes_to_number(answer: str) -> bool:
    value = _outcome(answer)
    return isinstance(value, Scalar) and value.number is not None


@lru_cache(maxsize=1024)
def final_answer(gold: str) -> str:
    """The right answer itself, where a data set gives a worked solution that ends in `#### 18` or has a box."""
    if marked := _HASHES.search(gold, max(0, len(gold) - MAX_ANSWER)):
        return re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", marked[1])
    if found := boxes(gold):
        return _together(joined(gold, found, len(found) - 1))
    if places := statements(gold, _STATED):
        return _stated(gold, places[-1], "", "value") or gold
    worked = len(re.findall(r"(?<!\S)[A-Za-z]{2,}(?= )", masked(gold[-MAX_ANSWER:]))) > 2
    return (worked and "=" in gold and _concluded(gold, "", "value")) or gold


def _together(found: list[Span]) -> str:
    return ", ".join({plain(box.content): box.content.strip() for box in found}.values())


def _boxed(visible: str, found: list[Span], shape: Shape) -> str:
    """With a unit or an alternative that stands just outside the box."""
    in_parts = shape == "list" and not isinstance(read_value(found[-1].content), Collection)
    given = _together(joined(visible, found, len(found) - 1, several=in_parts))
    if given.isdecimal() and visible.endswith((" -", "$-", "=-"), 0, found[-1].start):
        given = f"-{given}"
    after = plain(visible[found[-1].end : found[-1].end + 60].partition("\n")[0])
    if not after[1:]:
        return given
    other = re.match(r"[,( ]*or (?:(?:maybe|possibly|perhaps) )?(-?\d+)(?:[.,;)](?!\d)|$)", after)
    if other and given.lstrip("-").isdecimal():
        return f"{given}, {other[1]}"
    # A scale outside the box is left, since the problem may ask for the answer in millions.
    measure = measure_at(f" {after}") if re.fullmatch(r"[\d.,]+", given) else ""
    unit = read_unit(measure)
    named = unit and unit.scale == 1 and unit.symbols[:1] not in ((), ("%",), ("/",))
    return rf"{given}\text{{{measure}}}" if named else given


def _revision(visible: str, start: int, shape: Shape) -> Span | None:
    """Where an answer is stated after the last box, as the final one or as a correction."""
    if len(visible) - start < len("answer: 0"):
        return None
    places = statements(visible, _FINAL, start)
    if corrected := CORRECTION.search(visible, start, start + MAX_ANSWER):
        places = places or statements(visible, _STATED, corrected.end())
    return places[-1] if places and (shape == "text" or _opens_with_value(places[-1].content)) else None


def _opens_with_value(text: str) -> bool:
    return any(not found.start for found in mentions(text))


def _after_hashes(visible: str, shape: Shape) -> str | None:
    """GSM8K's `#### 18` at the end, which a heading such as `#### 3. Add them` is not."""
    _, marked, rest = visible[-MAX_ANSWER:].rpartition("####")
    line, _, after = rest.strip(" ").partition("\n")
    if not marked or re.match(r"\d+\.(?: |$)", line) or re.search(r"\d", after) or NEGATION.search(after):
        return None
    if shape == "text":
        return None if after.strip() else line
    return sole_value(line) if _opens_with_value(line) else None


def _stated(visible: str, place: Span, question: str, shape: Shape) -> str | None:
    line = _CLOSING_TAG.split(visible[place.end : place.end + len(" ") + MAX_ANSWER])[0]
    line = re.sub(r"^(?::|\*\*(?=[\s:])|\s)+", "", line)
    sentence, *later = sentences(line) or [""]
    mask = masked(sentence)
    end = min((found.start() for kind in (REASON, _ASIDE) if (found := kind.search(mask))), default=len(mask))
    clause = sentence[:end] if mentions(sentence[:end]) or shape == "text" else sentence
    if shape == "text":
        return _words(clause)
    # 'The answer is 7, but 8 works too', or 'The answer is 7. Or maybe 8.'
    aside = REASON.split(sentence[len(clause) :])[0]
    added = aside if _ADDITION.search(aside) else later[0] if later and ALTERNATIVE.match(later[0]) else ""
    if mentions(added):
        return ", ".join(item.text for item in mentions(clause) + mentions(added))
    if not mentions(clause):
        symbols = re.fullmatch(rf"{FORMULA}+|[A-Za-z](?: ?- ?[A-Za-z])*", masked(clause).strip("*. "))
        return clause if symbols and shape != "integer" and plain(clause).strip(". ") else None
    if not ALTERNATIVE.search(clause) or len(mentions(clause)) < 2:
        clause = claim(clause, mentions)
    given = sole_value(clause, question, shape == "list")
    return None if given and shape == "integer" and _is_general(given) else given


def _is_general(answer: str) -> bool:
    """Whether it only gives the answer's form, as 'the answer is m + n' does."""
    value = _outcome(answer)
    variable = r"(?<![\\A-Za-z])[A-Za-z](?![A-Za-z])"
    return isinstance(value, Scalar) and not value.number and bool(re.search(variable, value.body))


def _words(clause: str) -> str | None:
    bold = BOLD.findall(clause)
    alone = len(bold) == 1 and not ALTERNATIVE.search(clause) and claim(clause, BOLD.search)
    return (bold[0] if alone else clause.strip(" .。")) or None


def _alone(visible: str, shape: Shape) -> str | None:
    """A value that has the last line to itself, and is neither the end of a column nor the number of an item."""
    before, _, last = visible.rstrip().rpartition("\n")
    if len(last) > MAX_ANSWER or (before and _ITEM_NUMBER.fullmatch(last)):
        return None
    last = last.strip()
    if shape == "text" and len(masked(last).split()) <= 3 and not re.search("[:：]", last):
        return _words(last)
    found = mentions(last)
    whole = len(found) == 1 and not (last[: found[0].start] + last[found[0].end :]).strip("*. ")
    closed = last.count("{") == last.count("}")
    above = before.rpartition("\n")[2].strip()
    working = before and (re.search("[=≈]", last) or (above != last and re.fullmatch(r"-?[\d.,/]+", above)))
    return found[0].text if whole and closed and not working else None


def _concluded(visible: str, question: str, shape: Shape) -> str | None:
    if shape == "text":
        sentence = last_claim(visible, lambda text: BOLD.search(text) or re.search("[:：]", text))
        labelled = ANSWER.search(sentence) and re.search("[:：](.+)", sentence)
        return _words(labelled[1]) if labelled else _words(sentence) if BOLD.search(sentence) else None
    sentence = last_claim(visible, mentions)
    if _ITEM_NUMBER.fullmatch(sentence) or (" " in sentence and sentence in question):
        return None
    return sole_value(sentence, question, shape == "list")
