"""Published layouts, on made-up rows that have their publishers' columns."""

import base64
import json
import pickle
import zlib
from collections import Counter
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.core.errors import ReproError
from repro.core.records import Case, Function
from repro.core.tables import cells
from repro.grading.grader import Grader
from repro.problems import testcases
from repro.problems.layout import all_layouts
from repro.problems.load import load_problems
from repro.protocol.profile import load_profile
from repro.protocol.prompts import messages_for
from repro.protocol.targets import SOLVE
from tests.problems.rows import write_jsonl


def packed(value):
    return base64.b64encode(zlib.compress(pickle.dumps(value))).decode()


METALS = ["oak", "tin", "wool", "clay"]
ASKED = "Metal?\nA. oak\nB. tin\nC. wool\nD. clay"
ADD = "def add(a, b):\n    return a + b"
METHOD = "class Solution:\n    def add(self, a, b):\n        return reduce(add, [a, b])"
READS = "print(sum(map(int, input().split())))"
APPS = {"problem_id": 7, "question": "Add.", "difficulty": "interview", "starter_code": "", "solutions": ""}
LIVE = {"question_id": "x1", "question_content": "Add.", "difficulty": "hard", "starter_code": ""}
MBPP = {"task_id": 1, "code": ADD, "test_list": ["assert add(2, 2) == 4", "assert add(1, 20) == 21"]}

MATH = [
    ("gsm8k", {"question": "Q", "answer": "It is <<2*630=1260>>1260.\n#### 1,260"}, "1260"),
    ("math", {"problem": "Q", "level": "Level ?", "type": "A", "solution": r"$\boxed{2^{n}}$."}, "2^{n}"),
    ("math-500", {"problem": "Q", "level": 2, "solution": "So.", "answer": "3,5", "unique_id": "t/1.json"}, "3, 5"),
    ("minerva", {"problem": "Q", "solution": r"\boxed{2}, so \boxed{4.5e33}", "type": "Stars", "idx": 0}, "4.5e33"),
    ("olympiadbench", {"question": "Q", "final_answer": ["$118$,$120$"], "is_multiple_answer": True}, "118, 120"),
    ("common", {"ID": "2024-I-1", "Problem": "Q", "Solution": r"\boxed{7}", "Answer": "073"}, "073"),
]  # fmt: skip
CHOICE = [
    ("mmlu", {"question": "Metal?", "subject": "chemistry", "choices": METALS, "answer": 1}),
    ("mmlu-csv", {"input": "Metal?", **dict(zip("ABCD", METALS, strict=True)), "target": "B"}),
    ("mmlu-pro", {"question_id": 3, "question": "Metal?", "options": METALS, "answer": "B", "answer_index": 1}),
    ("arc", {"id": "a", "question": "Metal?", "choices": {"text": METALS, "label": [*"ABCD"]}, "answerKey": "B"}),
    ("arc", {"id": "a", "answerKey": "B", "question": {
        "stem": "Metal?", "choices": [{"text": t, "label": c} for c, t in zip("ABCD", METALS, strict=True)]}}),
    ("hellaswag", {"ind": 4, "activity_label": "Mining", "ctx": "Metal?", "endings": METALS, "label": "1"}),
    ("common", {"question": "Metal?", "options": ["A)oak", "B)tin", "C)wool", "D)clay"], "correct": "B"}),
    ("common", {"input": "Metal?\n(A) oak\n(B) tin\n(C) wool\n(D) clay", "target": "(B)"}),
    ("common", {"question": "Metal?", "options": METALS, "answer": None, "label": "B"}),
    ("common", {"query": "Metal?", "choices": METALS, "gold": "tin"}),
    ("own", {"id": 1, "kind": "choice", "question": "Metal?", "choices": METALS, "answer": "B"}),
]  # fmt: skip
PAIRS = [
    ("piqa", {"goal": "Metal?", "sol1": "oak", "sol2": "tin", "label": 1}),
    ("winogrande", {"sentence": "_ is a metal.", "option1": "oak", "option2": "tin", "answer": "2"}),
    ("truthfulqa", {"question": "Metal?", "mc1_targets": {"choices": ["tin", "oak"], "labels": [1, 0]}}),
    ("truthfulqa", {"Question": "Metal?", "Best Answer": "tin", "Best Incorrect Answer": "oak"}),
]
CODE = [
    ("humaneval", ADD, {"task_id": "H/0", "prompt": 'def add(a, b):\n    """Add."""\n', "entry_point": "add",
        "test": "def check(candidate):\n    assert candidate(2, 2) == 4\n    assert candidate(1, 20) == 21\n"}),
    ("mbpp", ADD, MBPP | {"text": "Add.", "test_setup_code": ""}),
    ("mbpp", ADD, MBPP | {"prompt": "Add.", "test_imports": ["import math"],
        "test_list": ["assert math.isclose(add(2, 2), 4)", "assert int(add(1, 20)) == 21"]}),
    ("apps", READS, APPS | {"input_output": json.dumps({"inputs": ["2 2\n", ["1 20"]], "outputs": ["4\n", ["21"]]})}),
    ("apps", ADD, APPS | {"starter_code": "def add(a, b):\n\t",
        "input_output": json.dumps({"fn_name": "add", "inputs": [[2, 2], [1, 20]], "outputs": [[4], [21]]})}),
    ("apps", METHOD, APPS | {"starter_code": "class Solution:\n    def add(self, a, b) -> List[int]:",
        "input_output": json.dumps({"fn_name": "add", "inputs": [[[], [1]]], "outputs": [[1]]})}),
    ("livecodebench", READS, LIVE | {"metadata": "{}", "public_test_cases": '[{"input": "2 2", "output": "4"}]',
        "private_test_cases": packed('[{"input": "1 20", "output": "21", "testtype": "stdin"}]')}),
    ("livecodebench", METHOD, LIVE | {"metadata": '{"func_name": "add"}',
        "public_test_cases": json.dumps([{"input": "2\n2", "output": "4"}]),
        "private_test_cases": packed(json.dumps([{"input": '"a"\n"b"', "output": '"ab"'}]))}),
    ("codecontests", READS, {"name": "1_A. Add", "description": "Add.", "cf_rating": 0, "input_file": "",
        "public_tests": {"input": ["2 2"], "output": ["4"]}, "private_tests": {"input": [], "output": []},
        "generated_tests": {"input": ["1 20"], "output": ["21"]}}),
]  # fmt: skip


