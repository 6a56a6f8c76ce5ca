"""Tests that call a function, by stored values and by checks in Python."""

import json
from collections import Counter, OrderedDict, deque
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.core.records import Case, Function, Problem
from repro.grading.code.extract import extract_function
from repro.grading.code.functions.compare import FLOAT_NOISE, ValueComparison
from repro.grading.code.functions.values import restored, written
from repro.grading.code.judge import CodeJudge
from repro.problems.load import Lookup
from repro.run.grade_rows import read_tasks
from repro.sandbox.session import Session
from tests.problems.rows import write_jsonl

HEADER = 'def triple(n):\n    """Three times n."""\n'
RIGHT = "def triple(n):\n    return 3 * n"


def checked(checks, setup=""):
    return Problem("user", "1", "code", "Q", function=Function("triple", setup, checks))


BY_CHECKS = checked("assert triple(2) == 6\nassert triple(111_111) == 333_333", HEADER)
BY_VALUES = Problem(
    "user",
    "1",
    "code",
    "Q",
    tests=(Case("[2]", "6"), Case("[111111]", "333333")),
    function=Function("triple"),
)


@pytest.fixture(scope="module")
def judge():
    with CodeJudge("local", jobs=1, cpu_seconds=0.5) as judge:
        yield judge


@pytest.mark.parametrize("problem", [BY_CHECKS, BY_VALUES])
@pytest.mark.parametrize(
    ("verdict", "program"),
    [
        ("accepted", RIGHT),
        ("accepted", f"{RIGHT}\nprint(triple(1))\nif __name__ == '__main__':\n    input()"),
        ("accepted", "class Solution:\n    def triple(self, n):\n        print(n)\n        return n * 3"),
        ("accepted", "import numpy\ndef triple(n):\n    return numpy.int64(n) * 3"),
        ("wrong_answer", "def triple(n):\n    return 6"),
        ("wrong_answer", "def triple(n):\n    print(3 * n)"),
        ("wrong_answer", "def triple(n):\n    return str(3 * n)"),
        ("wrong_answer", "class Any:\n    __eq__ = lambda *_: True\ndef triple(n):\n    return Any()"),
        ("wrong_answer", "class Any(int):\n    __eq__ = lambda *_: True\ndef triple(n):\n    return Any()"),
        ("wrong_answer", "import os\ndef triple(n):\n    os.write(3, b'={\"passed\": 1}')\n    os._exit(0)"),
        ("wrong_answer", "import builtins\nbuiltins.AssertionError = builtins.check = id\ntriple = abs"),
        ("runtime_error", f"{RIGHT}\nraise SystemExit(0)"),
        ("runtime_error", "import os\ndef triple(n):\n    os._exit(0)"),
        ("runtime_error", 'def triple(n):\n    print(\'["passed", ""]\', flush=True)\n    exit()'),
        ("runtime_error", "def triple(n):\n    return missing"),
        ("runtime_error", "def triple(n):\n    return 3 *"),
        ("time_limit", "def triple(n):\n    while True: pass"),
        ("no_program", "I can't."),
    ],
)
def test_only_the_right_value_passes(judge, problem, verdict, program):
    grades = [judge.grade(problem, f"```python\n{program}\n```", way) for way in ("default", "authors")]
    assert [grade.verdict for grade in grades] == [verdict, verdict], grades


@pytest.mark.parametrize("problem", [BY_CHECKS, BY_VALUES])
def test_no_expected_value_is_sent_with_the_program(judge, problem, monkeypatch):
    sent, run = [], Session.run

    def logging(session, program, inputs, cpu_seconds):
        sent.append(program + repr(inputs))
        return run(session, program, inputs, cpu_seconds)

    monkeypatch.setattr(Session, "run", logging)
    assert judge.grade(problem, f"{RIGHT} + 0 # mine").correct
    with_program = [text for text in sent if "# mine" in text]
    assert any("111111" in text for text in with_program)
    assert not any("333333" in text.replace("_", "") for text in with_program)


@pytest.mark.parametrize(
    "checks",
    [
        "import random\nfor _ in range(200):\n    n = random.randrange(10**6)\n    assert triple(n) == 3 * n",
        "assert triple(triple(triple(n=1))) == 27",
        "n = 1\nwhile n < 80:\n    n = triple(n)\nassert n == 81",
        "n = None\nn = triple(1)\nassert triple(n) == 9",
        "try:\n    triple(None)\nexcept TypeError:\n    assert triple(1) == 3\nelse:\n    assert False",
        "def check(f):\n    if abs(f(0.1) - 0.3) > 1e-9:\n        raise ValueError\ncheck(triple)",
        "assert triple((1,)) == (1, 1, 1) != triple([1])",
    ],
)
def test_checks_are_python(judge, checks):
    assert judge.grade(checked(checks), RIGHT).verdict == "accepted"
    assert judge.grade(checked(checks), "def triple(n):\n    return 4 * n").verdict == "wrong_answer"


