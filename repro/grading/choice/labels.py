"""Finds the options that one line names, by label first and else by wording."""

import re
from collections.abc import Sequence

from repro.core.records import Choice
from repro.grading.choice.wording import CLOSE, SENTENCE_END, by_wording, exactly
from repro.grading.reply import plain
from repro.grading.sentences import claim
from repro.grading.words import ANSWER, UNSPACED

_LEAD = re.compile(
    r"(?:(?:option|choice|answer|action|letter|either|both)s?\b:? ?|[\s(\[{<\"'“‘*_#:>•]|- "
    r"|(?:it is|I(?: will| would| should|['’]ll)? (?:choose|pick|select|take)) (?=\W*(?:option |action )?\w\b))*",
    re.IGNORECASE,
)
_JOINER = re.compile(
    r"(?:,? (?:and/or|or|and)\b|[,/&]) ?(?:(?:maybe|possibly|perhaps|also) )?", re.IGNORECASE
)
# No verb follows the word 'I' here, and no noun the article 'A'.
_AFTER_LABEL = re.compile(
    r" (?:is|or|and|but|so|because|since|as|which|given (?:that|the|its|how)|(?:due|owing|according|thanks) to"
    r"|based on|considering|for|by|with|from|in|on|here|seeing|after all|(?:al)?though|while|whereas)\b"
)
_GOES_ON = re.compile(r" ?(?:[\\%°π√!×·]|[-+*] ?[\d\\])")
"""What makes a digit the start of a formula, and no label."""
_ASIDE = re.compile(
    r", (?!(?:because|since|as (?!an? |far )|which|given|not|or|and)\b)([a-z][^,.]{0,30}), [a-z]"
)
"""What may stand between the word 'I' and its verb, as in 'I, for one, cannot tell'."""
_FIRST_PERSON = re.compile(
    r"(?:\.\.\.|[,…]| [-–—]|(?= ))(?! (?:because|since|as (?!an? |far )|which|given|and|but|is|so)\b)"
    r" (?:[a-z][^.]{0,30}?)?\b(?<!\bI )(?:am|cannot|can['’]t|don['’]t|do not|have no)\b"
)
_LETTER = re.compile(rf"(?<![^\W{UNSPACED}])(?<![°'’\\.-])[A-Z](?![^\W{UNSPACED}]|['’.-]\w| ?[=^+])")
_CALLED_RIGHT = re.compile(
    rf"\)? (?:is (?:right|correct)|(?:\w+ ){{1,3}}(?:{ANSWER.pattern})(?: \w+)?)\W*", re.I
)
# A word as short as 'is', 'es' or 'ist' makes the label the sentence's point. 'Vitamin' or 'in' does not.
_POINTER = re.compile(
    rf"(?:[:：—–=({UNSPACED}]|\b(?!(?:in|of|at|by|to|on|for|as|but|the|an?|de|du|di|del|en|von|gas|ion|car|box|row)\b)"
    r"[^\W\d_]{1,3}|\b(?:op[ct]\w+|choice|answer|letter|alternativ\w*|вариант\w*|choose|pick|select|go(?:ing)? with"
    r"|think|believe|probably|likely)"
    r")[ \"“„«「(\[]*$",
    re.IGNORECASE,
)


def named_options(line: str, choices: Sequence[Choice]) -> list[Choice]:
    """More than one where the line hedges, or gives one option's label with another's text.

    Where two options share a label and nothing tells them apart, the result has that label and no text.
    """
    line = line.strip()
    rest = line[_lead(line) :]
    label = _label(rest, choices)
    if label and not rest[len(label) :].strip(CLOSE):
        return [_labelled(label, choices)]
    if exact := exactly(line, choices) or exactly(rest, choices):
        return exact
    if label:
        return _after_label(label, rest[len(label) :], choices)
    # The model may have counted past a label that the question skips or repeats.
    if worded := by_wording(re.sub(r"^[A-Z][.)] ", "", rest), choices):
        return worded
    sentence = re.split(r"(?<=[.!?]) ", line, maxsplit=1)[0]
    return pointed_at(claim(sentence, lambda part: pointed_at(part, choices)), choices)


