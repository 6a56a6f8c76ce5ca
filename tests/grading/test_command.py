"""`repro grade`."""

import json
import subprocess
import sys
import threading

import pytest

import repro
from repro.core.errors import ReproError
from repro.core.records import Problem
from repro.grading.grade import Grade
from repro.problems.load import Lookup
from repro.run.grade_rows import GradingRow, grade_in_order, read_tasks
from tests.problems.rows import aime_row, write_jsonl

MATH = {"id": 1, "kind": "math", "answer": 5, "response": r"\boxed{5}"}
CODE = {
    "id": "echo",
    "kind": "code",
    "tests": [{"input": "1\n", "output": "1\n"}],
    "response": "print(input())",
}
NAMED = {"id": "named", "dataset": "AIME", "problem_id": "2024-3", "response": "The answer is 25."}


def test_rows_of_every_kind_come_out_in_order(cli, tmp_path):
    write_jsonl(tmp_path / "aime_2024.jsonl", [aime_row(3)])
    mini = {"id": "mini", "dataset": "e2h-arc", "problem_id": "mini-fish", "response": "Answer: a cat"}
    rows = write_jsonl(
        tmp_path / "rows.jsonl", [CODE, MATH, NAMED, mini, CODE | {"tests": []}, MATH | {"response": None}]
    )
    done = cli("grade", rows, "--data", tmp_path, "--jobs", 2)
    assert [tuple(json.loads(line).values())[:3] for line in done.stdout.splitlines()] == [
        ("echo", True, "accepted"),
        (1, True, "accepted"),
        ("named", True, "accepted"),
        ("mini", False, "wrong_answer"),
        ("echo", None, "judge_failure"),
        (1, False, "no_answer"),
    ]
    assert (done.returncode, done.stderr.splitlines()[-1]) == (0, "3 right, 2 wrong, 1 could not be judged.")


def test_the_python_api_takes_answers_of_any_type():
    for gold, answer in (
        ("Oslo", r"\text{oslo}"),
        ("4,7", "7, 4"),
        ("58,500", "58500"),
        ("2 + 2\n#### 4", "4"),
    ):
        assert repro.grade(rf"\boxed{{{answer}}}", {"kind": "math", "answer": gold}).correct
        assert not repro.grade(r"\boxed{4.7}", {"kind": "math", "answer": gold}).correct


def test_a_bad_row_is_refused_before_any_result(cli, tmp_path):
    done = cli(
        "grade",
        write_jsonl(tmp_path / "rows.jsonl", [MATH] * 600 + [NAMED]),
        env={"REPRO_CACHE": str(tmp_path)},
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert "rows.jsonl, row 601: it needs the problems of aime. Pass --data DIR" in done.stderr


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (NAMED | {"problem_id": "2024-4"}, "aime has no problem '2024-4'"),
        (NAMED | {"dataset": "gsm8k"}, "there is no data set 'gsm8k'"),
        ({"id": 1, "response": ""}, "it names no problem"),
        ({"id": 1, "kind": "math", "answer": 5, "reply": "5"}, "response is missing"),
    ],
)
def test_refusals(tmp_path, row, message):
    write_jsonl(tmp_path / "aime_2024.jsonl", [aime_row(3)])
    with pytest.raises(ReproError, match=f"row 1: {message}"):
        list(read_tasks(write_jsonl(tmp_path / "rows.jsonl", [row]), Lookup(tmp_path)))


def test_a_pipe_gets_each_result_before_it_sends_the_next_row():
    command = [sys.executable, "-m", "repro", "grade", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for id_ in range(2):
            print(json.dumps(MATH | {"id": id_}), file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["id"] == id_
    assert process.returncode == 0


def test_programs_are_judged_at_once_and_reported_in_order():
    second_done = threading.Event()

    class FirstWaitsForSecond:
        jobs = 2

        def grade(self, problem, response, grading):
            second_done.set() if response == "second" else second_done.wait(60)
            return Grade("accepted" if second_done.is_set() else "time_limit", response)

    tasks = [GradingRow(name, Problem("", "", "code", ""), name) for name in ("first", "second")]
    grades = [grade for _, grade in grade_in_order(tasks, FirstWaitsForSecond(), "default")]
    assert grades == [Grade("accepted", "first"), Grade("accepted", "second")]
