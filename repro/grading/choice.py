"""Grades a reply to a multiple-choice question, by the options that it names by label or by wording."""

import re
from collections.abc import Sequence
from functools import lru_cache

from repro.core.records import Choice, Problem
from repro.grading.grade import Grade, Grading
from repro.grading.reply import ANSWER_IS, Span, alternatives, boxes, edge_lines, plain, statements

# A field of the requested format or a heading, which "Bob's next action:" inside an explanation is not.
_FIELD = re.compile(
    r"(?<!['’]s )(?<!['’]s [Nn]ext )(?:\b|(?<=\\n))(?:Answer|Action|ANSWER|ACTION)[*_ ]{0,3}:"
    r"|^[#*_ ]{0,9}(?i:(?:final )?(?:answer|action))[*_ ]{0,3}[:\n]",
    re.MULTILINE,
)
_STATED = re.compile(
    rf"{ANSWER_IS}|\b(?:correct|right|best) (?:option|choice)[* ]{{0,3}}(?::|(?:is|would be|must be)\b)"
    r"|(?<!\) and )(?<!\) or )\banswer[* \"]{0,3}[(:]",  # but not the second half of a hedge
    re.IGNORECASE,
)
_REVISED = re.compile(
    r"\b(?:the|my|final|correct|right|best) (?:answer|option|choice)[* ]{0,3}(?::|is\b)", re.I
)
_HINTED = re.compile(
    r"\b(?:(?:action|move|option|choice)[* ]{0,3}(?:is\b|:)|I (?:choose|select|pick)\b)", re.I
)
_PRAISED = re.compile(
    r"\b(\w)[)* ]{1,4}is (?:correct\b|the (?:correct|right|best) (?:answer|option|choice|action))"
)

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


def grade_choice(problem: Problem, visible: str, grading: Grading) -> Grade:
    named = extract_choice(visible, problem.choices)
    if not named:
        return Grade("no_answer", reason="The reply names no option as its answer.")
    right, decoys = problem.answers, problem.decoys
    if grading == "authors":  # upstream's letters, which can't tell two options with one label apart
        right, decoys = problem.upstream_answers or right, ()
    extracted = " or ".join(dict.fromkeys(choice.label for choice in named))
    if all(choice.label in right and choice not in decoys for choice in named):
        return Grade("accepted", extracted)
    other = " the other option labelled" if any(choice in decoys for choice in named) else ""
    return Grade("wrong_answer", extracted, f"Expected{other} {' or '.join(right)}.")


def extract_choice(visible: str, choices: Sequence[Choice]) -> list[Choice]:
    """The options named by the reply's last answer: one, several where it hedges, or none."""
    boxed, fields = boxes(visible), statements(visible, _FIELD)
    found = [(box.start, alternatives(visible, boxed, at)) for at, box in enumerate(boxed)]
    found += [(place.start, [place]) for place in fields[-1:]]
    # Whatever the last `Answer:` holds, it withdraws what was said in passing before it.
    since = fields[-1].start if fields else 0
    for start, places in sorted(found, reverse=True):
        if named := [choice for place in places for choice in named_options(plain(place.content), choices)]:
            return _last_named(statements(visible, _REVISED, max(start, since)), choices) or named
    return _last_named(statements(visible, _STATED, since), choices) or _unannounced(visible[since:], choices)


def _last_named(places: list[Span], choices: Sequence[Choice]) -> list[Choice]:
    return next(filter(None, (named_options(place.content, choices) for place in reversed(places))), [])


def _unannounced(text: str, choices: Sequence[Choice]) -> list[Choice]:
    """An answer given without the requested form: 'The best action is to wait', or just 'B. wait'."""
    if named := _last_named(statements(text, _HINTED), choices):
        return named
    if praised := [label for label in _PRAISED.findall(text) if any(label == c.label for c in choices)]:
        return named_options(praised[-1], choices)
    first, last = edge_lines(text)
    # A reply that recites the options one a line has chosen none of them.
    listed = set(re.findall(r"^[ *(-]{0,6}(\w)[.):]", text, re.MULTILINE)) & {c.label for c in choices}
    for line in (last, first):
        if len(listed) < 2 and is_only_option(line, choices):
            return named_options(line, choices)
    return []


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
