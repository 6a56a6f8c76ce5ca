"""Which option a file's answers mean, and shuffling options that give the answer away."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from repro.core.errors import ReproError
from repro.core.records import Choice, Problem
from repro.core.tables import cells
from repro.core.tables.reading import Row
from repro.problems.rows import SEED, labels_in, with_options

type Reading = Callable[[Sequence[Choice], Any], tuple[str, ...]]

FEWEST_TO_TELL = 3
"""With fewer questions, right answers that all come first are no sign of anything."""

_LABEL = r"(?:\([a-j]\)|\(?\b[A-Ja-j]\b\)?)"
_NAMES_OTHERS = re.compile(
    rf"^(?i:(?:both|n?either|only|all|none|of|options?|choices?|answers?) )*{_LABEL}"
    rf"(?:(?:,|,? (?:and|n?or|but not|&)) {_LABEL})+(?i: only| (?:are|is) .*| above)?\.?$"
    rf"|\b(?i:options?|choices?) \(?[A-J]\b|^(?i:(?:both|n?either) (?:of )?the above)"
)
_COVERS_THOSE_ABOVE = re.compile(
    r"\b(?:all|none|any)(?: \w+){0,2}? (?:the )?(?:above|preceding)\b", re.IGNORECASE
)


def _by_index(start: int, choices: Sequence[Choice], cell: Any) -> tuple[str, ...]:
    try:
        return (choices[cells.whole(start, start + len(choices) - 1)(cell) - start].label,)
    except cells.CellError as error:
        remedy = f"use an index from {start} to {start + len(choices) - 1}, or choose another --answer-format"
        raise cells.bad(cell, remedy) from error


def _by_text(choices: Sequence[Choice], cell: Any) -> tuple[str, ...]:
    text = " ".join(cells.text(cell).split())
    if not (labels := tuple(choice.label for choice in choices if choice.text == text)):
        raise cells.bad(cell, "use the text of an option, or choose another --answer-format")
    return labels


READINGS: dict[str, Reading] = {
    "label": labels_in,
    "index0": partial(_by_index, 0),
    "index1": partial(_by_index, 1),
    "text": _by_text,
}


def right_options(row: Row, choices: Sequence[Choice], answer_format: str) -> tuple[str, ...]:
    if answer_format == "first":
        return (choices[0].label,)
    return row.need("answer", partial(READINGS[answer_format], choices))


def evident_format(questions: Sequence[tuple[Row, Problem]]) -> str:
    """The reading that fits the most rows. It is refused if another fits them all too, and means other options."""
    meant: dict[str, list[tuple[str, ...]]] = {}
    for name, reading in READINGS.items():
        meant[name] = [
            _attempt(reading, problem.choices, row.cells.get("answer")) for row, problem in questions
        ]
        if name == "label" and all(meant[name]):
            return name
    fitting = [name for name in READINGS if all(meant[name])]
    if any(meant[name] != meant[fitting[0]] for name in fitting):
        causes = {"index0": "count from 0", "index1": "count from 1", "text": "be the options' texts"}
        raise ReproError(
            f"The answers in {questions[0][0].path} may {' or '.join(causes[name] for name in fitting)}, and no row "
            f"tells which. Choose {' or '.join(f'--answer-format {name}' for name in fitting)}."
        )
    return max(READINGS, key=lambda name: sum(map(bool, meant[name])))


def _attempt(reading: Reading, choices: Sequence[Choice], cell: Any) -> tuple[str, ...]:
    try:
        return reading(choices, cell)
    except cells.CellError:
        return ()


def is_single(cell: Any) -> bool:
    return isinstance(found := cells.nested(cell), list) and len(found) == 1


def without_repeated_labels(choices: tuple[Choice, ...]) -> tuple[Choice, ...]:
    """Some sets write 'A) iron' and 'B) wood' as the options' texts."""
    if not choices[0].text.lstrip("(").startswith(choices[0].label):
        return choices
    found = [re.fullmatch(rf"\(?{re.escape(label)}(?:\)|[.:] ) ?(.+)", text) for label, text in choices]
    bare = tuple(
        Choice(choice.label, match[1]) for choice, match in zip(choices, found, strict=True) if match
    )
    return bare if len(bare) == len(choices) else choices


def always_first(problems: Sequence[Problem]) -> bool:
    questions = [problem for problem in problems if problem.choices]
    return len(questions) >= FEWEST_TO_TELL and all(p.answers == (p.choices[0].label,) for p in questions)


def names_its_options(problem: Problem) -> bool:
    """An option such as 'Both A and B' would mean something else in another order."""
    return any(_NAMES_OTHERS.search(choice.text) for choice in problem.choices)


def with_shuffled_options(problem: Problem) -> Problem:
    """The order depends on the question alone, so it is the same for every model, run and machine."""
    if not problem.choices or names_its_options(problem):
        return problem
    seeded = f"{SEED}:{problem.question}".encode(errors="replace")
    order = sorted(
        problem.choices, key=lambda choice: hashlib.sha256(seeded + choice.label.encode()).digest()
    )
    order.sort(key=lambda choice: bool(_COVERS_THOSE_ABOVE.search(choice.text)))
    moves = [(place.label, moved) for place, moved in zip(problem.choices, order, strict=True)]
    choices = tuple(Choice(label, moved.text) for label, moved in moves)
    return replace(
        problem,
        question=with_options(problem.question.removesuffix(with_options("", problem.choices)), choices),
        choices=choices,
        answers=tuple(label for label, moved in moves if moved.label in problem.answers),
    )
