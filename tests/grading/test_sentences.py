"""Where a reply gives its answer, in any language."""

import pytest

import repro
from repro.core.records import Choice, Problem
from repro.grading.grader import Grader

QUESTION = "A bus has 40 seats and 6 are empty. How many are taken?"
METALS = ["oak", "wool", "glass", "chalk", "cork", "silk", "clay", "wax", "tin", "salt"]


@pytest.fixture(scope="module")
def grader():
    with Grader() as grader:
        yield grader


def misgraded(grader, problem, right, wrong):
    return [reply for reply in right + wrong if grader.grade(problem, reply).correct != (reply in right)]


# Each row has the right answer, then replies that give it, then replies that don't.
MATH = {
    "the last sentence": (
        "34",
        [
            "40 - 6 = 34\n#### 34",
            "Six are empty. That leaves 34 seats.",
            "With 6 empty, 34 of the 40 seats are taken.",
            "Of 50 tickets, **34** were used",
            "Six are empty, so 40 - 6 = 34.",
            "Taken = 40 seats - 6 seats = 34 seats.",
            "So 34 are taken. I hope this helps!",
            "It is 34, not 35.",
            "The fare is $34.",
            "We subtract:\n\\[\n40 - 6 = 34\n\\]",
            "Total: 34",
            "#### 34\nHave a good day",
            "If 6 are empty, then 40 - 6 = 34 are taken.",
            "<answer>34</answer>",
            "<|begin_of_box|>34<|end_of_box|>",
            "So 34 are taken.<|im_end|>",
        ],
        [
            "There are 34 in front. Behind them there are",
            "The first row has 34",
            "Is it 34?",
            "Hmm, 34 seems too low.",
            "It might be 34.",
            "It isn't 34.",
            "If it were 34, the sum would be odd.",
            "More than 34 are taken.",
            "Either 33 or 34 are taken.",
            "Between 30 and 34 are taken.",
            "There are 34 or more.",
            "It is 34 thousand.",
            "It is 34 and a half.",
            "It is the square root of 34.",
            "It is -34.",
            "I get 34. That is wrong.",
            "There are 34 rows. I cannot solve this.",
            "There are 34 rows. So 68 are taken.",
            "#### 34. Add them",
            "#### 34\nNo, there are 35.",
        ],
    ),
    "other languages": (
        "34",
        [
            "Il reste donc 34 places.",
            "Die Antwort lautet 34",
            "La respuesta es 34. Espero que te sirva.",
            "Ответ: 34",
            "Antwort: 34\n\nDenn 41 minus 7 ist 34.",
            "Итак, занято 34 места.",
            "答えは34です。",
            "정답은 34입니다.",
            "所以一共有34个座位。",
            "答案不是 35，而是 34。",
            "Jibu ni 34.",
            "الإجابة هي ٣٤.",
            "उत्तर 34 है।",
        ],
        [
            "Die Antwort ist nicht 34.",
            "La réponse n'est pas 34.",
            "Ответ не 34.",
            "答案不是34。",
            "答えは34ではありません。",
            "答案是34万。",
            "答案是 33 或 34。",
            "Es sind 33 oder 34.",
            "Quizás sea 34.",
            "¿Es 34?",
        ],
    ),
    "statements": (
        "34",
        [
            "The answer is 34, since 6 are empty.",
            "The answer is 34 and I am sure.",
            "The answer is 34 (40 - 6).",
            "Final answer: The number of seats is 34.",
            "The answer is 33. Wait, I miscounted: it is 34.",
            "\\boxed{33}. Actually, the answer is 34.",
            "The answer is 34!",
        ],
        [
            "The answer is 34, 35.",
            "The answer is 34 and 35.",
            "The answer is 34; 35",
            "The answer is 34, or 35.",
            "The answer is 34 (or 35).",
            "The answer is 34. Or maybe 35.",
            "The answer is 34, but 35 works too.",
            "The answer is 34. No, the answer is not 34.",
            "The answer is 34 to 36.",
            "The answer is 34 hours 20 minutes.",
            "The answer is 34 million.",
            "The answer is $34!$",
            "The answer is 34 factorial.",
            "The answer is 34k.",
            "The answer is 34. Wait, I miscounted: it is 35.",
            "\\boxed{34}. Actually, the answer is 35.",
        ],
    ),
    "several boxes for one value": (
        "34",
        [
            r"I had \boxed{33}, but it is \boxed{34}.",
            r"\boxed{33}, or rather \boxed{34}",
            r"With $m = \boxed{30}$ and $n = \boxed{4}$, so $m + n = \boxed{34}$.",
            r"It is \boxed{\frac{30}{4}}, and m + n = \boxed{34}.",
            r"I had \boxed{33}; on recounting I get \boxed{34}.",
            r"The rows hold \boxed{17}. Both together hold \boxed{34}.",
            "\\boxed{33}\n\n**Final Answer**\n\\boxed{34}",
            r"\boxed{34}, that is, \boxed{34.0}",
        ],
        [
            r"\boxed{33}, \boxed{34}",
            r"\boxed{33} oder \boxed{34}",
            r"\boxed{33} y también \boxed{34}",
            r"It is \boxed{33}. Or it could be \boxed{34}.",
            r"It is \boxed{33}, but maybe \boxed{34}.",
            "- $x = \\boxed{33}$\n- $x = \\boxed{34}$",
            r"\boxed{34} or 35",
            "1. \\boxed{33}\n2. \\boxed{34}",
            r"It is not \boxed{34}.",
        ],
    ),
    "afterthoughts": (
        "34",
        [
            r"\boxed{17}. Wait, I forgot to double it. So the total is 34.",
            "\\boxed{43}\n\nCorrection: 34",
            "The answer is 43. No, it's 34.",
            "\\boxed{34}\nOne might get 46. That is wrong.",
            r"\boxed{34}. One might get 46, but that is wrong.",
            "\\boxed{34}\n\nWait, is that right? Yes.",
            "\\boxed{34}\n\nWait, no other case remains.",
            "The answer is 34, but it is worth noting that 17 is prime.",
            "The answer is 34, since 2 doors are also shut.",
        ],
        [
            "\\[\n\\boxed{34}\n\\]\n\nWait, that's not right. We counted",
            r"So \boxed{34}. However, this is incorrect.",
            "\\boxed{34}\nSorry, I made a mistake.",
            "\\boxed{1}\nFinal answer: 34. Wait, that's wrong.",
            r"\boxed{34} counts some twice. The correct count is 17.",
            r"答案是 \boxed{34}。等等，算错了。",
            "The answer is 34. Actually no, it's 43.",
            "The answer is 34 (wait, it is 43).",
            "The answer is 34. I meant 43.",
            "Many think the answer is 34, but it is 43.",
            r"\boxed{34}, but it might be 33.",
            r"\boxed{33}, but it might be 34.",
        ],
    ),
    "values that are no answer": (
        "34",
        [
            r"It is \boxed{34} rather than \boxed{33}.",
            r"Answer - \boxed{34}",
            "40 - 6\n34",
            '{"answer": 34}',
            '{"steps": "40 less 6", "answer": "34", "confidence": 0.9}',
        ],
        [
            r"It is \boxed{33} rather than \boxed{34}.",
            r"Es ist nicht \boxed{34}.",
            r"It is $-\boxed{34}$.",
            "The candidates are:\n32\n33\n34",
        ],
    ),
    "lists": (
        "-2, 5, 9",
        [
            "The answer is 9, -2 and 5.",
            "Answer: $x = -2$, $x = 5$, or $x = 9$",
            "Las raíces son -2, 5 y 9.",
            r"They are \boxed{5}, \boxed{9} and \boxed{-2}.",
            r"One is \boxed{5}. Another is \boxed{9}. The third is \boxed{-2}.",
            r"I had \boxed{1}. That was wrong: \boxed{5}, \boxed{9}, \boxed{-2}.",
            r"They are \boxed{5}, \boxed{9} and \boxed{-2}. So the answer is \boxed{-2, 5, 9}.",
            r"They are \boxed{5}, \boxed{9} and \boxed{-2}. In short: \boxed{-2, 5, 9}.",
            "#### -2, 5, 9",
        ],
        ["The answer is -2.", "The answer is -2, 5, 9, 11.", r"\boxed{5}, \boxed{9}. No, wait: \boxed{-2}."],
    ),
    "intervals": (
        "(0, 7]",
        ["The answer is (0, 7].", r"So $0 < x \le 7$.", "Answer: 0 < x ≤ 7", "The range is $(0, 7].$"],
        ["The answer is [0, 7].", "The answer is (0, 7).", "The answer is 7."],
    ),
    "symbols": (
        "p - q",
        ["The answer is $p-q$", "Answer: p - q"],
        ["The answer is $q-p$", "The answer is p."],
    ),
    "words in a list": ("ash, elm", ["The answer is elm, ash", "Answer: ash and elm."], ["Answer: ash, oak"]),
    "equations": (
        "y = 2x + 1",
        ["The answer is y = 2x + 1.", "So the line is $y = 1 + 2x$."],
        ["The answer is y = 3x + 1.", "The answer is 1."],
    ),
    "units": (
        "12 cm",
        ["The answer is 12 cm.", "The rod is 12 centimetres long.", r"$\boxed{12}$ cm", "It is 12 in total."],
        ["The answer is 12 km.", "The rod is 12 m long.", r"$\boxed{12}$ inches", "It is 12 square cm."],
    ),
    "text": (
        "Lisbon",
        [
            "The answer is Lisbon.",
            "Answer: lisbon, as it is the capital",
            "Antwort: Lisbon",
            "It is **Lisbon**.",
        ],
        [
            "The answer is not Lisbon.",
            "The answer is Lisbon or Porto.",
            "Lisbon lies west of",
            "Answer: Bolsin",
        ],
    ),
}


