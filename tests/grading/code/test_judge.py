from concurrent.futures import ThreadPoolExecutor

import pytest

from repro.core.records import Case, Problem
from repro.grading.code.judge import CodeJudge
from repro.grading.code.schedule import GLANCE_SECONDS
from repro.sandbox.session import SandboxFailure, Session
from tests.sandbox.runners import eventually, started_containers

DOUBLES = "print(2 * int(input()))"


def problem(*cases, question="Double it."):
    return Problem("user", "1", "code", question, tests=tuple(Case(*case) for case in cases))


FIVE = problem(*((f"{n}\r\n", f"{2 * n}\r\n") for n in range(1, 6)))


@pytest.fixture
def judge():
    with CodeJudge("local", jobs=2, cpu_seconds=0.5) as judge:
        yield judge


@pytest.fixture
def runs(monkeypatch):
    """The input and the CPU limit of each test that the sandbox ran."""
    log, run = [], Session.run

    def logging(session, program, inputs, cpu_seconds):
        outcomes = run(session, program, inputs, cpu_seconds)
        log.extend((stdin, cpu_seconds) for stdin in inputs[: len(outcomes)])
        return outcomes

    monkeypatch.setattr(Session, "run", logging)
    return log


def test_verdicts_tell_the_faults_apart(judge):
    programs = {
        "accepted": DOUBLES,
        "wrong_answer": "print(2)",
        "runtime_error": f"{DOUBLES}\nexit(1)",
        "time_limit": f"{DOUBLES}\nwhile True: pass",
        "memory_limit": "print([0] * 10 ** 10)",
        "output_limit": "print('2' * 17_000_000)",
        "no_program": "I can't solve this.",
    }
    grades = {verdict: judge.grade(FIVE, program) for verdict, program in programs.items()}
    assert [grade.verdict for grade in grades.values()] == list(programs)
    assert (grades["accepted"].extracted, grades["no_program"].extracted) == (DOUBLES, None)
    assert grades["wrong_answer"].reason == "Test 2 of 5: token 1 is '2', not '4'"


@pytest.mark.parametrize("unjudgeable", [problem(), problem(("", "x" * ((16 << 20) + 1)))])
def test_a_problem_that_cannot_be_judged_is_neither_right_nor_wrong(judge, unjudgeable):
    assert judge.grade(unjudgeable, DOUBLES).correct is None


def test_the_longest_answer_can_be_met(judge):
    assert judge.grade(problem(("", "x" * (16 << 20))), "print(end='x' * (16 << 20))").correct


def test_line_ends_reach_the_program_as_lf(judge):
    assert judge.grade(problem(("a\r\nb\r\n", "4")), "print(len(open(0, 'rb').read()))").correct


def test_output_that_is_not_text_is_a_wrong_answer(judge):
    assert judge.grade(FIVE, "import os\nos.write(1, b'\\xff')").verdict == "wrong_answer"


def test_the_gradings_differ_as_the_authors_does(judge):
    def both(problem, program):
        return [judge.grade(problem, program, grading).correct for grading in ("default", "authors")]

    assert both(FIVE, "print(min(2 * int(input()), 6))") == [False, True]
    assert both(problem(("", "1\r\n2\r\n")), "print(1)\nprint(2)") == [True, False]
    assert both(problem(("", "1 2\r\n")), "print(1, '', 2)") == [True, False]
    assert both(FIVE, f"{DOUBLES}\nexit(1)") == [False, False]


@pytest.mark.parametrize("order", [("default", "authors"), ("authors", "default")])
def test_no_test_is_run_twice_across_gradings_replies_and_threads(judge, runs, order):
    replies = [DOUBLES, f"Here:\n```python\n{DOUBLES}\n```"] * 4
    with ThreadPoolExecutor(4) as threads:
        for grading in order:
            assert all(threads.map(lambda reply, g=grading: judge.grade(FIVE, reply, g).correct, replies))
    assert sorted(stdin for stdin, _ in runs) == [b"1\n", b"2\n", b"3\n", b"4\n", b"5\n"]


def test_problems_with_one_id_do_not_share_verdicts(judge):
    any_case = problem(("", "YES"), question="Print it in any case.")
    grades = [
        judge.grade(each, "print('yes')") for each in (any_case, problem(("", "YES")), problem(("", "yes")))
    ]
    assert [grade.correct for grade in grades] == [True, False, True]


def test_a_cheap_failure_is_found_before_a_time_out_is_paid_for(judge, runs):
    assert judge.grade(FIVE, "n = int(input())\nwhile n == 1: pass\nprint(4)").verdict == "wrong_answer"
    assert {limit for _, limit in runs} == {GLANCE_SECONDS}


