"""C.2's training examples: a problem's prompt to solve, and one solution as the reply."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from repro.core.datasets import TRAINING_PARTS
from repro.core.records import Message, Problem
from repro.finetune.explanations import gold_text, two_lines
from repro.problems.rows import prose
from repro.protocol.prompts import messages_for
from repro.protocol.targets import SOLVE


@dataclass(frozen=True)
class Example:
    dataset: str
    problem_id: str
    messages: tuple[Message, ...]
    reply: str


def unexplained(problems: Sequence[Problem]) -> list[Problem]:
    return [problem for problem in problems if _is_explained(problem) and not problem.solutions]


def build_corpus(problems: Sequence[Problem], explanations: Mapping[str, str] | None) -> list[Example]:
    """`explanations` holds the accepted ones by problem id, and is None where there is no explainer."""
    return [
        Example(problem.dataset, problem.id, messages_for(problem, SOLVE), reply)
        for problem in problems
        for reply in _replies(problem, explanations)
    ]


def screened(solutions: Sequence[str]) -> list[str]:
    """Without those that repeat an earlier one but for blank lines and the width of spaces."""
    firsts: dict[tuple[str, ...], str] = {}
    for solution in solutions:
        lines = [line.expandtabs(4) for line in solution.splitlines() if line.strip()]
        # Indentation is meaning in Python, so each line keeps the rank of its own.
        indents = [len(line) - len(line.lstrip()) for line in lines]
        ranks = sorted(set(indents))
        form = (
            f"{ranks.index(at)} {' '.join(line.split())}" for at, line in zip(indents, lines, strict=True)
        )
        firsts.setdefault(tuple(form), solution.strip())
    return [solution for solution in firsts.values() if solution]


def _is_explained(problem: Problem) -> bool:
    return problem.dataset in TRAINING_PARTS and TRAINING_PARTS[problem.dataset].explained


def _replies(problem: Problem, explanations: Mapping[str, str] | None) -> list[str]:
    solutions = screened([prose(solution) for solution in problem.solutions])
    if not _is_explained(problem):
        return solutions
    if solutions:
        return [two_lines(solution, problem) for solution in solutions]
    if explanations is None:
        return [f"Answer: {gold_text(problem)}"]
    return [two_lines(explanations[problem.id], problem)] if problem.id in explanations else []
