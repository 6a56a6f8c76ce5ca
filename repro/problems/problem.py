"""The record that every data set is turned into."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Kind = Literal["math", "choice", "code"]
type Origin = Literal["mini", "upstream", "folder", "user"]

DATASETS = {"aime": 60, "e2h-codeforces": 200, "e2h-arc": 200, "coordination": 198}
"""The paper's data sets, and how many problems it takes from each."""


class Message(NamedTuple):
    role: Literal["system", "user", "assistant"]
    content: str


class Choice(NamedTuple):
    label: str
    text: str


class Case(NamedTuple):
    """One test of a program, as the data set stores it (line ends untouched)."""

    input: str
    output: str


@dataclass(frozen=True)
class Problem:
    dataset: str
    id: str
    kind: Kind
    question: str
    """The whole statement as the model sees it, options included, without the instruction to solve."""
    preamble: tuple[Message, ...] = ()
    """Turns that come before the statement (CoordinationQA's rules and directive)."""
    answers: tuple[str, ...] = ()
    """The right number, or every right label, with errata applied."""
    upstream_answers: tuple[str, ...] = ()
    """Upstream's gold labels where errata changed them; only the authors' grading reads these."""
    choices: tuple[Choice, ...] = ()
    """The options in order. A label can appear twice, as it does upstream."""
    decoys: tuple[Choice, ...] = ()
    """Wrong options that share their label with a right one."""
    tests: tuple[Case, ...] = ()
    rating: float | None = None
    """The benchmark's own difficulty, where it has one."""
    solutions: tuple[str, ...] = ()
    """Worked solutions or accepted programs that come with the data set."""


@dataclass(frozen=True)
class Dataset:
    key: str
    origin: Origin
    problems: tuple[Problem, ...]
    """The selection, ordered so that every prefix is stratified."""
    files: dict[str, str]
    """The SHA-256 of each source file, by name."""
