from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.core.errors import ReproError
from repro.finetune.corpus import build_corpus, screened
from repro.finetune.job import Epoch
from repro.finetune.launch import encoded
from repro.finetune.plan import plan_tuning
from repro.finetune.stage import training_record
from tests.finetune.studies import study_of
from tests.tiny_model import tiny_tokenizer

EPOCH = Epoch(loss=1, device="cpu", precision="float32")


def corpus_of(study, explanations=None):
    plan = plan_tuning(study)
    examples = build_corpus(plan.problems, explanations)
    return examples, training_record(plan, examples, [EPOCH])


def test_duplicates_go_but_indentation_that_changes_the_program_counts():
    inside, outside = "for x in y:\n    a()\n    b()", "for x in y:\n    a()\nb()"
    respaced = "for  x in y:  \n\n\ta()\n\tb()\n"
    assert screened([inside, respaced, outside, " ", inside]) == [inside, outside]


@given(st.lists(st.text("ab \t\n", max_size=8), max_size=6))
def test_a_repeated_solution_adds_nothing(solutions):
    kept = screened(solutions)
    assert screened(solutions + solutions) == kept
    assert len(set(kept)) == len(kept)
    assert {"".join(each.split()) for each in kept} == {"".join(each.split()) for each in solutions} - {""}


def test_the_real_corpus_and_what_the_report_says_of_it(real_data):
    study = study_of("paper", real_data / "problems")
    examples, entry = corpus_of(study, {problem.id: "It follows." for problem in study.problems})
    assert Counter(each.dataset for each in examples) == {
        "aime": 30,
        "e2h-codeforces": 167,
        "coordination": 66,
    }
    for example in (each for each in examples if each.dataset == "coordination"):
        assert [turn.role for turn in example.messages] == ["user", "assistant", "user", "assistant", "user"]
        explanation, answer = example.reply.split("\n")
        assert explanation == "Explanation: It follows."
        assert answer.removeprefix("Answer: ") in " ".join(example.messages[-1].content.split())
    notes = " ".join(entry["notes"])
    assert "30 examples on 30 of 60" in notes and "not public" in notes and "explanations by gpt-4.1" in notes
    assert entry["unsolved"] == 30


def test_without_an_explainer_the_gold_answer_is_taught_alone_and_the_report_says_so():
    examples, entry = corpus_of(study_of(unexplained=True))
    assert [each.reply for each in examples if each.dataset == "coordination"] == [
        "Answer: Play the left card."
    ]
    assert "the gold answers alone" in " ".join(entry["notes"])


def test_an_answer_that_no_try_explained_is_left_out():
    examples, entry = corpus_of(study_of("paper", unexplained=True), {})
    assert "coordination" not in {example.dataset for example in examples}
    assert "0 examples on 0 of 1" in " ".join(entry["notes"])


CLEAN = 'problem_id,solution\nmini-divisors,"One.\nTwo."\nmini-divisors,Three.\n'
SAVED = '\ufeffMine\nProblem ID;Dataset;Solution\n\nMINI-divisors;AIME;"One.\nTwo."\nmini-divisors;;Three.\n'


@pytest.mark.parametrize(
    ("name", "content"), [("clean.csv", CLEAN), ("saved.csv", SAVED.replace("\n", "\r\n"))]
)
def test_a_users_solutions_replace_those_of_the_problems_they_cover(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    examples, entry = corpus_of(study_of(finetune={"solutions": tmp_path / name}))
    assert [each.reply for each in examples if each.problem_id == "mini-divisors"] == ["One.\nTwo.", "Three."]
    assert len([each for each in examples if each.dataset == "aime"]) == 4
    assert f"solutions from {name}" in entry["notes"][0]


@pytest.mark.parametrize(("row", "cause"), [("mini-nothing,x", "no problem"), ("mini-divisors,", "missing")])
def test_a_bad_row_of_solutions_is_refused_with_its_place(tmp_path, row, cause):
    (tmp_path / "mine.csv").write_text(f"problem_id,solution\nmini-divisors,Fine.\n{row}\n")
    with pytest.raises(ReproError, match=rf"mine.csv, row 3: .*{cause}"):
        plan_tuning(study_of(finetune={"solutions": tmp_path / "mine.csv"}))


@pytest.mark.parametrize("template", ["switch", "opens"])
def test_examples_are_encoded_as_a_rating_is_asked_with_one_bos_and_thinking_closed(tmp_path, template):
    tokenizer = tiny_tokenizer(template)
    tokenizer.save_pretrained(tmp_path)
    plan = plan_tuning(study_of(models=[str(tmp_path)]))
    examples = build_corpus(plan.problems, None)
    prompt, solution = map(tokenizer.decode, encoded(plan.bases[0], examples)[0])
    assert prompt == f"<s>[user]{examples[0].messages[0].content}<end>[assistant]<think>\n\n</think>\n\n"
    assert solution == f"{examples[0].reply}<end>"
