from itertools import combinations, permutations
from math import atan2, cos, degrees, pi, sin

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.core.records import Case
from repro.grading.code.checkers import CHECKERS, checker_for
from repro.grading.code.compare import CheckerComparison

# For each problem: an input, the stored answer, another right output, and wrong ones with their faults.
EXAMPLES = {
    "31E": ("2 9911", "HMHM", "MHHM", {"HHMM": "greatest", "HHHM": "half", "HMHMHM": "half", "hmhm": "half"}),
    "60C": (
        "3 1 1 2 2 12",
        "YES 2 12 1",
        "YES 6 4 9",
        {"YES 2 6 1": "road", "YES 6 4 0": "integer", "NO": "YES"},
    ),
    # The right directions are in fact unique.
    "270E": (
        "4 5  1 2 2  1 3 2  2 4 3  3 4 1  2 3 1",
        "0 0 0 0 1",
        "0\n0\n0\n0\n1",
        {"1 0 0 0 1": "source", "0 0 0 0 0": "conserved", "0 2 0 0 1": "integer"},
    ),
    "646B": (
        "aaaaa",
        "YES aaa",
        "YES aaaa",
        {"YES aa": "overlap", "YES aaaaa": "overlap", "YES aab": "text"},
    ),
    "820B": ("4 67", "2 1 3", "1 4 2", {"1 2 3": "closer", "1 2 1": "distinct", "2 1 5": "integer"}),
    "892D": (
        "4 1 2 3 4",
        "2 3 4 1",
        "4 1 2 3",
        {"2 1 4 3": "subset", "2 3 4 4": "permutation", "-1": "integer"},
    ),
    "1006B": ("4 2 5 1 1 4", "9 1 3", "9 3 1", {"9 1 2": "cover", "8 1 3": "'9'", "9 0 4": "integer"}),
    "1092C": ("3 a aa aa a", "PPSS", "SPSP", {"PSSP": "no string", "PPPS": "half", "PS": "half"}),
    "1141D": (
        "3 a?c ?ab",
        "3 1 2 2 3 3 1",
        "3 3 1 1 2 2 3",
        {"3 1 2 2 1 3 1": "twice", "3 1 1 2 2 3 3": "match"},
    ),
    "1333E": (
        "3",
        "1 7 9 3 2 5 4 8 6",
        "1 3 4 7 2 8 9 5 6",
        {"1 2 3 4 5 6 7 8 9": "rook", "1 " * 9: "twice"},
    ),
}


def fault(problem, given, answer, output):
    return CheckerComparison(CHECKERS[problem])(Case(given, answer), output)


def test_a_users_problem_with_the_same_id_gets_no_checker():
    assert checker_for("e2h-codeforces", "31E") and not checker_for("mine", "31E")


@pytest.mark.parametrize("problem", CHECKERS)
def test_right_and_subtly_wrong_outputs(problem):
    given, answer, other, wrong = EXAMPLES[problem]
    assert fault(problem, given, answer, answer) is None
    assert fault(problem, given, answer, other) is None
    for output, words in (wrong | {f"{other} 1": "goes on", "": "too soon"}).items():
        assert words in (fault(problem, given, answer, output) or "passed"), output


@pytest.mark.parametrize(
    ("problem", "given", "answer", "output", "words"),
    [
        ("60C", "2 1 1 2 2 3", "NO", "YES 2 3", "'NO'"),
        ("270E", "4 4  1 2 2  2 4 1  2 3 1  3 4 1", "0 0 0 0", "0 0 0 1", "conserved"),
        ("270E", "5 5  1 2 1  2 5 1  2 3 1  3 4 1  4 2 1", "", "0 0 0 0 0", "cycle"),
        ("646B", "abab", "NO", "YES ab", "'NO'"),
        ("1006B", "3 2 5 4 1", "9 1 2", "9 2 1", "stated profit"),
        ("1092C", "3 a ab ba a", "PPSS", "PSSP", "no string"),
        ("1092C", "3 a ab bc c", "PPSS", "SSPP", "no string"),
        ("1141D", "2 ab ba", "2 1 2 2 1", "1 1 2", "'2'"),
        ("1333E", "2", "-1", "1 2 3 4", "'-1'"),
    ],
)
def test_more_wrong_outputs(problem, given, answer, output, words):
    assert words in fault(problem, given, answer, output)


@given(
    st.sampled_from(sorted(CHECKERS)),
    st.lists(st.sampled_from(["1", "2", "-1", "9" * 5000, "YES", "PS", "é"])),
)
def test_no_output_crashes_a_checker(problem, tokens):
    given, answer, *_ = EXAMPLES[problem]
    assert fault(problem, given, answer, " ".join([*tokens, "?"]))


@given(st.lists(st.integers(0, 12), min_size=1, max_size=6, unique=True), st.data())
def test_892d_agrees_with_trying_every_subset(array, data):
    permuted, places = data.draw(st.permutations(array)), range(len(array))
    subsets = (subset for size in places[1:] for subset in combinations(places, size))
    right = all(sum(array[i] - permuted[i] for i in subset) for subset in subsets)
    assert (fault("892D", words([len(array), *array]), "", words(permuted)) is None) == right


@given(st.integers(3, 7), st.integers(1, 180))
def test_820b_agrees_with_measuring_the_angles(sides, wanted):
    def miss(vertices):
        (ax, ay), (bx, by), (cx, cy) = ((cos(2 * pi * v / sides), sin(2 * pi * v / sides)) for v in vertices)
        turn = abs(degrees(atan2(ay - by, ax - bx) - atan2(cy - by, cx - bx)))
        return abs(min(turn, 360 - turn) - wanted)

    triples = list(permutations(range(1, sides + 1), 3))
    best = min(triples, key=miss)
    passed = [t for t in triples if fault("820B", words([sides, wanted]), words(best), words(t)) is None]
    assert passed == [t for t in triples if miss(t) < miss(best) + 1e-6]


@given(st.integers(3, 4).flatmap(lambda side: st.permutations(range(1, side * side + 1))))
def test_1333e_agrees_with_walking_the_board(board):
    side = int(len(board) ** 0.5)

    def teleports(diagonals):
        left = [divmod(board.index(number), side) for number in range(1, len(board) + 1)]
        (row, column), paid = left.pop(0), 0
        while left:
            near = [
                (r, c)
                for r, c in left
                if r == row or c == column or (diagonals and abs(r - row) == abs(c - column))
            ]
            paid += not near
            row, column = (near or left)[0]
            left.remove((row, column))
        return paid

    assert (fault("1333E", str(side), "1", words(board)) is None) == (teleports(False) < teleports(True))


def words(values):
    return " ".join(map(str, values))