@pytest.mark.parametrize(("gold", "right", "wrong"), MATH.values(), ids=MATH)
def test_math(grader, gold, right, wrong):
    assert misgraded(grader, Problem("", "", "math", QUESTION, answers=(gold,)), right, wrong) == []


@pytest.mark.parametrize(
    ("question", "gold", "right", "wrong"),
    [
        ("A jar has 34 beads. None is lost. How many?", "34", "So it has 34 beads.", "A jar has 34 beads."),
        ("What is the probability?", "0.4", r"\boxed{40\%}", r"\boxed{0.4\%}"),
        ("What percentage is lost?", "0.4", r"\boxed{0.4\%}", r"\boxed{4\%}"),
        ("How many are there?", "34", r"\boxed{34_{10}}", r"\boxed{34_8}"),
        ("Write 28 in base eight.", "34", r"\boxed{34_8}", r"\boxed{28}"),
    ],
)
def test_the_question_decides(grader, question, gold, right, wrong):
    assert misgraded(grader, Problem("", "", "math", question, answers=(gold,)), [right], [wrong]) == []


@pytest.mark.parametrize(
    "gold",
    [
        "Each has 350, so 4*350 = <<4*350=1400>>1400.\n#### 1,400",
        "Each has 350. #### 1400",
        r"Since $x/4 = 350$, we get $x = \boxed{1400}$, which is 4 more than 1396.",
        r"First $y = \boxed{350}$. Hence $x = \boxed{1{,}400}$.",
        "There are 4 of 350. The answer is 1400.",
        "Dividing by four gives x/4 = 350, so x = 1400.",
        r"That is $\boxed{1400}$, or $\boxed{1.4e3}$.",
        "$1400$",
    ],
)
def test_a_worked_solution_stands_for_its_final_answer(grader, gold):
    problem = Problem("", "", "math", "", answers=(gold,))
    assert misgraded(grader, problem, [r"\boxed{1400}"], [r"\boxed{350}", r"\boxed{4}", r"\boxed{1.4}"]) == []


