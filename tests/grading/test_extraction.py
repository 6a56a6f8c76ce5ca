import pytest

from repro.core.records import Case, Choice, Function, Problem
from repro.grading.extraction import extracted_answer
from repro.grading.grader import Grader

MATH = Problem("user", "1", "math", "How many?", answers=("12",))
CHOICE = Problem(
    "user", "2", "choice", "Which?", answers=("B",), choices=(Choice("A", "up"), Choice("B", "down"))
)
PROGRAM = Problem("user", "3", "code", "Print 4.", tests=(Case("", "4"),))
FUNCTION = Problem("user", "4", "code", "Double it.", tests=(Case("[2]", "4"),), function=Function("double"))


@pytest.fixture(scope="module")
def grader():
    with Grader("local", jobs=1) as grader:
        yield grader


@pytest.mark.parametrize(
    ("problem", "response", "answer"),
    [
        (MATH, r"<think>\boxed{3}</think>So \boxed{\textbf{12}}.", "12"),
        (MATH, r"<think>It is \boxed{12}", None),
        (CHOICE, "Answer: down", "B"),
        (CHOICE, r"\boxed{A} or \boxed{B}", "A or B"),
        (CHOICE, "I can't tell.", None),
        (PROGRAM, "Here:\n```python\nprint(5)\n```", "print(5)"),
        (PROGRAM, "I can't solve this.", None),
        (
            FUNCTION,
            "```python\ndef double(n): return 2 * n\n```\n```python\nprint(1)\n```",
            "def double(n): return 2 * n",
        ),
    ],
)
def test_it_is_what_the_grader_took(grader, problem, response, answer):
    assert extracted_answer(problem, response) == grader.grade(problem, response).extracted == answer
