from repro.core.datasets import DATASETS
from repro.grading.grader import Grader
from repro.problems.load import load_datasets


def test_every_bundled_solution_is_accepted():
    datasets = load_datasets("mini")
    assert [dataset.key for dataset in datasets] == list(DATASETS)
    with Grader(jobs=1) as grader:
        for problem in (problem for dataset in datasets for problem in dataset.problems):
            assert problem.id.startswith("mini-") and problem.solutions
            assert (problem.rating is not None) == problem.dataset.startswith("e2h-")
            for solution in problem.solutions:
                reply = (
                    f"Explanation: {solution}\nAnswer: {problem.answers[0]}" if problem.preamble else solution
                )
                assert grader.grade(problem, reply).verdict == "accepted", problem.id


def test_the_hard_answers_by_another_route():
    answers = {problem.id: problem.answers for problem in load_datasets("mini", ["aime"])[0].problems}
    assert answers["mini-remainder"] == (str(pow(7, 2025, 1000)),)
    assert answers["mini-divisors"] == (str(sum(360 % n == 0 for n in range(1, 361))),)
