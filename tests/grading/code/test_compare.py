import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.core.records import Case, Problem
from repro.grading.code import authors
from repro.grading.code.compare import (
    TokenComparison,
    Tolerance,
    allows_any_case,
    comparison_for,
    stated_tolerance,
)

REALS = "Your answer is accepted if its absolute or relative error does not exceed 10^{-6}."
ANY_CASE = "You may print each letter in any case."


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        (REALS, (1e-6, 1e-6)),
        ("The absolute or relative error doesn't exceed 10\u2009-\u20099.", (1e-9, 1e-9)),
        ("with relative or absolute error at most $$$10^{−4}$$$", (1e-4, 1e-4)),
        ("An error of 10⁻⁵ is allowed.", (1e-5, 1e-5)),
        ("The absolute error must be below 1E-3.", (1e-3, 0)),
        (r"The relative error may be $5 \cdot 10^{-7}$.", (0, 5e-7)),
        ("Print it to within 0.001.", (1e-3, 1e-3)),
        ("Weights differ by at least 0.01. The error may be 10^-6.", (1e-6, 1e-6)),
        ("Print at least 4 digits after the decimal point.", (1e-4, 1e-4)),
        ("Print at least six decimal places.", (1e-6, 1e-6)),
        ("Абсолютная или относительная погрешность не должна превышать 10^{-6}.", (1e-6, 1e-6)),
        ("Print exactly two digits after the decimal point.", None),
        ("Each probability is at least 10^{-6}. Print the error code.", None),
        ("Print the error modulo 10^9 + 7.", None),
    ],
)
def test_the_tolerance_is_read_from_the_statement(statement, expected):
    assert stated_tolerance(statement, answers_hold_reals=True) == (expected and pytest.approx(expected))


def test_a_weak_cue_gives_integer_answers_no_tolerance():
    assert stated_tolerance("Count the pairs within 0.01 of each other.", answers_hold_reals=False) is None


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        (ANY_CASE, True),
        ('You can output "YES" and "NO" in any case (upper or lower).', True),
        ("You can print each letter in arbitrary case.", True),
        ("The answer is case-insensitive.", True),
        ("You can output the answer in upper or lower case.", True),
        ('The strings "yEs" and "YES" will be recognized as positive.', True),
        ("Ответ можно выводить в любом регистре.", True),
        ('Print "YES" or "NO".', False),
        ("All participants earn 2 points in any case. Print the winner's name.", False),
        ("In any case, print the name.", False),
        ("Print -1 in any case where no name exists.", False),
        ("Logins are case-insensitive. Print the first login.", False),
        ("Print a string of uppercase or lowercase letters.", False),
    ],
)
def test_any_case_is_read_from_the_statement(statement, expected):
    assert allows_any_case(statement) == expected


@pytest.mark.parametrize(
    ("statement", "answer", "output", "passes"),
    [
        ("", "1 2\r\n3\r\n", " 1\n2\t3 \n\n", True),
        ("", "1 2", "12", False),
        ("", "1", "1 1", False),
        ("", "1", "", False),
        ("", "", "\n", True),
        ("", "", "0", False),
        ("", "7", "07", False),
        ("", "3", "3.0", False),
        ("", "0.50", "0.5", False),
        ("", "YES", "yes", False),
        (ANY_CASE, "YES NO", "yEs no", True),
        (ANY_CASE, "YES", "no", False),
        (REALS, "0.5000000", "0.500001", True),
        (REALS, "0.5000000", "0.5000011", False),
        (REALS, "1000000.0", "1000000.9", True),
        (REALS, "1000000.0", "1000001.1", False),
        (REALS, "0.00000010", "1e-07", True),
        (REALS, "0.0", "-0.0", True),
        (REALS, "2.000", "2", True),
        (REALS, "2", "2.000", True),
        (REALS, "10000000 0.5", "10000001 0.5", False),
        (REALS, "YES 0.5", "NO 0.5", False),
        *((REALS, "10.0", odd, False) for odd in ("nan", "inf", "1e999", "1_0", "١٠", "10,0", "0xa")),
    ],
)
def test_comparison(statement, answer, output, passes):
    case = Case("", answer)
    compare = comparison_for(Problem("user", "1", "code", statement, tests=(case,)))
    assert (compare(case, output) is None) == passes


@given(st.integers(), st.integers())
def test_integers_are_exact_under_any_tolerance(right, given):
    fault = TokenComparison(Tolerance(1e9, 1e9))(Case("", str(right)), str(given))
    assert (fault is None) == (right == given)


@given(st.lists(st.text("ab1.", min_size=1)), st.text(" \t\r\n", min_size=1))
def test_spacing_never_matters(tokens, space):
    assert TokenComparison()(Case("", " ".join(tokens)), space + space.join(tokens) + space) is None


@pytest.mark.parametrize(
    ("answer", "output", "passes"),
    [("3\r\n", " 3\n", True), ("1 2", "1  2", False), ("0.50", "0.5", False), ("1\r\n2", "1\r\n2", False)],
)
def test_the_authors_compare_exactly(answer, output, passes):
    assert (authors.compare(Case("", answer), output) is None) == passes