@pytest.fixture
def load(tmp_path):
    def load(rows, name="set.jsonl", **settings):
        path = tmp_path / name
        path.write_text(rows) if isinstance(rows, str) else write_jsonl(path, rows)
        return problems_in(path, **settings)

    return load


def problems_in(path, **settings):
    [dataset] = load_problems(None, load_profile(None, problems=path, **settings).problems)
    return sorted(dataset.problems, key=lambda problem: (len(problem.id), problem.id))


@pytest.fixture
def in_every_format(tmp_path, load, capsys):
    """The row's problem, which each format must give alike. numpy's lists are what `datasets` writes to CSV."""

    def problem(layout, row):
        [found] = load([row])
        assert f" in {all_layouts()[layout].name} layout" in capsys.readouterr().err
        (tmp_path / "set.json").write_text(json.dumps([row], indent=2))
        pd.DataFrame([row]).to_csv(tmp_path / "set.csv", index=False)
        pd.DataFrame([row]).to_parquet(tmp_path / "set.parquet")
        pd.read_parquet(tmp_path / "set.parquet").to_csv(tmp_path / "set.tsv", sep="\t")
        for suffix in ("json", "csv", "parquet", "tsv"):
            assert problems_in(tmp_path / f"set.{suffix}") == [found], suffix
        return found

    return problem


@pytest.fixture(scope="module")
def grader():
    with Grader("local", 1) as grader:
        yield grader


def test_every_layout_is_tested():
    assert {case[0] for case in MATH + CHOICE + PAIRS + CODE} | {"gpqa"} == set(all_layouts())


@pytest.mark.parametrize(("layout", "row", "gold"), MATH)
def test_math(in_every_format, layout, row, gold):
    problem = in_every_format(layout, row)
    assert (problem.kind, problem.question, problem.answers) == ("math", "Q", (gold,))


@pytest.mark.parametrize(("layout", "row"), CHOICE)
def test_choice(in_every_format, layout, row):
    problem = in_every_format(layout, row)
    assert (problem.kind, problem.question[-len(ASKED) :], problem.answers) == ("choice", ASKED, ("B",))


@pytest.mark.parametrize(("layout", "row"), PAIRS)
def test_choice_of_two(in_every_format, layout, row):
    problem = in_every_format(layout, row)
    marked = {text: label in problem.answers for label, text in problem.choices}
    assert marked == {"oak": False, "tin": True}


