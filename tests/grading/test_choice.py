from dataclasses import replace

import pytest

from repro.core.records import Choice, Problem
from repro.grading.choice.judge import grade_choice


def question(right, labels="ABCDEFGHI", *, texts):
    return Problem(
        "", "", "choice", "", answers=tuple(right), choices=tuple(map(Choice, labels, texts, strict=False))
    )


def extracted(problem, reply):
    return grade_choice(problem, reply, "default").extracted


MOONS = question("B", texts=["a full moon", "a new moon", "the Sun", "a half moon"])
MOVES = question(
    "C", texts=["I should Play Card 1", "Reveal Bob's rank 2 cards.", "wait.", "move away..", "No."]
)


@pytest.mark.parametrize(
    "reply",
    [
        r"\boxed{B}",
        r"\boxed{b}",
        r"\boxed{\textbf{(B)}}",
        r"\boxed{\text{B. a new moon}}",
        r"\boxed{\mathrm{B}\text{: a new moon}}",
        r"\boxed{\text{new moon}}",
        r"\boxed{A} is tempting, but \boxed{B}",
        "\\boxed{B}\n\nAnswer: it is dark then.",
        r"Answer: B, since \boxed{E = mc^2}",
        r"Answer: B, since \boxed{A = \pi r^2}",
        "\\boxed{B}\n\nIf it asked for the brightest, the answer would be A.",
        "\\boxed{B} (A common wrong answer is A.)",
        "Answer: B\n\nThis answer is better than a full moon.",
        "\\boxed{A}\n\nWait, the answer is B.",
        "Action: Action B",
        "Action: I will choose option B.",
        "Answer: It is B",
        "Answer: 👉 B ✅",
        "Therefore, option B is the best action.",
        "Answer:B",
        "answer: b)",
        "**Answer**: *B*",
        "Final Answer:\n\n**B) a new moon**",
        "### Answer\nB",
        "Answer: <B>",
        "Answer: Option B",
        "Answer: B - A full moon is bright.",
        "Answer: B, A full moon is bright.",
        "Answer: B, not C",
        "Answer: B, and C is wrong.",
        "Answer: A new moon",
        "Answer: A new moon, because a full moon is bright.",
        r"Explanation: it is dark.\nAnswer: B",
        'Action: Answer("B")',
        '{"answer": "B"}',
        "The answer is B because A is bright.",
        "The answer is a new moon.",
        "The correct option is (B).",
        "The answer is A. No, wait: the answer is B.",
        "Answer: B\nIf the answer is A, it would be bright.",
        "Answer: B\nExplanation: the other option is C.",
        "Answer is B",
        "Answer: B\nExplanation: it follows from Bob's action: he looks up.",
        "My final answer: B",
        "The answer to your second question is B.",
        "Option B is correct.",
        "So B is the correct answer.",
        "B",
        "B. a new moon\n\nIt is dark then.",
        "It is dark then, so:\n\n**B**",
    ],
)
def test_forms_of_one_answer(reply):
    assert extracted(MOONS, reply) == "B"


@pytest.mark.parametrize(
    "reply",
    [
        "Answer: B or C",
        "Answer: B, C",
        "Answer: B/C",
        "Answer: (B) and (C)",
        "Answer: B (or maybe C)",
        "Answer: either B or C",
        "Answer: B. a new moon or C. the Sun",
        "Answer: a new moon or the Sun",
        "Answer: B. the Sun",
        r"\boxed{C} or \boxed{B}",
        r"\boxed{B \text{ or } C}",
        'Answer("C") and Answer("B")',
    ],
)
def test_a_hedge_is_wrong(reply):
    assert grade_choice(MOONS, reply, "default").verdict == "wrong_answer"


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "A planet turns once a day.",
        "The answer is a matter of taste.",
        "Answer: A planet",
        "Answer: Because it is dark",
        "Answer: E",
        "Answer: not a new moon",
        "Answer: moon",
        "The answer is not B.",
        "I don't think the answer is B.",
        "Answer: B\nNo.\nAnswer: none of these",
        "A. a full moon\nB. a new moon\nC. the Sun\nD. a half moon",
        r"\boxed{\Delta B}",
        "The reaction: B",
        "Step 1: Find the answer\nB. a new moon\nC. the Sun",
    ],
)
def test_no_answer(reply):
    assert grade_choice(MOONS, reply, "default").verdict == "no_answer"


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("Action: Play Card 1.", "A"),
        ("Action: Play Card 2.", None),
        ("Action: Reveal rank 2 cards", "B"),
        ("Action: Reveal Bob’s Rank 2 cards", "B"),
        ("Action: I should wait.", "C"),
        ("Action: wait. Bob will move away.", "C"),
        ("Action: wait for Bob to move away", "C"),
        ("Action: don't wait", None),
        ("Explanation: Bob's next action: wait. Action: move away", "D"),
        ("The best action is to wait.", "C"),
        ("Action: H. wait", "C"),
        ("Answer: No, nothing was played.", "E"),
        ("Answer: There is no telling.", None),
    ],
)
def test_an_option_by_its_wording(reply, label):
    assert extracted(MOVES, reply) == label


def test_labels_that_are_also_words_or_numbers():
    nine = question("I", texts=[*(f"go to room {n}" for n in range(8)), "wait"])
    assert extracted(nine, "Action: I.") == extracted(nine, "Action: I wait") == "I"
    assert extracted(nine, "Action: I will go to room 2") == "C"
    digits = question("1", "1234", texts=["2", "3.5", "4 m", "1,000"])
    replies = ["2", "3.5", "4 m", "1,000", "(1) 2"]
    assert [extracted(digits, rf"\boxed{{{reply}}}") for reply in replies] == ["2", "2", "3", "4", "1"]


def test_options_that_differ_only_in_case_or_sign():
    problem = question("A", texts=["TT", "Tt", "-5 °C", "5 °C"])
    assert [extracted(problem, f"Answer: {text}") for text in ("Tt", "tT", "-5 °C", "5 °C")] == [
        "B",
        None,
        "C",
        "D",
    ]


def test_several_right_answers():
    problem = replace(MOONS, answers=("B", "D"))
    replies = ["D", "B", "B or D", "B or C", "A"]
    assert [grade_choice(problem, f"Answer: {r}", "default").correct for r in replies] == [True] * 3 + [
        False
    ] * 2


def test_text_tells_two_options_with_one_label_apart_except_in_the_authors_grading():
    problem = replace(question("B", "ABB", texts=["left", "right", "stay"]), decoys=(Choice("B", "right"),))
    replies = ["B", "B. stay", "stay", "B. right", "right"]
    assert [grade_choice(problem, f"Action: {r}", "default").correct for r in replies] == [True] * 3 + [
        False
    ] * 2
    assert all(grade_choice(problem, f"Action: {r}", "authors").correct for r in replies)


def test_the_authors_grading_takes_upstreams_letter():
    problem = replace(MOONS, upstream_answers=("C",))
    assert [grade_choice(problem, f"Answer: {label}", "authors").correct for label in "BC"] == [False, True]
    assert [grade_choice(problem, f"Answer: {label}", "default").correct for label in "BC"] == [True, False]