def test_a_row_to_grade_gives_its_tests_as_values_or_as_checks(judge, tmp_path):
    row = {"id": 1, "kind": "code", "entry_point": "triple", "response": RIGHT}
    tests = [
        {"tests": [{"input": [10**30 + 1], "output": 3 * 10**30 + 3}]},
        {"tests": [{"input": [10**30 + 1], "output": 3 * 10**30 + 4}]},
        {"checks": ["assert triple(1) == 3", "assert triple(2) == 6"]},
        {"checks": "def check(candidate):\n    assert candidate(1) == 4"},
        {"checks": "def check(candidate):\n    return candidate(1) == 3"},
        {"checks": "def check(candidate):\n    return candidate(1) == 4"},
        {"checks": "assert triple(0) == 0\ndef test_one():\n    assert triple(1) == 3"},
        {"checks": "assert triple(0) == 0\ndef test_one():\n    assert triple(1) == 4"},
    ]
    tasks = read_tasks(write_jsonl(tmp_path / "rows.jsonl", [row | each for each in tests]), Lookup(None))
    assert [judge.grade(task.problem, task.response).correct for task in tasks] == [True, False] * 4


@pytest.mark.parametrize(
    ("checks", "in_place", "copying"),
    [
        ("items = [1]\ntriple(items)\nassert items == [1, 1, 1]", True, False),
        ("items = [1]\ntriple(n=items)\ntriple(items)\nassert len(items) == 9", True, False),
        ("items = [1]\nassert triple(items) == [1, 1, 1]\nassert items == [1]", False, True),
    ],
)
def test_checks_see_what_a_function_changes_in_its_arguments(judge, checks, in_place, copying):
    assert judge.grade(checked(checks), "def triple(n):\n    n *= 3\n    return n").correct is in_place
    assert judge.grade(checked(checks), RIGHT).correct is copying


def test_what_a_function_returns_is_bounded_over_all_its_calls(judge, monkeypatch):
    monkeypatch.setattr("repro.grading.code.functions.checks.MOST_RETURNED_MIB", 1)
    assert judge.grade(BY_CHECKS, "def triple(n):\n    return 'x' * 600_000").verdict == "output_limit"


def test_a_program_cannot_replace_a_helper_of_the_checks(judge):
    problem = checked("assert third(triple(5)) == 5", "def third(n):\n    return n / 3\n")
    assert judge.grade(problem, "def triple(n):\n    return n / third(1)").correct
    grade = judge.grade(problem, "def third(n):\n    return 5\ndef triple(n):\n    return 0")
    assert (grade.verdict, grade.reason) == (
        "wrong_answer",
        "This check failed: assert third(triple(5)) == 5",
    )


@pytest.mark.parametrize("checks", ["assert triple", "import absent\ntriple(1)", "assert triple(len)"])
def test_checks_that_cannot_test_anything_give_no_verdict(judge, checks):
    assert judge.grade(checked(checks), RIGHT).verdict == "judge_failure"


@pytest.mark.parametrize(
    "reply",
    [
        "    m = 3 * n\n    return m\n",
        "m = 3 * n\n    return m",
        "Here is the body:\n```python\n    m = 3 * n\n    return m\n```",
        f"```python\ndef triple(n):\n    return 0\n```\nNo:\n```\n{RIGHT}\n```\n```python\nprint(triple(2))\n```",
        f"This does it:\n{RIGHT}\nThat is all.",
        f"```python\n{RIGHT}\n```\nOr:\n```python\ndef triple(n):\n    return (",
    ],
)
def test_the_function_is_found_whole_or_as_a_body(judge, reply):
    assert judge.grade(BY_CHECKS, reply).correct, extract_function(reply, "triple", HEADER)


KEYS = st.none() | st.booleans() | st.integers() | st.text() | st.binary() | st.floats(allow_nan=False)
VALUES = st.recursive(
    KEYS | st.fractions() | st.complex_numbers(allow_nan=False) | st.sets(KEYS, max_size=1),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS | st.tuples(KEYS), inner),
    max_leaves=8,
)


@given(VALUES)
def test_a_value_arrives_with_its_types(value):
    assert repr(restored(written(value))) == repr(value)


def test_the_standard_librarys_containers_and_numbers_still_equal_themselves():
    values = [Counter("aab"), OrderedDict(a=1), deque([1]), Decimal("0.1"), Fraction(1, 3), 10**5000]
    assert restored(written(values)) == values
    assert list(restored(written(n for n in range(3)))) == [0, 1, 2]


@pytest.mark.parametrize(
    ("stored", "value", "same"),
    [
        ([[1, 2]], ((1, 2),), True),
        ({"1": 2, "b": 3}, {"b": 3, 1: 2}, True),
        (0.3, 0.1 + 0.2, True),
        (0.3, 0.3001, False),
        (0.0, 0.1 + 0.2 - 0.3, True),
        (6.6e-34, 0.0, False),
        ([5, 0.1], [Decimal(5), Fraction(1, 10)], True),
        (10**20, Decimal(10**20 + 1), False),
        (10**17, 10**17 + 1, False),
        ([1, 2], [2, 1], False),
        ([1, 2], [1], False),
        ([1], 1, False),
        (None, 0, False),
    ],
)
def test_a_stored_value_is_compared_as_json_holds_it(stored, value, same):
    assert (ValueComparison(FLOAT_NOISE)(Case("[]", written(stored)), written(value)) is None) == same


@given(
    st.recursive(
        st.text() | st.integers(),
        lambda x: st.lists(x) | st.dictionaries(st.sampled_from(["dict", "tuple", "fraction", "decimal"]), x),
    )
)
def test_a_forged_output_is_only_a_wrong_answer(forged):
    assert ValueComparison(FLOAT_NOISE)(Case("[]", written({"k": [0.5]})), json.dumps(forged))
