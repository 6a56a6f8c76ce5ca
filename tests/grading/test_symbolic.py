from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil

from repro.core.records import Problem
from repro.grading.maths.judge import grade_math
from repro.grading.maths.symbolic import Algebra


def workers():
    return [
        child for child in psutil.Process().children() if any("symbolic_worker" in w for w in child.cmdline())
    ]


def test_threads_share_it_text_is_never_run_and_a_huge_power_ends(tmp_path):
    others, witness = workers(), tmp_path / "ran"
    with closing(Algebra(cpu_seconds=1.5)) as algebra, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(algebra.equal, ["2^3", "3^2", "1+7", r"\sqrt{64}"], "8888")) == [
            True,
            False,
            True,
            True,
        ]
        program = f"open({str(witness)!r}, 'w')"
        for text in (
            program,
            rf"\text{{{program}}}",
            rf"\frac{{{program}}}{{1}}",
            rf"\{{\text{{{program}}}, 1\}}",
        ):
            assert not algebra.equal(text, "8")
        assert not witness.exists()
        assert not algebra.equal("9^{9^{9^{9}}} + 1", "8")
        assert algebra.equal(r"2 \cdot 4", "8")
    assert workers() == others


def test_a_killed_process_is_a_failure_of_the_judge_and_not_a_wrong_answer():
    others, problem = workers(), Problem("", "", "math", "", answers=("8",))
    with closing(Algebra()) as algebra, ThreadPoolExecutor(1) as pool:
        grade = pool.submit(grade_math, problem, r"\boxed{2^3}", algebra)
        while not (started := [worker for worker in workers() if worker not in others]):
            pass
        started[0].kill()
        assert grade.result().verdict == "judge_failure"


def test_plain_values_never_start_it():
    with closing(Algebra()) as algebra:
        others = workers()
        for gold in ("12", "3/4", "1e-9", "5 cm", "2, 7", "(0, 1]", "x = 3", "Oslo"):
            for answer in (
                "12",
                r"\frac{3}{5}",
                r"2 \times 10^{-9}",
                r"5 \text{ km}",
                "7, 3",
                "[0, 1]",
                "Bern",
            ):
                grade = grade_math(
                    Problem("", "", "math", "", answers=(gold,)), rf"\boxed{{{answer}}}", algebra
                )
                assert grade.correct == (answer == gold)
        assert workers() == others
