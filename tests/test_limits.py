"""Each limit that the docs state holds from both sides. Those too large to reach quickly are scaled down."""

import gzip
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from repro import ReproError, grade
from repro.analysis import arrays
from repro.core.tables import cells, text
from repro.core.tables.reading import read_rows
from repro.core.tables.shape import GIB, MIB
from repro.finetune import plan
from repro.grading.code.functions.checks import MOST_RETURNED_MIB
from repro.grading.reply import MAX_ANSWER
from repro.problems import rows
from repro.protocol.profile import load_profile
from repro.protocol.targets import find_targets
from repro.report import transcripts
from repro.report.build import build_report
from repro.report.figures.saving import MOST_DRAWN
from repro.run import grade_rows
from repro.store import importing, sample_table

DOCS = " ".join(" ".join(page.read_text() for page in Path(__file__).parents[1].glob("docs/*.md")).split())
SHAPES = {
    "A problem file, or a file of a data folder | {} and {}": rows.problem_shape("a problem file", ["id"]),
    "A sample table, or rows to grade | {} and {}": sample_table.SHAPE,
    "rows to grade | {} and {}": grade_rows.SHAPE,
    "The table may have up to {} and {}": plan.SHAPE,
}
STATED = [
    *(words.format(f"{s.max_rows:,} rows", f"{s.max_bytes // GIB} GiB") for words, s in SHAPES.items()),
    f"one JSON value | {text.MAX_LINE // MIB} MiB",
    f"A name | {cells.MAX_NAME} characters",
    f"A math answer | {MAX_ANSWER} characters",
    f"The options of a question | {rows.MAX_CHOICES} |",
    f"`trial` | {sample_table.MAX_TRIAL:,} |",
    f"A count of tokens | {sample_table.MAX_TOKENS:,} |",
    f"{importing.MAX_VARIANTS:,} pairs of model and effort, and {importing.MAX_PROMPTS:,} prompts",
    f"may return {MOST_RETURNED_MIB} MiB in all",
    f"{transcripts.MOST_TRANSCRIPTS} transcripts and {transcripts.PAGE_CHARACTERS / 1e6} million characters",
    "at most {model} models, {effort} efforts and {dataset} data sets".format(**MOST_DRAWN),
]
ROW = {"model": "m", "effort": "none", "dataset": "d", "problem_id": "p", "correct": True}


@pytest.mark.parametrize("words", STATED)
def test_the_docs_state_the_limit_that_the_code_has(words):
    assert words in DOCS


@pytest.fixture
def reported(tmp_path):
    """Imports the rows, and gives the page of their report."""

    def report(changes, target="table1"):
        file = tmp_path / "samples.jsonl"
        rating = {"probe": "difficulty", "scale": "word", "rating": 3, "correct": None}
        file.write_text("\n".join(json.dumps(ROW | row | kind) for row in changes for kind in ({}, rating)))
        importing.import_table(file, tmp_path / "run")
        return (build_report(tmp_path / "run", find_targets([target])).folder / "index.html").read_text()

    return report


LARGEST = {
    **dict.fromkeys(("model", "dataset", "problem_id"), "n" * 200),
    **dict.fromkeys(("thinking_tokens", "answer_tokens"), 10_000_000),
    "trial": 9_999,
}


def test_the_largest_cells_reach_the_report(reported):
    assert "n" * 200 in reported([LARGEST])


@pytest.mark.parametrize("column", LARGEST)
def test_a_larger_cell_is_refused(reported, column):
    largest = LARGEST[column]
    with pytest.raises(ReproError, match=f"{column} is "):
        reported([{column: largest + ("n" if isinstance(largest, str) else 1)}])


def test_as_many_variants_as_an_import_takes_reach_the_report(reported, monkeypatch):
    assert importing.MAX_VARIANTS <= arrays.MOST_VARIANTS
    monkeypatch.setattr(importing, "MAX_VARIANTS", 3)
    monkeypatch.setattr("repro.analysis.targets.ratings.MOST_PAIRED", 2)
    assert "at most 2 pairs" not in reported([{"model": "a"}, {"model": "b"}], "figure3")
    assert "at most 2 pairs" in reported([{"model": "c"}], "figure3")
    with pytest.raises(ReproError, match="limit of 3"):
        reported([{"model": "d"}])


