"""Whatever a model writes, grading it ends, and ends in a verdict."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.core.records import Choice, Problem
from repro.grading.choice.judge import grade_choice
from repro.grading.maths.extract import extract_math
from repro.grading.thinking import visible_answer

PROBLEM = Problem(
    "", "", "choice", "", answers=("A",), choices=tuple(map(Choice, "ABC", ["wait", "no", "3"], strict=True))
)
PIECES = [
    *("\\boxed{", "\\boxed{A}", "\\boxed{1} or ", "\\text{", "{", "}", "\\", "$", "*", "(", " ", "\n", "\\,"),
    *(
        "Answer:",
        "Answer: A, ",
        "the answer is ",
        "final answer: ",
        "action is ",
        "option ",
        "A, ",
        "A or ",
        "if ",
    ),
    *("9", "1,000", "=", ".", "-", "/", "<think>", "</think>", "wait", "B is correct", "²", "٣"),
    *(
        "#### ",
        "**",
        "\\[",
        "[THINK]",
        "<|channel|>final",
        "答案是",
        "so ",
        "1 and ",
        " cm",
        "\\pm ",
        "Antwort: ",
        "A\nWait, no.\n",
    ),
]


@pytest.mark.parametrize(
    ("response", "visible"),
    [
        ("plain", "plain"),
        ("<think>a</think>b", "b"),
        ("a</think>b</think>c", "c"),
        ("<think>a", ""),
        ("<think>a</think>b<think>c", "b"),
        ("a\n</think>.\n\nb", "\nb"),
        ("a</think>.5", ".5"),
    ],
)
def test_thinking_is_left_out(response, visible):
    assert visible_answer(response) == visible


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_reply_gets_a_verdict(reply):
    assert grade_choice(PROBLEM, reply, "default").correct is not None
    assert extract_math(reply) != ""


def test_a_model_stuck_in_a_loop_does_not_hang_the_grader():
    """At this length a quadratic scan takes minutes, so the bound is far from any machine's timing noise."""
    for piece in PIECES:
        reply = "Answer: \\boxed{" + piece * (200_000 // len(piece))
        started = time.process_time()
        visible_answer(reply)
        extract_math(reply)
        grade_choice(PROBLEM, reply, "default")
        assert time.process_time() - started < 10, piece