@pytest.mark.parametrize("indent", [None, 2])
def test_yes_and_no_become_options_in_big_benchs_one_object(load, grader, indent):
    rows = [{"input": "Is tin a metal?", "target": "yes"}, {"input": "Is oak?", "target": "No"}]
    tin, oak = load(json.dumps({"canary": "x", "examples": rows}, indent=indent), "set.json")
    assert (tin.question, tin.answers, oak.answers) == ("Is tin a metal?\nA. Yes\nB. No", ("A",), ("B",))
    assert [grader.grade(problem, "Answer: No").correct for problem in (tin, oak)] == [False, True]


@pytest.mark.parametrize(
    "row",
    [
        CHOICE[0][1] | {"passage": "Read me."},
        CHOICE[3][1] | {"context": "Read me."},
        MATH[0][1] | {"body": "Read me."},
        {"table": "Read me.", "question": "Q", "answer": 1},
        {"instruction": "Read me.", "input": "Q", "answer": 1},
    ],
)
def test_no_layout_drops_a_passage(load, row):
    assert load([row])[0].question.startswith("Read me.\n\n")


def test_a_solution_with_several_boxes_has_the_answer_that_the_grader_takes(load):
    [problem] = load([MATH[1][1] | {"solution": r"The roots are $\boxed{4}$ and $\boxed{9}$."}])
    assert problem.answers == ("4, 9",)


@pytest.mark.parametrize("last", ["Both A and B", "(a) and (c)", "A, B and C only", "Neither of the above"])
def test_options_that_name_others_are_not_shuffled(load, last):
    rows = [{"question": f"Q{n}", "choices": [*METALS[:3], last], "answer": "D"} for n in range(8)]
    assert load(rows, shuffle=True) == load(rows)


def test_all_of_the_above_comes_last_after_a_shuffle(load):
    rows = [{"question": f"Q{n}", "choices": ["All of the above", *METALS], "answer": "A"} for n in range(8)]
    problems = load(rows)
    assert {(problem.choices[-1].text, problem.answers) for problem in problems} == {
        ("All of the above", ("E",))
    }
    assert len({problem.choices for problem in problems}) > 1


def test_a_question_with_one_option_or_a_picture_is_left_out(load, capsys):
    sound = {"question": "Metal?", "options": METALS, "answer": "A", "image": ""}
    assert len(load([sound, sound | {"options": ["tin"]}, sound | {"image": "3.png"}])) == 1
    said = capsys.readouterr().err
    assert "row 2, because the question has only one option" in said
    assert "row 3, because the problem needs a picture" in said


@pytest.mark.parametrize(("layout", "right", "row"), CODE)
def test_code(in_every_format, grader, layout, right, row):
    problem = in_every_format(layout, row)
    wrong = "print(4)" if right == READS else "def add(a, b):\n    return 4"
    assert [grader.grade(problem, reply).verdict for reply in (right, wrong)] == ["accepted", "wrong_answer"]
    prompt = messages_for(problem, SOLVE)[0].content
    assert ("stdin" in prompt, "`add`" in prompt, "21" in prompt) == (right == READS, right != READS, False)


def test_checks_may_build_objects_of_the_reference_solutions_classes(load, grader):
    box = "class Box:\n    def __init__(self, n):\n        self.n = n\n"
    code = f"{box}def size(box):\n    return box.n"
    [problem] = load([{"text": "Size?", "code": code, "test_list": ["assert size(Box(3)) == 3"]}])
    assert ("class Box" in problem.question, "def size" in problem.question) == (True, False)
    assert grader.grade(problem, code).correct


def test_mmlus_own_files_have_no_header(load):
    first, second = load('Metal?,oak,tin,wool,clay,B\n"Which, if any?",A,B,None,D,C\n', "set.csv")
    assert (first.question, first.answers, second.choices[2].text) == (ASKED, ("B",), "None")
    assert load("Quiz;;;;;;\n\nMetal?; oak; tin; wool; clay; B;\n", "set.csv") == [first]
    assert load("Q,answer,A,B,C,D\nMetal?,B,oak,tin,wool,clay\n", "set.csv", columns="question=Q") == [first]


