"""Which options one line of text names, by label or by their wording."""

import re
from collections.abc import Sequence
from functools import lru_cache

from repro.grading.reply import plain
from repro.problems.problem import Choice

_LEAD = re.compile(
    r"(?:(?:option|choice|answer|action|letter|either|both)s?\b:? ?|[\s(\[{<\"'“‘*_#:>•]|- "
    r"|(?:it is|I(?: will| would| should|['’]ll)? (?:choose|pick|select|take)) (?=\W*(?:option |action )?\w\b))*",
    re.IGNORECASE,
)
_CLOSE = " .:)]}>\"'”’*_-–—"
_JOINER = re.compile(
    r"(?:,? (?:and/or|or|and)\b|[,/&]) ?(?:(?:maybe|possibly|perhaps|also) )?", re.IGNORECASE
)
_SENTENCE_END = re.compile(r"[.!;](?: |$)|,? (?:because|since)\b")
_AFTER_LABEL = re.compile(r" (?:is|or|and|because|since|as|which)\b")
_NEGATIONS = frozenset(
    {"not", "no", "never", "neither", "nor", "none", "cannot", "except", "avoid", "without"}
)
_FILLERS = frozenset({"a", "an", "the"})

type Words = tuple[str, ...]


def named_options(line: str, choices: Sequence[Choice]) -> list[Choice]:
    """More than one where the line hedges, or gives one option's label with another's text.

    Where two options share a label and nothing tells them apart, the result has that label and no text.
    """
    line = line.strip()
    rest = line[_lead(line) :]
    label = _label(rest, choices)
    if label and not rest[len(label) :].strip(_CLOSE):
        return [_labelled(label, choices)]
    if exact := _exactly(line, choices) or _exactly(rest, choices):
        return exact
    if label:
        return _after_label(label, rest[len(label) :], choices)
    # The model may have counted past a label that the question skips or repeats.
    return _by_wording(re.sub(r"^[A-Z][.)] ", "", rest), choices)


def is_only_option(line: str, choices: Sequence[Choice]) -> bool:
    """Whether the line is a label, an option's text, or both, and nothing else."""
    rest = line[_lead(line) :]
    label = _label(rest, choices)
    after = rest[len(label) :].strip(_CLOSE) if label else rest
    return bool((label and not after) or _exactly(after, choices))


def _lead(line: str) -> int:
    found = _LEAD.match(line)
    return found.end() if found else 0


def _label(text: str, choices: Sequence[Choice]) -> str | None:
    """The label that opens the text, unless it is the article 'A', the word 'I' or the start of a number."""
    for label in sorted({choice.label for choice in choices}, key=lambda label: (-len(label), label)):
        written, after = text[: len(label)], text[len(label) :]
        if written.casefold() != label.casefold() or re.match(r"\w|['’.-]\w|,\d{3}| ?[=^]", after):
            continue
        ambiguous = written != label or label in ("A", "I") or label.isdigit()
        if not ambiguous or not re.match(r" \w", after) or _AFTER_LABEL.match(after):
            return label
        if any(choice.label == label for choice in _exactly(after, choices)):
            return label
    return None


def _labelled(label: str, choices: Sequence[Choice]) -> Choice:
    found = [choice for choice in choices if choice.label == label]
    return found[0] if len(found) == 1 else Choice(label, "")


def _after_label(label: str, after: str, choices: Sequence[Choice]) -> list[Choice]:
    if re.match(r"\)? is (?:not|incorrect|wrong)\b", after):
        return []
    text = after.lstrip(_CLOSE.replace("-", "(")).removeprefix("- ")
    own = [choice for choice in choices if choice.label == label]
    if exact := _exactly(text, own):
        return exact
    if other := _exactly(text, choices):
        return [_labelled(label, choices), *other]
    named = _by_wording(text, own) or [_labelled(label, choices)]
    clause = _SENTENCE_END.split(text, maxsplit=1)[0]
    for joiner in _JOINER.finditer(f" {text}"):
        before, following = text[: max(0, joiner.start() - 1)], text[joiner.end() - 1 :]
        following = following[_lead(following) :]
        adjoins = not before.strip(_CLOSE) or _exactly(before, own)
        if (second := _label(following, choices)) and not re.match(
            r"\)? (?:is|are)\b", following[len(second) :]
        ):
            if adjoins:
                return named + _after_label(second, following[len(second) :], choices)
            if "or" in joiner[0] and len(before) <= len(clause) and f"or {second}" not in own[0].text:
                return [*named, _labelled(second, choices)]
    return named


def _exactly(text: str, choices: Sequence[Choice]) -> list[Choice]:
    """The one option with this wording. Letter case and articles decide only where they must, as in Tt and tt."""
    words = _words(text)
    found = [choice for choice in choices if words and _words(choice.text) == words]
    if len(found) > 1:
        found = [choice for choice in found if plain(choice.text).strip(_CLOSE) == text.strip(_CLOSE)]
    return found[:1]


def _by_wording(text: str, choices: Sequence[Choice]) -> list[Choice]:
    sentence = _SENTENCE_END.split(text, maxsplit=1)[0]
    if exact := _exactly(text, choices) or _exactly(sentence, choices):
        return exact
    words = _words(sentence)
    return _quoted(words, choices) or _shortened(words, choices)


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
    words = re.findall(r"(?:(?<!\w)-)?\d+(?:\.\d+)?|[^\W_]+|[+=^/]", text.replace("'s", ""))
    return tuple(word for word in words if word not in _FILLERS) or tuple(words)