CHOICE = {
    "options that are numbers": (
        ["3", "5", "-5", "1/2"],
        "B",
        [
            "Answer: 5",
            r"\boxed{5.0}",
            "The answer is 5 apples.",
            "Answer: x = 5",
            "Answer: It is 5, since 2 + 3 = 5.",
        ],
        [
            *(
                rf"\boxed{{{text}}}"
                for text in (r"\sqrt{5}", "5!", "5^2", r"5\pi", r"\frac{5}{8}", "5 + x", "5x", r"5\%")
            ),
            *(
                f"Answer: {text}"
                for text in ("5 million", "less than 5", "5/7", "5 or 3", "0.5", "√5", "5, 7")
            ),
        ],
    ),
    "options that are formulas": (
        [r"$9\pi$", r"$\frac{1}{4}$", "[1, 3]", "6 km"],
        "ABCD",
        [
            "Answer: 9π",
            r"\boxed{9\pi}",
            "Answer: 0.25",
            "Answer: 1/4",
            "Answer: [1,3]",
            "Answer: 6 kilometers",
        ],
        [
            "Answer: 9",
            "Answer: 4",
            "Answer: 1",
            r"\boxed{\pi}",
            "Answer: (1, 3)",
            "Answer: 6 m",
            "Answer: 4/1",
        ],
    ),
    "afterthoughts": (
        METALS,
        "C",
        [
            "Answer: B. Wait, no, it is C.",
            "Answer: C\n\nA. oak\nThis is incorrect.",
            "Answer: C. Some say A, but that is wrong.",
            "Answer: C, but it's easy to confuse with A.",
            r"It is \boxed{C}, not \boxed{B}.",
        ],
        [
            "Answer: C. glass\n\nWait, that is wrong.",
            "\\boxed{C}\n\nOops, I meant B.",
            "The answer is C. Actually, no: B is correct.",
            "The answer is C. Wait, it is wool.",
            "C is correct. Wait, no, it is B.",
            "C\n\nThat's wrong. It's B.",
            "Many think the answer is C, but it is B.",
            "Answer: C. Or maybe B.",
            "Answer: anything but C",
            r"It is \boxed{B}, not \boxed{C}.",
        ],
    ),
    "the option to wait": (
        ["move away.", "wait."],
        "B",
        ["Wait", "The way is blocked.\n\nwait.", "Action:\nWait", "Action: B. Wait, the other option is A."],
        ["The way is blocked.\n\nWait", "Is it free?\nWait,\n"],
    ),
    "the letter I": (
        METALS,
        "I",
        [
            "Answer: I, because it conducts, as metals do",
            "Answer: I, tin, is the one",
            "The answer is I due to its lustre.",
            "Answer: I believe it's I.",
            "I think the answer is I.",
        ],
        [
            "Answer: I, however, am unsure.",
            "Answer: I, as a model, cannot say.",
            "Answer: I don't know.",
            "Answer: I'm torn.",
            "Answer: I, frankly don't know",
            "Answer: I for one have no idea.",
            "Answer: I think it is J.",
            "Answer: I, personally, pick J.",
            "You know better than I.",
        ],
    ),
    "other languages": (
        METALS,
        "C",
        [
            "Answer: I would go with C.",
            "La bonne réponse est la C.",
            "Die richtige Antwort lautet C",
            "La respuesta es C, porque es frágil.",
            "A resposta correta é a letra C.",
            "Правильный ответ — C.",
            "正解はCです。",
            "정답은 C입니다.",
            "答案不是 B，答案是 C。",
            "故选C。",
            "答案：C",
            "Antwort: C. glass",
            "Respuesta: C) glass",
            "Jibu ni C.",
            "C es la respuesta correcta.",
            "Answer: I believe C is right.",
            "<answer>C</answer>",
        ],
        [
            "Oranges have vitamin C.",
            "The answer is vitamin C.",
            "It is written in C.",
            "Water boils at 100 °C.",
            "La respuesta no es C.",
            "Die Antwort ist B oder C.",
            "答案是 B 或 C。",
            "答案是 C 和 D。",
            "Vielleicht ist es C.",
            "¿Es C?",
            "C ist falsch.",
            "We can rule out option C.",
            "Answer: I doubt it is C.",
            "A: nein\nB: nein\nC:",
        ],
    ),
}


