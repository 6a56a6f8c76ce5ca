from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.core.records import Problem
from repro.grading.grader import Grader
from repro.grading.maths.extract import extract_math
from repro.grading.maths.values import read_value


@pytest.fixture(scope="module")
def verdict():
    with Grader() as grader:
        yield lambda gold, reply: grader.grade(Problem("", "", "math", "", answers=(gold,)), reply).verdict


@pytest.mark.parametrize(
    "reply",
    [
        r"\boxed{073}",
        r"\boxed{73 \pmod{1000}}",
        r"\boxed{73\,\text{km/h}}",
        r"\boxed{\large \color{red}{73}}",
        "The answer is 73 ✅",
        r"$\boxed{ 73 }$.",
        r"\boxed{\mathbf{73}}",
        r"\boxed{\text{(73)}}",
        r"\boxed{m + n = 73}",
        r"\boxed{73^\circ}",
        r"\boxed{73^{\circ}}",
        r"\boxed{73 \text{ minutes}}",
        r"\boxed{73\,\text{m}^2}",
        r"\boxed{73\%}",
        r"\boxed{\$73}",
        r"\boxed{73.0}",
        r"\boxed{73.}",
        r"\boxed{\dfrac{146}{2}}",
        r"\boxed{\boxed{73}}",
        r"\fbox{73}",
        r"\boxed 73",
        r"\boxed{\text{The answer is } 73}",
        r"\boxed{72}, no: \boxed{73}",
        r"\boxed{73} or \boxed{073}",
        r"\boxed{73}. I have put it within \boxed{}.",
        r"\boxed{73}. To check: \boxed{7",
        r"\boxed{73}, and the answer is 1 modulo 8.",
        "\\boxed{72}\nThat was a slip.\nFinal answer: 73",
        "The answer is 73.",
        "So the final answer for the sum 70 + 3 is 73.",
        "So the answer is $73$, since 70 + 3 = 73.",
        "The answer to the problem is **73** ways",
        "The answer is 70 + 3 = 73.",
        "**Final Answer**\n\n\\[\n73\n\\]",
        "### Answer:\n73",
        "ANSWER: 73 (by symmetry)",
        "The answer is 73. Let me check whether the answer is 5 too.",
        "73",
        "Adding them gives\n\n**73**",
        "<think>\\boxed{1}</think>\\boxed{73}",
        "<think>cut short\n</think>.\n\n73",
    ],
)
def test_right(verdict, reply):
    assert verdict("73", reply) == "accepted"


@pytest.mark.parametrize(
    "reply",
    [
        r"\boxed{-73}",
        r"\boxed{7.3}",
        r"\boxed{730}",
        r"\boxed{73.0000001}",
        r"\boxed{\frac{7}{3}}",
        r"\boxed{7^3}",
        r"\boxed{73\pi}",
        r"\boxed{73x}",
        r"\boxed{73!}",
        r"\boxed{73 \text{ million}}",
        r"\boxed{\sqrt{73}}",
        r"\boxed{5, 73}",
        r"\boxed{x = 5, y = 73}",
        r"\boxed{x = 5 \text{ or } x = 73}",
        r"\boxed{n > 73}",
        r"\boxed{n \ne 73}",
        r"\boxed{73/0}",
        r"\boxed{73}, or rather \boxed{74}",
        r"$\boxed{72}$ or $\boxed{73}$",
        "The answer is 73 or 74.",
        "The answer is 73/2.",
        "The answer is 73.5",
        "The answer is 73,000.",
    ],
)
def test_wrong(verdict, reply):
    assert verdict("73", reply) == "wrong_answer"


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "There are 73 cases, so",
        "so far we have x = 73",
        "Some steps:\n72. Add.\n73.",
        "Maybe the answer is 73",
        "So the answer is 73? Let me see",
        "The answer is not 73.",
        "The answer is m + 73n.",
        "The answer is an integer from 73 to 999.",
        r"\boxed{73",
        r"<think>\boxed{73}",
        r"\boxed{73}</think>I ran out of",
    ],
)
def test_no_answer(verdict, reply):
    assert verdict("73", reply) == "no_answer"


@pytest.mark.parametrize(
    ("gold", "answer", "right"),
    [
        ("1024", "1{,}024", True),
        ("1024", r"1\,024", True),
        ("1024", r"1,\!024", True),
        ("1024", "2^{10}", True),
        ("-5", "−5", True),
        ("0.5", r"\frac12", True),
        ("1/3", "0.333333", True),
        ("1/3", "0.33", False),
        ("0.0000001", "0.0000002", False),
        ("0.25", r"25\%", True),
        ("1" + "0" * 30, "1" + "0" * 29 + "1", False),
        (r"\frac{\sqrt{2}}{2}", r"\frac{1}{\sqrt2}", True),
        (r"2\pi", r"3\pi", False),
        ("(1, 2)", "(2,1)", False),
    ],
)
def test_other_golds(verdict, gold, answer, right):
    assert verdict(gold, rf"\boxed{{{answer}}}") == ("accepted" if right else "wrong_answer")


@given(st.fractions(), st.sampled_from(["{}/{}", r"\frac{{{}}}{{{}}}", r"\textbf{{{}/{}}}"]))
def test_a_fraction_keeps_its_value(value, form):
    assert read_value(form.format(value.numerator, value.denominator)).number.value == value


@given(st.text(st.characters(exclude_characters="\\<")), st.integers(0, 10**12))
def test_the_last_box_decides_whatever_comes_before(before, value):
    assert read_value(extract_math(rf"{before} \boxed{{{value:,}}}")).number.value == Fraction(value)