def pointed_at(sentence: str, choices: Sequence[Choice]) -> list[Choice]:
    """Every label in a sentence that ends on one, as 'I think it is J' and 'Die Antwort ist B' do."""
    text, labels = plain(sentence), {choice.label for choice in choices}
    found = [
        letter
        for letter in _LETTER.finditer(text)
        if letter[0] in labels and not (letter[0] in "AI" and _is_word(text, letter))
    ]
    if not found:
        return []
    before, last, after = text[: found[-1].start()], found[-1][0], text[found[-1].end() :]
    announced = any(word[0].lower() != "answer" for word in ANSWER.finditer(before))
    ends = re.fullmatch(rf"[\W_]*(?:[{UNSPACED}]{{1,4}}\W*)?", after) or exactly(after, choices)
    pointed = (announced or _POINTER.search(before)) and (ends or (announced and re.match(r"[),，:]", after)))
    if not pointed and not _CALLED_RIGHT.fullmatch(after):
        return []
    named = _after_label(last, after, choices)
    return [*(_labelled(letter[0], choices) for letter in found[:-1]), *named] if named else []


def _is_word(text: str, letter: re.Match[str]) -> bool:
    """The article 'A' opens a sentence, and the word 'I' has a verb after it."""
    opens = letter[0] == "I" or not text[: letter.start()].strip()
    return bool(opens and re.match(r",? (?!(?:or|and|o|ou|oder)\b)[a-z]", text[letter.end() :]))


def is_only_option(line: str, choices: Sequence[Choice]) -> bool:
    """Whether the line is a label, an option's text, or both, and nothing else."""
    rest = line[_lead(line) :]
    label = _label(rest, choices)
    after = rest[len(label) :].strip(CLOSE) if label else rest
    return bool((label and not after) or exactly(after, choices))


def _lead(line: str) -> int:
    found = _LEAD.match(line)
    return found.end() if found else 0


def _label(text: str, choices: Sequence[Choice]) -> str | None:
    """The label that opens the text, unless it is the article 'A', the word 'I' or the start of a number."""
    for label in sorted({choice.label for choice in choices}, key=lambda label: (-len(label), label)):
        written, after = text[: len(label)], text[len(label) :]
        if written.casefold() != label.casefold() or re.match(r"\w|['’.-]\w|,\d{3}| ?[=^]", after):
            continue
        if label.isdigit() and _GOES_ON.match(after) and not exactly(after.removeprefix(" - "), choices):
            continue
        if label == "I" and _is_pronoun(after, choices):
            continue
        ambiguous = written != label or label in ("A", "I") or label.isdigit()
        if not ambiguous or not re.match(r" \w", after) or _AFTER_LABEL.match(after):
            return label
        if any(choice.label == label for choice in exactly(after, choices)):
            return label
    return None


def _is_pronoun(after: str, choices: Sequence[Choice]) -> bool:
    aside = _ASIDE.match(after)
    return not exactly(aside[1], choices) if aside else bool(_FIRST_PERSON.match(after))


def _labelled(label: str, choices: Sequence[Choice]) -> Choice:
    found = [choice for choice in choices if choice.label == label]
    return found[0] if len(found) == 1 else Choice(label, "")


def _after_label(label: str, after: str, choices: Sequence[Choice]) -> list[Choice]:
    if re.match(r"\)? is (?:not|incorrect|wrong)\b", after):
        return []
    text = after.lstrip(CLOSE.replace("-", "(")).removeprefix("- ")
    own = [choice for choice in choices if choice.label == label]
    if exact := exactly(text, own):
        return exact
    if other := exactly(text, choices):
        return [_labelled(label, choices), *other]
    named = by_wording(text, own) or [_labelled(label, choices)]
    clause = SENTENCE_END.split(text, maxsplit=1)[0]
    for joiner in _JOINER.finditer(f" {text}"):
        before, following = text[: max(0, joiner.start() - 1)], text[joiner.end() - 1 :]
        following = following[_lead(following) :]
        adjoins = not before.strip(CLOSE) or exactly(before, own)
        if (second := _label(following, choices)) and not re.match(
            r"\)? (?:is|are)\b", following[len(second) :]
        ):
            if adjoins:
                return named + _after_label(second, following[len(second) :], choices)
            if "or" in joiner[0] and len(before) <= len(clause) and f"or {second}" not in own[0].text:
                return [*named, _labelled(second, choices)]
    return named