def test_the_limit_on_prompts(reported, monkeypatch):
    monkeypatch.setattr(importing, "MAX_PROMPTS", 4)
    assert "Table 1" in reported([{"problem_id": "p"}, {"problem_id": "q"}])
    monkeypatch.setattr(importing, "MAX_PROMPTS", 5)
    with pytest.raises(ReproError, match="limit of 5"):
        reported([{"problem_id": "r"}])


def test_the_limit_on_data_sets(reported, monkeypatch):
    monkeypatch.setattr(arrays, "MOST_DATASETS", 2)
    assert "Table 1" in reported([{"dataset": "a"}, {"dataset": "b"}])
    with pytest.raises(ReproError, match="3 data sets"):
        reported([{"dataset": "one more"}])


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.jsonl.gz"])
@pytest.mark.parametrize("limit", ["max_rows", "max_bytes", "line"])
def test_the_limits_on_a_file(tmp_path, monkeypatch, name, limit):
    line = "x" * 300 if "csv" in name else json.dumps({"id": "x" * 290})
    content = ("id\r\n" * ("csv" in name) + f"{line}\r\n" * 3).encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)

    def read(less):
        shape = rows.problem_shape("a problem file", ["id"])
        if limit == "line":
            monkeypatch.setattr(text, "MAX_LINE", len(line) - less)
        else:
            shape = replace(shape, **{limit: {"max_rows": 3, "max_bytes": len(content)}[limit] - less})
        return list(read_rows(tmp_path / name, shape))

    assert len(read(0)) == 3
    with pytest.raises(ReproError, match="past the limit"):
        read(1)


def test_the_limit_on_lines_of_title(tmp_path):
    def read(lines):
        (tmp_path / "t.csv").write_text("A title\n" * lines + "id,question\n1,Why?\n")
        return list(read_rows(tmp_path / "t.csv", rows.problem_shape("a problem file", ["id", "question"])))

    assert len(read(49)) == 1
    with pytest.raises(ReproError, match="has no column"):
        read(50)


@pytest.mark.parametrize("form", [r"\boxed{{{}}}", "The answer is {}", "Answer: {}", "{}"])
def test_the_longest_math_answer_can_be_given(form):
    assert grade(form.format("7" * 400), {"kind": "math", "answer": "7" * 400}).correct
    with pytest.raises(ReproError, match="up to 400"):
        grade("7", {"kind": "math", "answer": "7" * 401})


def test_each_of_the_most_options_can_be_chosen():
    texts = [f"colour number {n}" for n in range(101)]
    for label, wording in rows.options(texts[:100]):
        problem = {"kind": "choice", "choices": texts[:100], "answer": label}
        for reply in (f"Answer: {label}", rf"\boxed{{{label}}}", f"The answer is {label}. {wording}"):
            assert grade(reply, problem).correct, reply
    for count in (1, 101):
        with pytest.raises(ReproError, match="2 to 100 options"):
            grade("A", {"kind": "choice", "choices": texts[:count], "answer": "A"})


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("trials", "solutions for each problem, up to"),
        ("ratings", "ratings for each problem, up to"),
        ("budgets", "Up to"),
    ],
)
def test_the_limits_on_a_profile(setting, words):
    most = int(re.search(rf"\| `{setting}` \|.*? {words} (\d+)", DOCS)[1])
    largest, larger = (list(range(n)) if setting == "budgets" else n for n in (most, most + 1))
    load_profile("smoke", **{setting: largest})
    with pytest.raises(ReproError, match=setting):
        load_profile("smoke", **{setting: larger})


def test_the_limit_on_an_adapters_rank():
    assert "rank = 16 # at most 32" in DOCS
    plan.recipe_for(load_profile("open", finetune={"training": {"rank": 32}}))
    with pytest.raises(ReproError, match="rank"):
        plan.recipe_for(load_profile("open", finetune={"training": {"rank": 33}}))
