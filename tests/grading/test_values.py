"""Answers of each type beside the right one."""

import re
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.grading.maths.compare import Comparison
from repro.grading.maths.symbolic import Algebra

COLUMN = r"\begin{pmatrix} 2 \\ -7 \end{pmatrix}"

# Each row has the right answer, then answers that equal it, then answers that don't.
PLAIN = [
    ("0.00005", ["5e-5", "5E-05", r"5 \times 10^{-5}", "5×10⁻⁵", "5*10^-5", "1/20000"], ["5e-6", "0", "5e5"]),
    ("6.2e23", [r"62 \cdot 10^{22}", "6.2e+23"], ["6.2e22", "6.2", "6.21e23"]),
    ("1/700000", ["0.000001428571"], ["0.000001", "0.0000014"]),
    ("7/2", [r"3\frac12", "3 1/2", "3½", "3,5", "3{,}5", "7:2", "３．５"], ["3, 5", "35", "7, 2", "2:7"]),
    ("1/6", [r"0.1\overline{6}", "0.166667", r"16\tfrac{2}{3}\%"], ["0.17", r"0.\overline{16}"]),
    (
        "2400",
        ["2,400", r"2\,400", "2.4k", r"2.4\text{K}", r"24 \text{ hundred}", r"\$2,400.00"],
        ["2, 400", "2.400"],
    ),
    ("3000000", ["3 million", "3M", "300万", "3 Millionen", "3 millones"], ["3", "3 billion", "3 thousand"]),
    ("8 million", ["8,000,000", r"8\text{ million}", r"\$8 million"], ["8 billion", "8000"]),
    (
        "9",
        ["9 eggs", r"9\text{th}", "9个", "9 kg", "9 m", r"9\text{ K}", "n = 9", r"\{9\}", "9, 9"],
        ["9 dozen", "9 million", "9万", r"9\text{M}", "9 tenths", "9 squared", "9 or more", "not 9", "x > 9"],
    ),
    ("45 min", ["45", "45 minutes", r"45\,\mathrm{min}"], ["45 s", "45 hours", "45 miles", "0.75 hours"]),
    (r"20 \text{ m/s}", ["20 meters per second", r"20\ \mathrm{m\,s^{-1}}"], ["20 m", "20 km/h", "20 m/s^2"]),
    (r"5\text{ ft}^2", ["5 square feet", "5 sq ft", "5 ft²", "5 feet squared"], ["5 ft", "5 cubic feet"]),
    ("7 kg", ["7kg", "7 kilograms", "7 kg of rice", "7千克"], ["7 g", "7g", "7 lb", "7 pounds", "7%"]),
    ("8 m north", ["8 m", "8 metres due north"], ["8 m south"]),
    ("3", [r"3^{\text{rd}}"], [r"2^{\text{nd}}"]),
    ("4 mW", ["4 milliwatts"], ["4 MW"]),
    (r"30^\circ C", ["30°C", "30 degrees Celsius", "30"], ["30°F", r"30 \text{ K}"]),
    (r"\$15", ["15", "15 dollars", r"15\text{ USD}"], ["15 cents", "€15"]),
    ("6 cats", ["6", "6 cat", "6 cats left"], ["6 dogs"]),
    (r"3 \text{ p.m.}", ["3 PM"], ["3 a.m."]),
    (r"\text{4:30 p.m.}", ["4:30 PM", "4:30"], ["4:30 a.m.", "2:15 p.m."]),
    ("2R", ["2 R"], ["2r"]),
    ("2:45", ["2 : 45"], ["4:90", "45:2"]),
    ("101_2", ["101_{2}", "101"], ["101_3", "5"]),
    ("y = -2", ["-2", "y=-2.0", "-2 = y"], ["x = -2", "3y = -6", "y = 2", "y ≤ -2"]),
    ("a = 1, b = 5", ["b = 5, a = 1", "1, 5", "(1, 5)"], ["a = 5, b = 1", "5, 1", "(5, 1)", "5", "b = 5"]),
    ("x_1 = 2, x_2 = 7", ["7, 2", "x_1 = 7, x_2 = 2", "x = 7 or x = 2"], ["2", "2, 8"]),
    (
        "3,10",
        ["10, 3", r"\{10, 3\}", r"3 \text{ and } 10", "x = 3 or x = 10", "3; 10"],
        ["3.1", "310", "3", "3, 10, 12", "3, 3, 10", "[3, 10]", "(3, 10)"],
    ),
    ("100,200", ["100200", "200, 100"], ["100", "100.2"]),
    ("-4, 4", [r"\pm 4", "x = ±4"], ["4"]),
    ("2, 2, 5", ["5, 2, 2"], ["2, 5", "2, 5, 5"]),
    (
        "(6, 1)",
        [r"\left( 6,1 \right)", "(x, y) = (6, 1)", "y = 1, x = 6", "6, 1"],
        ["(1, 6)", r"\{6, 1\}", "1"],
    ),
    ("(1, 2), (3, 4)", ["(3,4),(1,2)"], ["(2, 1), (4, 3)", "(1, 2)", "1, 2, 3, 4"]),
    (
        "[5,600)",
        ["[5, 600)", r"5 \le t < 600", r"600 > x \geq 5", r"x \in [5,600)", r"\{x \mid 5 \le x < 600\}"],
        ["[5,600]", "(5,600)", "5600", "5, 600", "5 < x < 600"],
    ),
    ("(1,500)", ["(1, 500)", "1 < x < 500"], ["1500", "[1,500]"]),
    (r"x \ge 3", [r"3 \le x", r"[3, +\infty)", "[3, ∞)"], ["3", r"(3, \infty)", r"x \le 3", "x = 3"]),
    (
        r"(-\infty, 0) \cup [2, \infty)",
        [r"[2, \infty) \cup (-\infty, 0)", r"x < 0 \text{ or } x \ge 2", "(-inf, 0) U [2, inf)"],
        [r"(-\infty, 0] \cup [2, \infty)", r"[2, \infty)"],
    ),
    (r"\emptyset", [r"\varnothing", r"\{\}"], ["0", r"\{0\}"]),
    (
        COLUMN,
        [r"\left[\begin{array}{c}2\\-7.0\\\end{array}\right]", "(2, -7)", f"v = {COLUMN}"],
        [r"\begin{pmatrix} -7 \\ 2 \end{pmatrix}", r"\begin{pmatrix} 2 & -7 \end{pmatrix}", "-5"],
    ),
    (
        r"\begin{bmatrix}0&1\\3&4\end{bmatrix}",
        ["[[0, 1], [3, 4]]"],
        ["[[0, 3], [1, 4]]", "(0, 1, 3, 4)", "-3"],
    ),
    (r"\text{listen}", ["Listen", r"\textbf{listen}", '"listen"'], ["silent", r"\text{enlist}", "listens"]),
    ("dog", [r"\text{Dog}", "the dog"], ["god", "not dog", "dog or cat"]),
    ("no", [r"\text{No}"], ["on", "yes"]),
    ("CAB", [r"\text{CAB}"], ["ABC"]),
    ("A1B2", [r"\text{A1B2}"], ["B2A1", "A2B1"]),
    (r"\text{(D)}", ["D", r"\textbf{(D)}"], ["B"]),
    ("New York", [r"\text{new york}"], ["York New"]),
]
SYMBOLIC = [
    ("x + 2y = 6", [r"y = 3 - \frac{x}{2}", "-2x - 4y + 12 = 0"], ["6", "2x + y = 6", "x + 2y < 6", "0 = 0"]),
    ("y = x^2 - 1", ["(x - 1)(x + 1)", "f(x) = x^2 - 1", "x^2 - y = 1"], ["x = y^2 - 1", "z = x^2 - 1"]),
    ("x + y < 4", ["8 > 2x + 2y"], ["x + y > 4", r"x + y \le 4", "-x - y < -4"]),
    (r"\frac{1}{30!}", [r"\frac{31}{31!}"], [r"\frac{1}{31!}", "0"]),
    ("e^{-90}", [r"\frac{1}{e^{90}}"], ["e^{-91}", "0", r"\pi e^{-90}"]),
    ("10^{40} + 1", ["1 + 100^{20}"], ["10^{40}", "1e40"]),
    (
        r"\sqrt{3}",
        ["√3", "sqrt(3)", "1.732051", r"\sqrt3 \approx 1.73", r"\sqrt{3} \text{ cm}"],
        ["1.73", "3"],
    ),
    ("3e - 2", ["-2 + 3e"], ["0.03"]),
    ("6", ["2(3)", "3!", r"(\sqrt7 - 1)(\sqrt7 + 1)"], ["3(3)", "6!", "6x", "6i", r"6\pi", "6 1", "6k"]),
    ("4m", [r"m \cdot 4"], ["4", "4n"]),
    ("R - r", ["-r + R"], ["r - R", "0"]),
    (r"\gamma + 1", [r"1 + \gamma"], ["1"]),
    ("5ab", ["5ba"], ["5a", "5"]),
    ("xyz", ["zyx"], ["xy"]),
    (r"2 \pm \sqrt{5}", [r"2 - \sqrt5, 2 + \sqrt5"], [r"2 + \sqrt5"]),
    ("1 + i", [r"\frac{2}{1 - i}"], ["1 - i"]),
    (
        COLUMN,
        [r"\frac12 \begin{pmatrix} 4 \\ -14 \end{pmatrix}"],
        [r"2 \begin{pmatrix} 4 \\ -14 \end{pmatrix}"],
    ),
]


