"""Finds the option that a text names by its wording, or by its value where the option is a number or a formula."""

import re
from collections.abc import Sequence
from functools import lru_cache

from repro.core.records import Choice
from repro.grading.maths.compare import Comparison
from repro.grading.maths.prose import mentions, sole_value
from repro.grading.reply import plain
from repro.grading.sentences import claim

CLOSE = " .:)]}>\"'”’*_-–—"
SENTENCE_END = re.compile(r"(?:[.;]|(?<!\d)!)(?: |$)|,? (?:because|since)\b")
_NEGATIONS = frozenset(
    {"not", "no", "never", "neither", "nor", "none", "cannot", "except", "avoid", "without"}
)
_FILLERS = frozenset({"a", "an", "the"})

type Words = tuple[str, ...]


def exactly(text: str, choices: Sequence[Choice]) -> list[Choice]:
    """The one option with this wording. Letter case and articles decide only where they must, as in Tt and tt."""
    words = _words(text)
    found = [choice for choice in choices if words and _words(choice.text) == words]
    # Signs and brackets are no words, but they are part of a value.
    if found and all(_is_value(choice.text) for choice in found):
        found = _by_value(re.sub(r"^[\s:*_\"“<]+(?=.*[>\"”*_]$)|[\s.:*_\"”>]+$", "", text), found)
    if len(found) > 1:
        found = [choice for choice in found if plain(choice.text).strip(CLOSE) == text.strip(CLOSE)]
    return found[:1]


def by_wording(text: str, choices: Sequence[Choice]) -> list[Choice]:
    sentence = SENTENCE_END.split(text, maxsplit=1)[0]
    if exact := exactly(text, choices) or exactly(sentence, choices):
        return exact
    values = [choice for choice in choices if _is_value(choice.text)]
    worded = [
        choice for choice in choices if choice not in values or re.search(r" [a-z]{4,}\W*$", choice.text)
    ]
    if re.search(r"[\\^/+\d]", sentence):  # the x of a formula is not the option x
        worded = [choice for choice in worded if len(plain(choice.text)) > 1]
    words = _words(sentence)
    if named := _quoted(words, worded) or ([] if _is_value(sentence) else _shortened(words, worded)):
        return named
    if re.match(r"[^.]*\d!", text):  # a factorial
        return []
    value = values and (sentence if _is_value(sentence) else sole_value(claim(sentence, mentions)))
    found = _by_value(value, values) if value else []
    return found if len(found) == 1 else []


@lru_cache(maxsize=8192)
def _is_value(text: str) -> bool:
    """Whether it is a number or a formula, with at most a unit or a noun after it."""
    text = plain(text).strip(" .:")
    found = mentions(text)
    if not found or found[0].start or re.fullmatch(r"[A-Za-z]\w*", text) or "->" in text:  # names, reactions
        return False
    return bool(re.fullmatch(r"(?: ?[^\W\d_]+)?", text[found[0].end :]))


def _by_value(value: str, choices: Sequence[Choice]) -> list[Choice]:
    alike = [choice for choice in choices if "%" in choice.text or "%" not in value]
    return [choice for choice in alike if Comparison().same_answer(value, choice.text)]


def _quoted(words: Words, choices: Sequence[Choice]) -> list[Choice]:
    """Options whose whole wording is among the words, as in 'I should wait'."""
    found, rest = [], f" {' '.join(words)} "
    wordings = [_words(choice.text) for choice in choices]
    unlike = [choice for choice in choices if wordings.count(_words(choice.text)) == 1]
    for choice in sorted(unlike, key=lambda choice: -len(_words(choice.text))):
        wording = f" {' '.join(_words(choice.text))} "
        # 'No' is an answer only where it comes first.
        if wording.strip() and (rest.startswith(wording) if wording == " no " else wording in rest):
            found.append(choice)
            rest = rest.replace(wording, " | ", 1)
    before, _, after = rest.partition("|")
    if not before.strip() and "or" not in after.split() and found:  # what follows the option is a comment
        return [choice for choice in found if words[: len(_words(choice.text))] == _words(choice.text)][:1]
    return [] if _NEGATIONS.intersection(before.split()) else found


def _shortened(words: Words, choices: Sequence[Choice]) -> list[Choice]:
    """The only option that the words abridge, as 'Play Card 4' does 'I should Play Card 4'."""
    found = [choice for choice in choices if words and _abridges(words, _words(choice.text))]
    if len(found) != 1:
        return []
    wording = _words(found[0].text)
    if words in (("yes",), ("no",)):
        return found if wording[:1] == words else []
    same_sense = _NEGATIONS.intersection(wording) == _NEGATIONS.intersection(words)
    return found if same_sense and 2 * len(words) >= len(wording) else []


def _abridges(words: Words, wording: Words) -> bool:
    remaining = iter(wording)
    return all(word in remaining for word in words)


@lru_cache(maxsize=8192)
def _words(text: str) -> Words:
    text = plain(text).casefold().replace("’", "'").replace("can't", "cannot").replace("n't", " not")
    words = re.findall(r"(?:(?<!\w)-)?\d+(?:\.\d+)?|[^\W_]+|[+=^/√]|(?<=\d)%", text.replace("'s", ""))
    return tuple(word for word in words if word not in _FILLERS) or tuple(words)
