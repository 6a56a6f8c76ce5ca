import gzip
import json
from collections import Counter
from dataclasses import replace

import pytest

from repro.core.datasets import DATASETS
from repro.core.errors import ReproError
from repro.core.records import Choice
from repro.problems.codeforces import AUTHORS, judgeable
from repro.problems.coordination import ERRATA
from repro.problems.load import load_datasets
from tests.problems.rows import aime_row, arc_row, codeforces_row, coordination_csv, write_jsonl


def problems(folder, key):
    return load_datasets(folder, [key])[0].problems


def test_arc_is_drawn_round_robin_over_deciles_whatever_the_order_of_rows(tmp_path):
    rows = [arc_row(n, (n / 1000) ** 3) for n in range(1000)]
    write_jsonl(tmp_path / "e2h_arc.jsonl", rows)
    drawn = problems(tmp_path, "e2h-arc")
    assert [int(problem.id[1:]) // 100 for problem in drawn] == list(range(10)) * 20
    assert (drawn[0].question, drawn[0].answers) == ("Is it?\n1. yes\n2. no", ("2",))
    write_jsonl(tmp_path / "e2h_arc.jsonl", reversed(rows))
    assert problems(tmp_path, "e2h-arc") == drawn


def test_codeforces_takes_the_authors_problems_and_then_only_judgeable_ones(tmp_path):
    rows = [codeforces_row(n, n / 1000, **({"outputs_1": ["1", "3"]} if n % 2 else {})) for n in range(998)]
    several = {"output_spec": "If there are several, print any of them."}
    rows += [
        codeforces_row(404, 1.0, problem_index="a", **several),
        codeforces_row(1031, 1.0, problem_index="A"),
    ]
    write_jsonl(tmp_path / "e2h_codeforces.jsonl", rows)
    ids = [problem.id for problem in problems(tmp_path, "e2h-codeforces")]
    assert ids[:2] == ["1031A", "404A"]
    assert [(int(id_[:-1]) // 100, int(id_[:-1]) % 2) for id_ in ids[2:]] == [(n % 10, 0) for n in range(198)]


@pytest.mark.parametrize(
    ("changes", "drawn"),
    [
        ({}, True),
        ({"output_spec": "If there are many such k, print the smallest."}, True),
        (
            {
                "output_spec": "You can print any letter in any case.",
                "answers": ["YES", "NO"],
                "outputs_0": ["Yes", "No"],
            },
            True,
        ),
        (
            {
                "output_spec": "Absolute or relative error 10^{-6}.",
                "answers": ["0.5", "1.0"],
                "outputs_0": ["0.50", "1"],
            },
            True,
        ),
        ({"output_spec": "Print the pairs in any order."}, False),
        ({"output_spec": "Any valid answer will be accepted."}, False),
        ({"output_spec": "Если ответов несколько, выведите любой."}, False),
        ({"problem_main": "This is an interactive problem."}, False),
        ({"solution_2": "print(open('input.txt').read())"}, False),
        ({"outputs_2": ["1"]}, False),
        ({"inputs": [], "answers": []}, False),
    ],
)
def test_eligibility(tmp_path, changes, drawn):
    write_jsonl(
        tmp_path / "e2h_codeforces.jsonl", [codeforces_row(1, 0.5, **changes), codeforces_row(2, 0.6)]
    )
    assert ("1Z" in [problem.id for problem in problems(tmp_path, "e2h-codeforces")]) == drawn


def test_a_folder_with_some_of_the_files(tmp_path):
    write_jsonl(tmp_path / "aime_2025.jsonl", [aime_row(3)])
    (tmp_path / "single_turn_trials.csv").write_bytes(coordination_csv())
    aime, coordination = load_datasets(tmp_path)
    assert [(p.id, p.answers, p.solutions) for p in aime.problems] == [("2025-3", ("25",), ())]
    assert list(aime.files) == ["aime_2025.jsonl"]
    problem = next(problem for problem in coordination.problems if problem.id == "0-TOM")
    assert (problem.answers, problem.choices[1]) == (("A", "C"), Choice("B", "right"))
    assert [turn.role for turn in problem.preamble] == ["user", "assistant"] * 2
    assert [turn.content for turn in problem.preamble[::2]] == ["Rules.", "Help with TOM."]


def test_refusals(tmp_path):
    with pytest.raises(ReproError, match="Can't read the data folder"):
        load_datasets(tmp_path / "absent")
    with pytest.raises(ReproError, match="holds none of aime_2024"):
        load_datasets(tmp_path)
    with pytest.raises(ReproError, match="no data set 'gsm8k'"):
        load_datasets("mini", ["gsm8k"])
    write_jsonl(tmp_path / "aime_2024.jsonl", [aime_row(1), aime_row(1)])
    with pytest.raises(ReproError, match="row 2: the id '2024-1' is a duplicate of row 1"):
        load_datasets(tmp_path)
    (tmp_path / "aime_2024.csv").touch()
    with pytest.raises(ReproError, match="Keep one of them"):
        load_datasets(tmp_path)


def test_codeforces_statements_equal_the_recorded_prompts(real_data):
    loaded = {problem.id: problem for problem in problems(real_data / "problems", "e2h-codeforces")}
    with gzip.open(real_data / "recorded/prompts.jsonl.gz") as file:
        recorded = [json.loads(line) for line in file]
    assert len(recorded) == 360
    for row in recorded:
        assert row["prompt"].rpartition("\n\nYour task is to solve")[0] == loaded[row["problem_id"]].question


def test_the_filter_finds_exactly_the_known_problems_with_several_outputs(real_data):
    rows = map(json.loads, (real_data / "problems/e2h_codeforces.jsonl").read_text().splitlines())
    outputs = {f"{r['contest_id']}{r['problem_index']}": [r[f"outputs_{n}"] for n in range(3)] for r in rows}
    assert list(outputs) == AUTHORS
    # Under another id the judge has no checker for them, as it has none for the problems that are drawn.
    loaded = problems(real_data / "problems", "e2h-codeforces")
    left_out = {p.id for p in loaded if not judgeable(replace(p, id="new"), outputs[p.id])}
    assert left_out == {"1141D", "270E", "1092C", "646B", "31E", "892D", "1333E", "1006B", "60C", "820B"}


def test_each_erratum_applies_to_its_own_question_and_no_other(real_data):
    loaded = problems(real_data / "problems", "coordination")
    assert {p.id for p in loaded if p.upstream_answers or p.decoys} == set(ERRATA)
    assert {p.id: p.upstream_answers + p.answers for p in loaded if p.upstream_answers} == {
        "12-TOM": ("D", "H"),
        "50-EC": ("C", "B"),
        "56-EC": ("D", "C"),
        "56-JP": ("A", "B"),
        "57-JP": ("D", "C"),
        "58-JP": ("B", "C"),
    }
    assert (len(loaded), sum(len(p.answers) > 1 for p in loaded)) == (DATASETS["coordination"].size, 23)
    for size in (30, 60, 99):
        assert all(
            abs(n - size / 3) <= 1 for n in Counter(p.id.partition("-")[2] for p in loaded[:size]).values()
        )
