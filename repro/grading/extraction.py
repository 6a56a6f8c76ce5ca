"""The answer that a reply gives, without judging it. This needs no sandbox and no algebra."""

from repro.core.records import Problem
from repro.grading.choice.judge import extract_choice, labels_of
from repro.grading.code.extract import program_for
from repro.grading.maths.judge import answer_to
from repro.grading.reply import plain
from repro.grading.thinking import visible_answer


def extracted_answer(problem: Problem, response: str) -> str | None:
    """The number, label or program that grading takes from the reply, which is its `Grade.extracted`."""
    visible = visible_answer(response)
    if problem.kind == "math":
        return plain(given) if (given := answer_to(problem, visible)) else None
    if problem.kind == "choice":
        return labels_of(extract_choice(visible, problem.choices)) or None
    return program_for(problem, visible)
