"""Real problems and programs. `benchmarks.judge_agreement` runs the slow ones too."""

import json
import random

import pytest

from benchmarks.judge_data import codeforces, recorded
from repro.grading.code.checkers import CHECKERS
from repro.grading.code.compare import TokenComparison, Tolerance, comparison_for
from repro.grading.code.judge import CodeJudge


@pytest.fixture(scope="module")
def problems(real_data):
    return codeforces(real_data)


@pytest.fixture(scope="module")
def human_outputs(real_data):
    with (real_data / "problems/e2h_codeforces.jsonl").open() as lines:
        rows = [json.loads(line) for line in lines]
    return {f"{r['contest_id']}{r['problem_index']}": [r[f"outputs_{n}"] for n in range(3)] for r in rows}


def test_only_the_known_problems_are_compared_loosely(problems):
    loose = {
        id_: how for id_, problem in problems.items() if (how := comparison_for(problem)) != TokenComparison()
    }
    assert set(loose) == {*CHECKERS, "492B", "808B"}
    assert loose["492B"] == TokenComparison(Tolerance(1e-9, 1e-9))
    assert loose["808B"] == TokenComparison(Tolerance(1e-6, 1e-6))


def test_every_stored_answer_and_human_output_passes(problems, human_outputs):
    for id_, problem in problems.items():
        compare = comparison_for(problem)
        for outputs in ([case.output for case in problem.tests], *human_outputs[id_]):
            assert not any(
                compare(case, output) for case, output in zip(problem.tests, outputs, strict=True)
            ), id_


@pytest.mark.parametrize("id_", CHECKERS)
def test_a_stored_answer_without_its_last_token_fails(problems, id_):
    compare = comparison_for(problems[id_])
    assert all(compare(case, " ".join(case.output.split()[:-1])) for case in problems[id_].tests)


def test_a_sample_of_the_reference_verdicts_agrees(problems, real_data):
    easier = sorted(problems, key=lambda id_: problems[id_].rating)[:15]  # whose programs end quickly
    rows = [row for row in recorded(real_data, "reference_verdicts") if row["problem_id"] in easier]
    rows = random.Random(0).sample(rows, 30)
    assert {row["expected"] for row in rows} == {True, False}
    with CodeJudge("local") as judge:
        for row in rows:
            assert judge.grade(problems[row["problem_id"]], row["response"]).correct == row["expected"], row[
                "id"
            ]
