"""Options that a file gives no column to: those that end its questions, and yes or no."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from string import ascii_uppercase
from typing import Any

from repro.core.tables import cells
from repro.core.tables.reading import Row
from repro.problems.rows import prose

LETTER = re.compile(r"\(?[A-Z]\)?")
_OPTION = re.compile(r"\s*\(?([A-Z])(?:\)|[.:] )(.+)")
_PAIRS = ("Yes", "No"), ("True", "False")


def implied_options(questions: Sequence[str], answers: Sequence[str]) -> Callable[[Row], Row] | None:
    """If a file's first rows imply options, what gives a row of fields its `choices` and a label to answer."""
    for pair in _PAIRS:
        if all(answer.capitalize() in pair for answer in answers):
            return partial(_with_pair, pair)
    if all(_parted(question)[1] for question in questions) and any(map(LETTER.fullmatch, answers)):
        return _with_listed
    return None


def _with_pair(pair: tuple[str, str], row: Row) -> Row:
    def label(cell: Any) -> str:
        if (word := str(cell).strip().capitalize()) not in pair:
            raise cells.bad(cell, f"use {' or '.join(pair)} as the first rows do, or --answer-format plain")
        return "AB"[pair.index(word)]

    row.cells.update(choices=list(pair), answer=row.need("answer", label))
    return row


def _with_listed(row: Row) -> Row:
    stem, texts = _parted(row.need("question", prose))
    if not texts:
        raise row.refusal(
            "its question doesn't end in options, as the first rows do. Add them, one on a line"
        )
    row.cells.update(question=stem, choices=texts)
    return row


def _parted(question: str) -> tuple[str, list[str]]:
    """What precedes the closing lines '(A) iron', '(B) wood' and so on, and the texts of those."""
    lines = question.rstrip().split("\n")
    count = ascii_uppercase.index(last[1]) + 1 if (last := _OPTION.match(lines[-1])) else 0
    found = [option for line in lines[-count:] if (option := _OPTION.match(line))]
    if not 2 <= count < len(lines) or "".join(option[1] for option in found) != ascii_uppercase[:count]:
        return question, []
    return "\n".join(lines[:-count]), [option[2] for option in found]