@pytest.fixture(scope="module")
def algebra():
    with closing(Algebra()) as algebra:
        yield algebra


def misjudged(comparison, gold, right, wrong):
    return [answer for answer in right + wrong if comparison.same_answer(answer, gold) != (answer in right)]


@pytest.mark.parametrize(("gold", "right", "wrong"), PLAIN, ids=[row[0] for row in PLAIN])
def test_values_that_need_no_algebra(algebra, gold, right, wrong):
    assert misjudged(Comparison(), gold, right, wrong) == []
    assert misjudged(Comparison(algebra), gold, right, wrong) == []


@pytest.mark.parametrize(("gold", "right", "wrong"), SYMBOLIC, ids=[row[0] for row in SYMBOLIC])
def test_expressions(algebra, gold, right, wrong):
    assert misjudged(Comparison(algebra), gold, right, wrong) == []


@pytest.mark.parametrize(
    ("gold", "answer", "accepting", "rejecting"),
    [
        ("1, 5, 9", "9, 1, 5", "Find the roots, in any order.", "List them in increasing order."),
        ("(1, 5)", "1, 5", "Find the vertex.", "Solve |x - 3| < 2."),
        ("pq", "qp", "Multiply p by q.", "Which two letters follow o?"),
        ("2", r"2\text{ M}", "Find the concentration.", "How many people live there?"),
        ("2000", "2k", "How many are sold?", "Let k be odd."),
    ],
)
def test_the_question_settles_what_notation_leaves_open(algebra, gold, answer, accepting, rejecting):
    assert Comparison(algebra, accepting).same_answer(answer, gold)
    assert not Comparison(algebra, rejecting).same_answer(answer, gold)