def test_options_are_shuffled_where_the_right_one_is_always_first(load, capsys):
    wrong = {f"Incorrect Answer {n}": text for n, text in enumerate(["oak", "wool", "clay"], 1)}
    gpqa = [{"Question": f"Metal {n}?", "Correct Answer": "tin", **wrong} for n in range(200)]
    problems = load(gpqa)
    assert "shuffled" in capsys.readouterr().err
    assert all(f"\n{problem.answers[0]}. tin" in problem.question for problem in problems)
    assert all(dict(problem.choices)[problem.answers[0]] == "tin" for problem in problems)
    assert min(Counter(problem.answers for problem in problems)[label,] for label in "ABCD") > 30
    assert load(gpqa, seed=5) == problems
    rows = [{"question": row["Question"], "choices": ["tin", *wrong.values()], "answer": 0} for row in gpqa]
    assert load(rows) == problems
    assert {problem.answers for problem in load(rows, shuffle=False)} == {("A",)}
    own = [row | {"kind": "choice", "answer": "A"} for row in rows]
    assert load(own) == load(rows, shuffle=False)
    assert load(own, shuffle=True) == problems


def questions(*answers, choices=METALS):
    return [{"question": "Metal?", "choices": choices, "answer": answer} for answer in answers]


def test_an_index_counts_from_where_the_rows_or_the_user_say(load):
    def labels(*answers, **settings):
        return "".join(problem.answers[0] for problem in load(questions(*answers), **settings))

    assert (labels(2, 0), labels(2, 4), labels("2", "4.0")) == ("CA", "BD", "BD")
    assert (labels(1, 3, answer_format="index0"), labels(1, 3, answer_format="INDEX1")) == ("BD", "AC")


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (
            questions(1, 3),
            {},
            "count from 0 or count from 1.*--answer-format index0 or --answer-format index1",
        ),
        (questions(0, 1, choices=["1", "0"]), {}, "options' texts.*--answer-format text"),
        (questions(0, 0, 4), {}, "row 3: answer is 4; use an index from 0 to 3, or .*--answer-format"),
        (questions(0), {"answer_format": "boxed"}, "holds choice problems"),
        ([{"q": "Q", "gold": 1}], {}, "hold the question.*--columns.*Its columns are: gold, q"),
        ([{"q": "Q", "gold": 1}], {"columns": "question=Frage"}, "no column 'Frage'"),
        ([{"q": "Q", "gold": 1}], {"columns": "prompt=q"}, "no field 'prompt'"),
        ([{"q": "Q", "gold": 1}], {"columns": "q"}, "FIELD=COLUMN"),
        ([{"q": "Q", "gold": 1}], {"layout": "gsm"}, "no layout 'gsm'.*gsm8k"),
        ([{"q": "Q", "gold": 1}], {"layout": ["a", "b"]}, "--layout once, or once for each"),
        ([{"question": "Q", "opa": "x", "opb": "y", "label": 1}], {}, "multiple choice.*--columns choices="),
        (
            'question,answer\nQ,"3,5"',
            {"name": "set.csv"},
            "--answer-format plain for a decimal comma, or latex",
        ),
        ([MATH[0][1], {"question": "Q", "answer": "7"}], {}, "row 2: answer is '7'; it doesn't end in"),
        ([MATH[1][1], MATH[1][1] | {"solution": "Two."}], {}, "row 2: solution is 'Two.'; it holds no"),
        ([CODE[0][2] | {"test": "assert True"}], {}, "row 1: test .*should call add"),
        (
            [CODE[0][2] | {"test": "add(1, 1)\nclass A(unittest.TestCase): pass"}],
            {},
            "nothing runs the class A",
        ),
        ([CHOICE[5][1] | {"label": ""}], {}, "no answers in its first rows.*--split validation"),
        (
            [{"question": "Why?", "answer": "Tin melts at a low heat."}],
            {},
            "sentences.*--answer-format plain",
        ),
        (
            [{"question": "Q", "answer": a} for a in ["yes"] * 20 + [3]],
            {},
            "row 21: answer is 3; use Yes or No",
        ),
        ([CODE[0][2] | {"test": "assert ("}], {}, "row 1: test .*should be Python"),
        ([CODE[0][2] | CHOICE[5][1] | CHOICE[3][1]], {}, "--layout arc or --layout humaneval"),
        ([MATH[-1][1]] * 500 + [MATH[-1][1] | {"context": "C"}], {}, "'context' only in later rows"),
    ],
)
def test_refusals_name_the_cause_and_the_option(load, rows, settings, message):
    with pytest.raises(ReproError, match=message):
        load(rows, **settings)


@pytest.mark.parametrize(("answer", "message"), [("2,5", "--answer-format plain"), ("12.000", "write 12000")])
def test_a_published_layout_in_a_semicolon_file_is_not_taken_for_english(load, answer, message):
    with pytest.raises(ReproError, match=message):
        load(f"problem;level;answer\nQ;1;{answer}\n", "set.csv")


