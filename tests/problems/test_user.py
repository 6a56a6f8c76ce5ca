import pandas as pd
import pytest

from repro.core.errors import ReproError
from repro.core.records import Case, Choice, Problem
from repro.problems.user import load_user_problems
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
