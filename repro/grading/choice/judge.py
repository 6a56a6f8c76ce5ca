"""Grades a reply to a multiple-choice question, by the options that it names by label or by wording."""

import re
from collections.abc import Sequence

from repro.core.records import Choice, Problem
from repro.grading.choice.labels import is_only_option, named_options, pointed_at
from repro.grading.grade import Grade, Grading
from repro.grading.reply import ANSWER_IS, Span, boxes, edge_lines, joined, plain, statements
from repro.grading.sentences import last_claim
from repro.grading.words import ANSWER_LABEL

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
    extracted = " or ".join(dict.fromkeys(choice.label for choice in named))
    if all(choice.label in right and choice not in decoys for choice in named):
        return Grade("accepted", extracted)
    other = " the other option labelled" if any(choice in decoys for choice in named) else ""
    return Grade("wrong_answer", extracted, f"Expected{other} {' or '.join(right)}.")


def extract_choice(visible: str, choices: Sequence[Choice]) -> list[Choice]:
    """The options named by the reply's last answer: one, several where it hedges, or none."""
    boxed, fields = boxes(visible), statements(visible, _FIELD)
    found = [(box.start, joined(visible, boxed, at)) for at, box in enumerate(boxed)]
    found += [(place.start, [place]) for place in fields[-1:]]
    # Whatever the last `Answer:` holds, it withdraws what was said in passing before it.
    since = fields[-1].start if fields else 0
    for start, places in sorted(found, reverse=True):
        if named := [choice for place in places for choice in named_options(plain(place.content), choices)]:
            return _last_named(statements(visible, _REVISED, max(start, since)), choices) or named
    return _last_named(statements(visible, _STATED, since), choices) or _unannounced(visible[since:], choices)


def _last_named(places: list[Span], choices: Sequence[Choice]) -> list[Choice]:
    return next(
        filter(
            None, (named_options(place.content.partition("</")[0], choices) for place in reversed(places))
        ),
        [],
    )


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
    return [] if len(listed) > 1 and re.match(r"[ *(-]{0,6}\w[.):]", last) else _concluded(text, choices)


def _concluded(text: str, choices: Sequence[Choice]) -> list[Choice]:
    """The labels that the last sentence points at, in any language."""
    return pointed_at(last_claim(text, lambda part: pointed_at(part, choices)), choices)
