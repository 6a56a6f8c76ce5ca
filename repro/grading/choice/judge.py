"""Grades a reply to a multiple-choice question, by the options that it names by label or by wording."""

import re
from collections.abc import Sequence

from repro.core.records import Choice, Problem
from repro.grading.choice.labels import is_only_option, named_options, pointed_at
from repro.grading.grade import Grade, Grading
from repro.grading.reply import ANSWER_IS, boxes, edge_lines, joined, plain, statements
from repro.grading.sentences import afterthought, last_claim
from repro.grading.words import ANSWER_LABEL, SECOND_THOUGHT

# A field of the requested format or a heading, which "Bob's next action:" inside an explanation is not.
_FIELD = re.compile(
    r"(?<!['’]s )(?<!['’]s [Nn]ext )(?:\b|(?<=\\n))(?:Answer|Action|ANSWER|ACTION)[*_ ]{0,3}:"
    r"|^[#*_ ]{0,9}(?i:(?:final )?(?:answer|action))[*_ ]{0,3}[:\n]",
    re.MULTILINE,
)
_STATED = re.compile(
    rf"{ANSWER_IS}|\b(?:correct|right|best) (?:option|choice)[* ]{{0,3}}(?::|(?:is|would be|must be)\b)"
    r"|(?<!\) and )(?<!\) or )\banswer[* \"]{0,3}[(:]"  # but not the second half of a hedge
    rf"|<answer>|{ANSWER_LABEL}",
    re.IGNORECASE,
)
_REVISED = re.compile(
    r"\b(?:the|my|final|correct|right|best) (?:answer|option|choice)[* ]{0,3}(?::|is\b)", re.I
)
_HINTED = re.compile(
    r"\b(?:(?:action|move|option|choice)[* ]{0,3}(?:is\b|:)|I (?:choose|select|pick)\b)", re.I
)
_LISTED = re.compile(r"^[ *(-]{0,6}(\w)[.):]", re.MULTILINE)
_PRAISED = re.compile(
    r"\b(\w)[)* ]{1,4}is (?:correct\b|the (?:correct|right|best) (?:answer|option|choice|action))"
)


def grade_choice(problem: Problem, visible: str, grading: Grading) -> Grade:
    named = extract_choice(visible, problem.choices)
    if not named:
        return Grade("no_answer", reason="The reply names no option as its answer.")
    right, decoys = problem.answers, problem.decoys
    if grading == "authors":  # upstream's letters, which can't tell two options with one label apart
        right, decoys = problem.upstream_answers or right, ()
    extracted = labels_of(named)
    if all(choice.label in right and choice not in decoys for choice in named):
        return Grade("accepted", extracted)
    other = " the other option labelled" if any(choice in decoys for choice in named) else ""
    return Grade("wrong_answer", extracted, f"Expected{other} {' or '.join(right)}.")


def labels_of(named: Sequence[Choice]) -> str:
    return " or ".join(dict.fromkeys(choice.label for choice in named))


def extract_choice(visible: str, choices: Sequence[Choice]) -> list[Choice]:
    """The options named by the reply's last answer: one, several where it hedges, or none."""
    boxed, fields = boxes(visible), statements(visible, _FIELD)
    found = [(box.start, box.start, joined(visible, boxed, at)) for at, box in enumerate(boxed)]
    found += [(place.start, place.end, [place]) for place in fields[-1:]]
    # Whatever the last `Answer:` holds, it withdraws what was said in passing before it.
    since = fields[-1].start if fields else 0
    for start, answer_at, places in sorted(found, reverse=True):
        if named := [choice for place in places for choice in named_options(plain(place.content), choices)]:
            revised = _last_named(visible, _REVISED, choices, max(start, since))
            return _upheld(named, visible, answer_at, choices) if revised is None else revised
    stated = _last_named(visible, _STATED, choices, since)
    return _unannounced(visible[since:], choices) if stated is None else stated


def _last_named(
    text: str, lead: re.Pattern[str], choices: Sequence[Choice], start: int = 0
) -> list[Choice] | None:
    """None where no statement names an option, and empty where the last that does is withdrawn."""
    for place in reversed(statements(text, lead, start)):
        if named := named_options(place.content.partition("</")[0], choices):
            return _upheld(named, text, place.end, choices)
    return None


def _upheld(named: list[Choice], text: str, start: int, choices: Sequence[Choice]) -> list[Choice]:
    """The options at `start`, unless the reply goes on to withdraw them or to conclude with another."""
    single = len(set(named)) == 1
    rest, withdrawn = afterthought(text, start, lambda part: single and is_only_option(plain(part), choices))
    if not withdrawn and (not rest or any(SECOND_THOUGHT.match(choice.text) for choice in named)):
        return named  # its 'Wait,' may be the option itself
    return _unannounced(rest, choices) or ([] if withdrawn else named)


def _unannounced(text: str, choices: Sequence[Choice]) -> list[Choice]:
    """An answer given without the requested form: 'The best action is to wait', or just 'B. wait'."""
    if (named := _last_named(text, _HINTED, choices)) is not None:
        return named
    if praised := [found for found in _PRAISED.finditer(text) if any(found[1] == c.label for c in choices)]:
        return _upheld(named_options(praised[-1][1], choices), text, praised[-1].start(), choices)
    # A reply that breaks off at 'Wait' has not chosen to wait.
    first, last = edge_lines(re.sub(r"(?<=[.?]\n)\n?Wait,?\s*$", "...", text))
    # A reply that recites the options one a line has chosen none of them.
    listed = set(_LISTED.findall(text)) & {c.label for c in choices}
    for line in (last, first):
        if len(listed) < 2 and is_only_option(line, choices):
            named = named_options(line, choices)
            return named if line == last else _upheld(named, text.lstrip(), 0, choices)
    return [] if len(listed) > 1 and _LISTED.match(last) else _concluded(text, choices)


def _concluded(text: str, choices: Sequence[Choice]) -> list[Choice]:
    """The labels that the last sentence points at, in any language."""
    return pointed_at(last_claim(text, lambda part: pointed_at(part, choices)), choices)
