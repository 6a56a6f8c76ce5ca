"""The records that every layer shares: problems, replies, and the journal in which a run keeps its notes."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

Kind = Literal["math", "choice", "code"]
type Origin = Literal["mini", "upstream", "folder", "user"]


type Finish = Literal["stop", "length", "refused"]


class Message(NamedTuple):
    role: Literal["system", "user", "assistant"]
    content: str


class Choice(NamedTuple):
    label: str
    text: str


class Case(NamedTuple):
    """One test of a program, as the data set stores it (line ends untouched).

    For a function, they are its list of arguments and its value, both as JSON.
    """

    input: str
    output: str


@dataclass(frozen=True)
class Function:
    """What a problem's tests call, where they don't feed standard input."""

    name: str
    """That of a function, or of a method of the class `Solution`."""
    setup: str = ""
    """Python that runs before the program and before the checks: imports, helpers, the function's header."""
    checks: str = ""
    """Python that calls the function and asserts, in place of the problem's `tests`."""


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
    function: Function | None = field(default=None, metadata={"exclude_if": lambda value: value is None})
    """Where it is None it is not stored, since a run drops the grades of a problem whose JSON has changed."""

    @property
    def testable(self) -> bool:
        return bool(self.tests or (self.function and self.function.checks))


@dataclass(frozen=True)
class Dataset:
    key: str
    origin: Origin
    problems: tuple[Problem, ...]
    """The selection, ordered so that every prefix is stratified."""
    files: dict[str, str]
    """The SHA-256 of each source file, by name."""


@dataclass(frozen=True, slots=True)
class Reply:
    response: str
    """The visible answer. For a rating, the bare label."""
    thinking: str | None
    """None where thinking is off or the provider hides it. Inserted text is not part of it."""
    thinking_tokens: int
    answer_tokens: int
    prompt_tokens: int
    finish: Finish
    served_model: str
    cut: bool = False
    """Thinking reached its budget and the paper's sentence was inserted."""
    cached_tokens: int = 0
    dollars: float = 0.0
    label_mass: float | None = None
    """For some ratings, the probability that the model, left free, would have begun with one of the labels."""
    redrawn: int = 0
    """How often the sample was started afresh after generation had begun. Long replies break most often."""


class Journal(Protocol):
    """Durable notes in the run's store, for what must survive a kill: batch jobs, money spent, revisions."""

    def put(self, topic: str, key: str, value: Any) -> None:
        """Keep a JSON value. It is on disk when this returns."""

    def get(self, topic: str, key: str) -> Any:
        """The value, or None."""

    def items(self, topic: str) -> dict[str, Any]: ...