@given(st.lists(st.integers(-2000, 2000), min_size=2, max_size=6, unique=True), st.data())
def test_a_list_has_no_order_and_a_tuple_has(items, data):
    shuffled = data.draw(st.permutations(items))
    first, second, short = (", ".join(map(str, values)) for values in (items, shuffled, shuffled[1:]))
    same = Comparison().same_answer
    assert same(second, first) and not same(short, first) and not same(first, short)
    assert same(f"({second})", f"({first})") == (items == shuffled)


@given(st.integers(1, 999), st.integers(-300, 300), st.integers(1, 999), st.integers(-300, 300))
def test_scientific_notation_is_exact_at_any_size(a, m, b, n):
    same = Comparison().same_answer
    assert same(f"{a}e{m}", rf"{a} \times 10^{{{m}}}")
    assert same(f"{a}e{m}", f"{b}e{n}") == (a * Fraction(10) ** m == b * Fraction(10) ** n)


PIECES = [
    *"0123456789()[]{},;:.=<>+-/^_&%$ xekM°²½万",
    r"\frac",
    r"\text{",
    r"\pm",
    r"\cup",
    r"\\",
    " or ",
    "cm",
]
SOUP = st.lists(st.sampled_from([*PIECES, r"\begin{pmatrix}", r"\end{pmatrix}"]), max_size=12).map("".join)


@given(SOUP, SOUP)
def test_any_two_texts_can_be_compared(answer, gold):
    assert Comparison().same_answer(answer, gold) in (True, False)
    assert not Comparison().same_answer(f"({answer}, 1)", f"({gold}, 2)")


def test_the_table_in_the_docs(algebra):
    page = (Path(__file__).parents[2] / "docs/grade-replies.md").read_text()
    table = page.partition("| Type | The right answer is | Right | Wrong |\n")[2].partition("\n\n")[0]
    rows = [[re.findall("`(.+?)`", cell) for cell in line.split("|")[2:5]] for line in table.splitlines()[1:]]
    assert len(rows) == 12
    assert [misjudged(Comparison(algebra), gold, right, wrong) for (gold,), right, wrong in rows] == [[]] * 12
