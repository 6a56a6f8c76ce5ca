"""The math and choice graders on real questions, and on replies that other people's models wrote."""

import gzip
import json
import re
from collections import Counter

import pytest

from repro.core.records import Choice, Problem
from repro.grading.choice.judge import grade_choice
from repro.grading.grader import Grader
from repro.problems.load import load_datasets
from tests.conftest import lacking

FIELD_FORMS = [
    "Explanation: it follows.\n{field}: {label}",
    "Explanation: it follows.\n{field}:{text}",
    "Explanation: it follows. {field}: {label}. {text}",
    "Explanation: it follows.\\n{field}:<{text}>",
    "**Explanation:** the action is clear.\n\n**{field}:** **{label}. {text}**",
    "Analysis: Bob's next action: wait.\n{field}: ({label}) {text}\n",
    "{field}:\n{label}) {lower}\nExplanation: A is worse.",
]
BOX_FORMS = [r"\boxed{{{label}}}", r"\boxed{{\text{{{label}. {text}}}}}", "The answer is {label}: {text}"]


def rows(path):
    with gzip.open(path) as file:
        return [json.loads(line) for line in file]


def test_every_coordination_option_in_every_form(real_data):
    (dataset,) = load_datasets(real_data / "problems", ["coordination"])
    misread = []
    for problem in dataset.problems:
        field = "Action" if "Action:" in problem.preamble[2].content else "Answer"
        for choice in problem.choices:
            for form in FIELD_FORMS:
                reply = form.format(
                    field=field, label=choice.label, text=choice.text, lower=choice.text.lower()
                )
                told_apart = "{text}" in form or "{lower}" in form
                right = choice.label in problem.answers and not (told_apart and choice in problem.decoys)
                grade = grade_choice(problem, reply, "default")
                if (grade.extracted, grade.correct) != (choice.label, right):
                    misread.append((problem.id, reply, grade))
    assert len(dataset.problems) == 198
    assert misread == []


def test_every_arc_challenge_option_in_every_form(real_data):
    misread = []
    for row in map(
        json.loads, (real_data / "outputs/arc_challenge_questions.jsonl").read_text().splitlines()
    ):
        choices = tuple(map(Choice, row["choices"]["label"], row["choices"]["text"], strict=True))
        problem = Problem("", row["id"], "choice", "", answers=(row["answerKey"],), choices=choices)
        for label, text in choices:
            replies = (form.format(label=label, text=text) for form in BOX_FORMS)
            misread += [r for r in replies if grade_choice(problem, r, "default").extracted != label]
    assert misread == []


def test_aime_replies_differ_from_the_publisher_only_where_it_graded_the_thinking(real_data):
    recorded = rows(real_data / "outputs/aime.jsonl.gz")
    with Grader() as grader:

        def right(row, text):
            return grader.grade(Problem("", "", "math", "", answers=(row["gold"],)), text).correct

        differing = [row for row in recorded if right(row, row["response"]) != row["publisher_correct"]]
        assert (len(recorded), len(differing)) == (390, 5)
        for row in differing:
            thinking, _, visible = row["response"].removeprefix("<think>").partition("</think>")
            assert right(row, thinking.replace("<think>", "")) and "boxed" not in visible


def test_arc_replies_differ_from_the_publisher_only_where_it_took_a_withdrawn_answer(real_data):
    outcomes = Counter()
    for row in rows(real_data / "outputs/arc.jsonl.gz"):
        choices = tuple(Choice(*found) for found in re.findall(r"(?m)^ +(\w): (.*)", row["choices"]))
        problem = Problem("", "", "choice", "", answers=(row["correct_answer"],), choices=choices)
        agrees = grade_choice(problem, row["response"], "default").correct == (row["score"] == "1")
        outcomes[
            "agrees" if agrees else "withdrawn" if "None of the Above" in row["response"] else "other"
        ] += 1
    assert outcomes == {"agrees": 898, "withdrawn": 2}


@pytest.mark.parametrize("suffix", ["", "-kinds"])
def test_the_cases_that_other_graders_get_wrong(cli, grading_cases, tmp_path, suffix):
    path = grading_cases.with_stem(grading_cases.stem + suffix)
    if not path.exists():
        lacking(f"put {path.name} beside the file that REPRO_TEST_CASES names")
    cases = [row for row in map(json.loads, path.read_text().splitlines()) if row["kind"] != "code"]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, cases)))
    results = map(json.loads, cli("grade", tmp_path / "rows.jsonl").stdout.splitlines())
    assert [(row["id"], row["correct"]) for row in results] == [(row["id"], row["expected"]) for row in cases]