@pytest.mark.parametrize(("texts", "labels", "right", "wrong"), CHOICE.values(), ids=CHOICE)
def test_choice(grader, texts, labels, right, wrong):
    choices = tuple(map(Choice, "ABCDEFGHIJ", texts, strict=False))
    problem = Problem("", "", "choice", "", answers=tuple(labels), choices=choices)
    assert misgraded(grader, problem, right, wrong) == []


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("<thinking>", "</thinking>"),
        ("<thought>", "</thought>"),
        ("<seed:think>", "</seed:think>"),
        ("[THINK]", "[/THINK]"),
        ("◁think▷", "◁/think▷"),
        ("<|begin_of_thought|>", "<|end_of_thought|>"),
        ("<|START_THINKING|>", "<|END_THINKING|>"),
        ("<|channel>thought\n", "<channel|>"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
        ("analysis", "assistantfinal"),
    ],
)
def test_thinking_is_never_graded(grader, opening, closing):
    problem = Problem("", "", "math", "", answers=("34",))
    right = [rf"{opening}\boxed{{35}}{closing}It is 34.", rf"\boxed{{35}}{closing}It is 34.<|return|>"]
    wrong = [rf"{opening}So \boxed{{34}}", rf"{opening}So \boxed{{34}}{closing}I give up."]
    assert misgraded(grader, problem, right, wrong) == []


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("Dishes: $3.00\n\nTotal: $3.00 + $1.50 + $4.50 = **$9.00**.", True),
        ("Total: 3 + 6 = **9**.", True),
        ("There are 3 + 6 = **9** apples, after 2 + 2 = 4 days.", True),
        ("Total: 9 - 1 = **8**.", False),
        ("Total: 3 + 6 = **9** or **10**.", False),
    ],
)
def test_a_sums_result_may_be_in_bold(reply, right):
    assert repro.grade(reply, {"kind": "math", "answer": 9}).correct == right
