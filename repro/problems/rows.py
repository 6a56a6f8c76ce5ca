"""What the loaders share in turning rows into problems."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from repro.files import cells
from repro.files.shape import GIB, Shape
from repro.files.table import Row
from repro.problems.problem import Choice, Problem

MAX_PROBLEMS = 100_000
MAX_CHOICES = 100


def problem_shape(name: str, required: Sequence[str], optional: Sequence[str] = ()) -> Shape:
    return Shape(name, tuple(required), tuple(optional), max_rows=MAX_PROBLEMS, max_bytes=2 * GIB)


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def distinct(found: Iterable[tuple[Row, Problem]]) -> list[Problem]:
    """Refuses a repeated id. Letter case doesn't tell ids apart, here or in a sample table."""
    first_rows: dict[str, int] = {}
    problems = []
    for row, problem in found:
        first = first_rows.setdefault(problem.id.casefold(), row.number)
        if first != row.number:
            raise row.refusal(f"the id '{problem.id}' is a duplicate of row {first}. Give each its own id")
        problems.append(problem)
    return problems


def prose(cell: Any) -> str:
    """Text for a prompt, which must not depend on the line ends that the file was saved with."""
    return re.sub(r"\r\n?", "\n", cells.text(cell))


def options(cell: Any) -> tuple[Choice, ...]:
    """From label to text, from ARC's two lists, or from a plain list, which is labelled A, B, C."""
    found = cells.nested(cell)
    if isinstance(found, Mapping) and (lists := cells.fields(found)).keys() == {"label", "text"}:
        labels, texts = cells.listed(cells.name)(lists["label"]), cells.listed(prose)(lists["text"])
    elif isinstance(found, Mapping):  # Parquet fills in the labels that only other rows have
        given = [(cells.name(label), prose(text)) for label, text in found.items() if text is not None]
        given.sort(
            key=lambda option: (len(option[0]), option[0])
        )  # the order of a mapping's keys means nothing
        labels, texts = [label for label, _ in given], [text for _, text in given]
    elif isinstance(found, list) and not any(isinstance(item, tuple) for item in found):
        labels, texts = list(ascii_uppercase[: len(found)]), [prose(text) for text in found]
    else:
        labels, texts = [], []
    if not 2 <= len({label.casefold() for label in labels}) == len(labels) == len(texts) <= MAX_CHOICES:
        example = '{"A": "iron", "B": "wood"}'
        raise cells.bad(cell, f"give 2 to {MAX_CHOICES} options, each with its own label, such as {example}")
    return tuple(Choice(label, " ".join(text.split())) for label, text in zip(labels, texts, strict=True))


def with_options(question: str, choices: Sequence[Choice]) -> str:
    return "\n".join([question, *(f"{label}. {text}" for label, text in choices)])


def right_labels(row: Row, column: str, choices: Sequence[Choice]) -> tuple[str, ...]:
    """One label, a list of them, or 'A, C'. Each must be the label of an option."""
    known = {choice.label.casefold(): choice.label for choice in choices}

    def read(cell: Any) -> tuple[str, ...]:
        if isinstance(cell, list) or str(cell).lstrip().startswith("["):
            given = cells.listed(cells.name)(cell)
        elif (given := [cells.name(cell)])[0].casefold() not in known:
            given = re.findall(r"[^\s,;|]+", given[0])
        if not given or any(label.casefold() not in known for label in given):
            raise cells.bad(cell, f"use one or more of the labels {', '.join(known.values())}")
        return tuple(known[label.casefold()] for label in given)

    return row.need(column, read)