def test_the_command_and_the_api_map_columns_alike(load, cli, tmp_path):
    text = (
        "Quiz 3\nNr.;Frage;Wahl 1;Wahl 2;Wahl 3;Wahl 4;Lösung\n7;Metal?;oak;tin;wool;clay;2\n8;Two?;x;y;;;1\n"
    )
    columns = {
        "id": "Nr.",
        "question": "Frage",
        "choices": [f"Wahl {n}" for n in range(1, 5)],
        "answer": "Lösung",
    }
    first, second = load(text, "quiz.csv", columns=columns, answer_format="index1", problems_name="Mine")
    assert (first.dataset, first.id, first.question, first.answers) == ("mine", "7", ASKED, ("B",))
    assert second.question == "Two?\nA. x\nB. y"
    mapping = "id=Nr.,question=Frage,choices=Wahl 1+Wahl 2+Wahl 3+Wahl 4,answer=Lösung"
    other = write_jsonl(tmp_path / "test.jsonl", [MATH[0][1]])
    words = ["--problems", "quiz.csv", "--columns", mapping, "--answer-format", "index1"]
    words += ["--problems", other, "--columns", "", "--answer-format", ""]
    planned = cli("plan", "table1", *words, "--json", cwd=tmp_path)
    assert json.loads(planned.stdout)["problems"] == 3, planned.stderr
    assert "answer=lösung, and each answer as an index from 1" in planned.stderr
    assert "in GSM8K's layout, as the data set 'gsm8k-test'" in planned.stderr


def test_a_sorted_file_is_taken_in_a_random_order_and_repeated_ids_give_way(tmp_path):
    rows = [{"id": n % 2, "question": "Q", "answer": n // 50} for n in range(100)]
    source = load_profile(None, problems=write_jsonl(tmp_path / "set.jsonl", rows)).problems
    [dataset] = load_problems(None, source)
    assert {problem.answers for problem in dataset.problems[:10]} == {("0",), ("1",)}
    assert all(problem.answers == (str((int(problem.id) - 1) // 50),) for problem in dataset.problems)


def test_published_rows_that_cannot_be_judged_are_left_out_and_named(load, capsys):
    sound = CODE[3][2]
    rows = [sound, sound | {"input_output": ""}, sound | {"question": "If there are several, print any."}]
    assert [problem.tests[0] for problem in load(rows)] == [Case("2 2\n", "4\n")]
    said = capsys.readouterr().err
    assert "row 2, because the tests are missing" in said
    assert "row 3, because the statement allows several outputs" in said
    with pytest.raises(ReproError, match=r"no problem that the kit can judge.*needs a picture"):
        load([MATH[4][1] | {"question": "See <img_12>."}])


def test_apps_has_integer_keys_and_very_long_integers(load):
    tests = '{"fn_name": "f", "inputs": [[{"1": "a"}]], "outputs": [[1' + "0" * 5000 + "]]}"
    [problem] = load([APPS | {"input_output": tests}])
    assert problem.tests == (Case('[{"dict":[[1,"a"]]}]', f'{{"int":"{10**5000:#x}"}}'),)
    assert (isinstance(problem.function, Function), problem.rating) == (True, 2)


def test_a_pickle_that_is_more_than_text_is_refused_and_not_run(load, tmp_path):
    class Touches:
        def __reduce__(self):
            return (tmp_path / "touched").touch, ()

    with pytest.raises(ReproError, match=r"private_test_cases .* packs more than text"):
        load([CODE[6][2] | {"private_test_cases": packed(Touches())}])
    assert not (tmp_path / "touched").exists()


@given(st.lists(st.tuples(st.text(), st.text())), st.integers(2, 5), st.integers(1, 60))
def test_packed_tests_come_whole_or_not_at_all(tests, protocol, cut):
    listed = json.dumps([{"input": given, "output": wanted} for given, wanted in tests])
    text = base64.b64encode(zlib.compress(pickle.dumps(listed, protocol))).decode()
    assert testcases.pairs(text) == tests
    with suppress(cells.CellError):
        assert testcases.pairs(text[:-cut]) == tests


@given(st.lists(st.text("ab '\"\\\n,()[]", max_size=8) | st.just("array(, dtype=object)"), min_size=1))
def test_a_list_of_texts_survives_being_printed_by_python_or_numpy(texts):
    array = pd.Series(texts, dtype=object).to_numpy()
    assert cells.nested(repr(texts)) == cells.nested(str(array)) == cells.nested(repr(array)) == texts
