"""Grades a reply to a math problem."""

from repro.core.records import Problem
from repro.grading.grade import Grade
from repro.grading.maths.compare import Comparison
from repro.grading.maths.extract import Shape, extract_math, final_answer
from repro.grading.maths.symbolic import Algebra, AlgebraError
from repro.grading.maths.values import Collection, Scalar, Text, Value, read_value
from repro.grading.reply import plain


def answer_to(problem: Problem, visible: str) -> str | None:
    """Looked for in the shape of the right answer."""
    return extract_math(visible, problem.question, _shape(read_value(final_answer(problem.answers[0]))))


def grade_math(problem: Problem, visible: str, algebra: Algebra) -> Grade:
    if not (given := answer_to(problem, visible)):
        return Grade(
            "no_answer", reason="The reply has no boxed or stated answer, and does not end with one."
        )
    extracted, gold = plain(given), final_answer(problem.answers[0])
    try:
        right = Comparison(algebra, problem.question).same_answer(given, gold)
    except AlgebraError as error:
        return Grade("judge_failure", extracted, str(error))
    return (
        Grade("accepted", extracted)
        if right
        else Grade("wrong_answer", extracted, f"Expected {plain(gold)}.")
    )


def _shape(gold: Value) -> Shape:
    if isinstance(gold, Scalar) and gold.number and gold.number.value.denominator == 1:
        return "integer"
    parts = gold.items if isinstance(gold, Collection) and gold.items else (gold,)
    return "text" if all(isinstance(part, Text) for part in parts) else "list" if len(parts) > 1 else "value"