def test_a_slow_test_gets_its_full_time(judge):
    program = "import time\nn = int(input())\nwhile n == 2 and time.process_time() < 0.2: pass\nprint(2 * n)"
    assert judge.grade(FIVE, program).correct


def test_comments_and_layout_make_no_new_program(judge, runs):
    laid_out = "# Double it.\nprint(2*int(\n    input()))  # done"
    grades = [judge.grade(FIVE, program) for program in (DOUBLES, f"```python\n{laid_out}\n```")]
    assert [(grade.correct, grade.extracted) for grade in grades] == [(True, DOUBLES), (True, laid_out)]
    assert len(runs) == 5


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("import sys\nprint(sys._getframe().f_lineno)", "import sys\n\nprint(sys._getframe().f_lineno)"),
        (
            "import warnings as w\nwith w.catch_warnings(record=True) as n:\n w.warn('x')\n w.warn('x')\nprint(len(n))",
            "import warnings as w\nwith w.catch_warnings(record=True) as n:\n w.warn('x');w.warn('x')\nprint(len(n))",
        ),
        ("# coding: latin-1\nprint(len('é'))", "print(len('é'))"),
        ("print(2)", "print(2.0)"),
        ("'2'\nprint(__doc__)", "'3'\nprint(__doc__)"),
        ("print(len(f'{1=}') - 1)", "print(len(f'{1 =}') - 1)"),
    ],
)
def test_programs_that_only_look_alike_are_each_judged(judge, right, wrong):
    grades = [judge.grade(problem(("", "2")), f"```python\n{program}\n```") for program in (right, wrong)]
    assert [grade.correct for grade in grades] == [True, False]


TWELVE = problem(*((f"{n}", f"{2 * n}") for n in range(1, 13)))


def slow_from_4(fails_at):
    return f"""import time
n = int(input())
while 4 <= n <= 8 and time.process_time() < 0.15: pass
print(2 * n * (n not in {fails_at}))"""


def test_a_slow_program_meets_first_the_test_that_failed_others(judge, runs):
    judge.grade(TWELVE, "n = int(input())\nprint(2 * n * (n != 11))")
    runs.clear()
    assert judge.grade(TWELVE, slow_from_4({11})).reason.startswith("Test 11 ")
    assert [int(stdin) for stdin, _ in runs] == [1, 2, 3, 4, 11]


def test_a_quick_programs_reason_is_its_first_failure_whatever_came_before(judge):
    judge.grade(TWELVE, "n = int(input())\nprint(2 * n * (n != 11))")
    assert judge.grade(TWELVE, "n = int(input())\nprint(2 * n * (n < 7))").reason.startswith("Test 7 ")


def test_a_test_that_breaks_the_sandbox_is_not_brought_forward_again(judge, monkeypatch):
    judge.grade(TWELVE, "n = int(input())\nprint(2 * n * (n != 11))")
    run = Session.run

    def breaks_at_11(session, program, inputs, cpu_seconds):
        if inputs[0] == b"11":
            raise SandboxFailure("it broke")
        return run(session, program, inputs[:1], cpu_seconds)

    monkeypatch.setattr(Session, "run", breaks_at_11)
    assert judge.grade(TWELVE, slow_from_4({4})).reason.startswith("Test 4 ")


def test_a_broken_sandbox_is_no_wrong_answer_and_is_not_remembered(judge, monkeypatch):
    def broken(*_):
        raise SandboxFailure("it broke")

    with monkeypatch.context() as patch:
        patch.setattr(Session, "run", broken)
        grade = judge.grade(FIVE, DOUBLES)
    assert (grade.correct, grade.reason) == (None, "The sandbox failed: it broke")
    assert judge.grade(FIVE, DOUBLES).correct


def test_a_program_is_judged_rightly_although_its_container_is_killed(docker_client):
    waits = "import time\nn = int(input())\ntime.sleep(1.5 * (n == 5))\nprint(2 * n)"
    with (
        started_containers() as started,
        CodeJudge("docker", jobs=1) as judge,
        ThreadPoolExecutor() as threads,
    ):
        judge.prepare()
        grading = threads.submit(judge.grade, FIVE, waits)
        eventually(lambda: len(docker_client.api.top(started[0])["Processes"]) > 2)
        docker_client.api.kill(started[0])
        assert grading.result().correct
        docker_client.api.kill(started[-1])  # and while it waits for work
        assert judge.grade(FIVE, DOUBLES).correct
    assert len(started) == 3
