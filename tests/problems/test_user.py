import json

import pandas as pd
import pytest

from repro.core.errors import ReproError
from repro.core.records import Case, Choice, Problem
from repro.problems.files import load_user_problems
from repro.problems.load import Lookup, load_problems
from repro.protocol.profile import load_profile
from repro.run.grade_rows import read_tasks
from tests.problems.rows import write_jsonl

MATH = {"id": "m", "kind": "math", "question": "Half of 5?", "answer": "2.5"}
CHOICE = {
    "id": "c",
    "kind": "choice",
    "question": "Metal?",
    "choices": {"A": "tin", "B": "oak"},
    "answer": "A",
}
CODE = {"id": "7", "kind": "code", "question": "Echo\nit.", "tests": [{"input": "1\n", "output": "1\n"}]}
TIN_OAK = (Choice("A", "tin"), Choice("B", "oak"))
LOADED = (
    Problem("my-set", "m", "math", "Half of 5?", answers=("2.5",)),
    Problem("my-set", "c", "choice", "Metal?\nA. tin\nB. oak", answers=("A",), choices=TIN_OAK),
    Problem("my-set", "7", "code", "Echo\nit.", tests=(Case("1\n", "1\n"),)),
)


def test_jsonl_and_what_pandas_saves_give_the_same_problems(tmp_path):
    frame = pd.DataFrame([MATH, CHOICE, CODE])
    write_jsonl(
        tmp_path / "My Set.jsonl",
        [
            MATH | {"answer": 2.5},
            CHOICE | {"answer": ["a"], "choices": {"B": "oak", "A": "tin"}},
            CODE | {"id": 7},
        ],
    )
    frame.to_csv(tmp_path / "my-set.csv")
    frame.to_parquet(tmp_path / "my-set.parquet")
    for path in tmp_path.iterdir():
        dataset = load_user_problems(path)
        assert (dataset.key, dataset.origin, dataset.problems) == ("my-set", "user", LOADED)


def test_a_spreadsheet_from_a_decimal_comma_country(tmp_path):
    (tmp_path / "my-set.csv").write_bytes(
        b"\xef\xbb\xbfMy problems;;;;;\r\nID;Kind;Question;Answer;Choices;Tests\r\nm;MATH;Half of 5?;2,5;;\r\n;;;;;\r\n"
        b'c;Choice;Metal?;a;"[""tin"", ""oak""]";\r\n'
        b'7;code;"Echo\r\nit.";;;"[{""Input"": ""1\\n"", ""Output"": ""1\\n""}]"\r\n'
    )
    assert load_user_problems(tmp_path / "my-set.csv").problems == LOADED


@pytest.mark.parametrize(
    ("written", "in_json", "in_csv"),
    [
        ("Paris", "Paris", "Paris"),
        ("[1,250]", "[1,250]", "[1,250]"),
        ("7,2", "7,2", "7.2"),
        ("It takes 9 + 3 = 12 days. " * 40 + "\n#### 1,200", "1200", "1200"),
        (r"Halving gives $\boxed{\{1, 2\}}$.", r"\{1, 2\}", r"\{1, 2\}"),
    ],
)
def test_math_answers_of_any_type(tmp_path, written, in_json, in_csv):
    write_jsonl(tmp_path / "set.jsonl", [MATH | {"answer": written}])
    pd.DataFrame([MATH | {"answer": written}]).to_csv(tmp_path / "set.csv", sep=";")
    loaded = [load_user_problems(tmp_path / name).problems[0].answers for name in ("set.jsonl", "set.csv")]
    assert loaded == [(in_json,), (in_csv,)]


def test_a_spreadsheet_may_mean_thousands_or_decimals(tmp_path):
    pd.DataFrame([MATH | {"answer": "1,234"}]).to_csv(tmp_path / "set.csv")
    with pytest.raises(ReproError, match=r"write 1234 or 1\.234"):
        load_user_problems(tmp_path / "set.csv")


def test_a_file_named_like_a_paper_data_set_is_not_taken_for_it(tmp_path):
    assert load_user_problems(write_jsonl(tmp_path / "aime.jsonl", [MATH])).key == "own-aime"


