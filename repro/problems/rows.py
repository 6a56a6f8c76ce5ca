"""What the loaders share: turning rows into problems, and seeded orders in which every prefix is stratified."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import zip_longest
from string import ascii_uppercase
from typing import Any

from repro.core.records import Choice, Problem
from repro.core.tables import cells
from repro.core.tables.faults import Refuse, refuse_at_once
from repro.core.tables.reading import Row
from repro.core.tables.shape import GIB, Shape

MAX_PROBLEMS = 100_000
MAX_CHOICES = 100

SEED = "difficulty-perception-1"
"""Not the run's seed: every run, whatever its seed, takes the same problems."""


def problem_shape(name: str, required: Sequence[str], optional: Sequence[str] = ()) -> Shape:
    return Shape(
        name, tuple(required), tuple(optional), max_rows=MAX_PROBLEMS, max_bytes=2 * GIB, long_integers=True
    )


def distinct(found: Iterable[tuple[Row, Problem]], refuse: Refuse = refuse_at_once) -> list[Problem]:
    """Refuses a repeated id. Letter case doesn't tell ids apart, here or in a sample table."""
    first_rows: dict[str, int] = {}
    problems = []
    for row, problem in found:
        first = first_rows.setdefault(problem.id.casefold(), row.number)
        if first != row.number:
            refuse(row.refusal(f"the id '{problem.id}' is a duplicate of row {first}. Give each its own id"))
        problems.append(problem)
    return problems


def prose(cell: Any) -> str:
    """Text for a prompt, which must not depend on the line ends that the file was saved with."""
    return re.sub(r"\r\n?", "\n", cells.text(cell))


def options(cell: Any) -> tuple[Choice, ...]:
    """From label to text, from ARC's labels and texts, or from a plain list, which is labelled A, B, C."""
    found = cells.nested(cell)
    if isinstance(found, list) and found and all(isinstance(item, Mapping) for item in found):
        found = {part: [cells.fields(item).get(part) for item in found] for part in ("label", "text")}
    if isinstance(found, Mapping) and (lists := cells.fields(found)).keys() == {"label", "text"}:
        labels, texts = cells.listed(cells.name)(lists["label"]), cells.listed(prose)(lists["text"])
    elif isinstance(found, Mapping):  # Parquet fills in the labels that only other rows have
        given = [(cells.name(label), prose(text)) for label, text in found.items() if text is not None]
        given.sort(
            key=lambda option: (len(option[0]), option[0])
        )  # the order of a mapping's keys means nothing
        labels, texts = [label for label, _ in given], [text for _, text in given]
    elif isinstance(found, list) and not any(isinstance(item, tuple) for item in found):
        labels, texts = list(map(_letter, range(len(found)))), [prose(text) for text in found]
    else:
        labels, texts = [], []
    if not 2 <= len({label.casefold() for label in labels}) == len(labels) == len(texts) <= MAX_CHOICES:
        example = '{"A": "iron", "B": "wood"}'
        raise cells.bad(cell, f"give 2 to {MAX_CHOICES} options, each with its own label, such as {example}")
    return tuple(Choice(label, " ".join(text.split())) for label, text in zip(labels, texts, strict=True))


def _letter(place: int) -> str:
    """After Z come A2, B2 and so on. Two letters could be a word, and a number could be an index."""
    turn, letter = divmod(place, len(ascii_uppercase))
    return f"{ascii_uppercase[letter]}{turn + 1 if turn else ''}"


def with_options(question: str, choices: Sequence[Choice]) -> str:
    return "\n".join([question, *(f"{label}. {text}" for label, text in choices)])


def right_labels(row: Row, column: str, choices: Sequence[Choice]) -> tuple[str, ...]:
    return row.need(column, partial(labels_in, choices))


def labels_in(choices: Sequence[Choice], cell: Any) -> tuple[str, ...]:
    """One label, a list of them, '(A)' or 'A, C'. Each must be the label of an option."""
    known = {choice.label.casefold(): choice.label for choice in choices}
    if isinstance(cell, list) or str(cell).lstrip().startswith("["):
        given = cells.listed(cells.name)(cell)
    elif (given := [cells.name(cell)])[0].casefold() not in known:
        given = re.findall(r"[^\s,;|()]+", given[0])
    if not given or any(label.casefold() not in known for label in given):
        raise cells.bad(cell, f"use one or more of the labels {', '.join(known.values())}")
    return tuple(known[label.casefold()] for label in given)


def shuffled(problems: Iterable[Problem]) -> list[Problem]:
    """Ordered by a hash, so that neither the order of rows nor the Python release changes the draw."""
    return sorted(problems, key=lambda problem: hashlib.sha256(f"{SEED}:{problem.id}".encode()).digest())


def deciles(problems: Iterable[Problem]) -> list[list[Problem]]:
    """Ten shuffled groups of equal size, from the lowest ratings to the highest."""
    ranked = sorted(problems, key=lambda problem: (problem.rating, problem.id))
    size = len(ranked)
    return [shuffled(ranked[size * tenth // 10 : size * (tenth + 1) // 10]) for tenth in range(10)]


def round_robin(groups: Iterable[Iterable[Problem]]) -> Iterator[Problem]:
    return (problem for turn in zip_longest(*groups) for problem in turn if problem)


def in_proportion(problems: Sequence[Problem], stratum: Callable[[Problem], Hashable]) -> list[Problem]:
    """Every prefix holds each stratum in the share that it has of the whole."""
    strata = defaultdict(list)
    for problem in shuffled(problems):
        strata[stratum(problem)].append(problem)
    places = {p.id: (at + 0.5) / len(group) for group in strata.values() for at, p in enumerate(group)}
    return sorted((problem for group in strata.values() for problem in group), key=lambda p: places[p.id])