def test_each_of_several_files_is_a_data_set(tmp_path, cli):
    first, second = write_jsonl(tmp_path / "a.jsonl", [MATH]), write_jsonl(tmp_path / "b.jsonl", [MATH, CODE])
    planned = cli("plan", "table1", "--problems", first, "--problems", second, "--json", cwd=tmp_path)
    assert json.loads(planned.stdout)["problems"] == 3
    with pytest.raises(ReproError, match="would both be the data set 'a'"):
        load_problems(
            None, load_profile(None, problems=[first, write_jsonl(tmp_path / "a.v2.jsonl", [CODE])]).problems
        )


def test_a_refusal_names_every_bad_row(tmp_path):
    rows = [MATH, CODE | {"tests": None}, MATH, CHOICE | {"answer": "E"}, CODE | {"tests": None}]
    path = write_jsonl(tmp_path / "mine.jsonl", rows)
    path.write_text(path.read_text() + '{"id": \n7\n')
    with pytest.raises(ReproError) as refused:
        load_user_problems(path)
    first, *lines = str(refused.value).splitlines()
    assert first == f"{path} has 6 bad rows."
    assert [line.partition(":")[0].strip() for line in lines] == [
        "rows 2, 5",
        "row 3",
        "row 4",
        "row 6",
        "row 7",
    ]


def test_a_file_of_bad_rows_gets_a_short_refusal(tmp_path):
    path = write_jsonl(tmp_path / "mine.jsonl", [MATH | {"kind": f"k{n}"} for n in range(3000)])
    with pytest.raises(ReproError, match=r"(?s)at least 1,000 bad rows.*and also rows 21, .* and 960 more"):
        load_user_problems(path)


def sheet(folder, separator, *answers):
    rows = [("id", "kind", "question", "answer", "response")]
    rows += [(str(n), "math", "Q", f'"{answer}"', "1") for n, answer in enumerate(answers)]
    (folder / "sheet.csv").write_text("".join(separator.join(row) + "\n" for row in rows))
    return folder / "sheet.csv"


@pytest.mark.parametrize(("separator", "other"), [(";", "2,5"), (";", "7"), ("\t", "2,5"), (",", "1.234,5")])
def test_a_point_that_may_mark_thousands_is_refused(tmp_path, separator, other):
    path = sheet(tmp_path, separator, "12.000", *["1"] * 600, other)
    with pytest.raises(ReproError, match=r"row 2: answer is '12\.000'.* write 12000 or 12\.$"):
        load_user_problems(path)
    with pytest.raises(ReproError, match="write 12000 or 12"):
        list(read_tasks(path, Lookup(None)))


def test_a_point_before_a_decimal_comma_marks_thousands(tmp_path):
    assert load_user_problems(sheet(tmp_path, ";", "1.234,5")).problems[0].answers == ("1234.5",)


@pytest.mark.parametrize(("separator", "other"), [(";", "2.5"), (",", "7")])
def test_a_point_is_decimal_where_the_file_has_decimal_points(tmp_path, separator, other):
    assert load_user_problems(sheet(tmp_path, separator, "3.142", other)).problems[0].answers == ("3.142",)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (CHOICE | {"id": "M"}, "the id 'M' is a duplicate of row 1"),
        (CODE | {"kind": "essay"}, "kind is 'essay'; choose from: math, choice, code"),
        (CODE | {"question": " "}, "question is missing"),
        (CODE | {"tests": []}, "tests is an empty list"),
        (CODE | {"tests": [{"input": "1"}]}, "give each test an input and an output"),
        (CODE | {"tests": '[{"input": "1", "outp'}, "cut off or is not JSON"),
        (CODE | {"kind": "math"}, "answer is missing"),
        (CODE | {"kind": "math", "answer": "2-Jan"}, "turned it into a date"),
        (CODE | {"kind": "math", "answer": "N/A"}, "use a number"),
        (CODE | {"kind": "math", "answer": "We add. " * 60}, "give the answer alone"),
        (CODE | {"kind": "math", "answer": "#DIV/0!"}, "use a number"),
        (CODE | {"kind": "math", "answer": "about 42"}, "use a number"),
        (CODE | {"rating": "1,500"}, "write 1500 or 1.500"),
        (CHOICE | {"answer": "A, E"}, "one or more of the labels A, B"),
        (CHOICE | {"choices": '{"A": "tin", "A": "oak", "B": "ash"}'}, "each with its own label"),
    ],
)
def test_refusals(tmp_path, row, message):
    with pytest.raises(ReproError, match=f"mine.jsonl, row 2: .*{message}"):
        load_user_problems(write_jsonl(tmp_path / "mine.jsonl", [MATH, row]))
