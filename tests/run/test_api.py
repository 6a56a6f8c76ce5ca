import asyncio
import subprocess
import sys

import pytest

import repro
from tests.problems.rows import write_jsonl


def test_a_study_runs_from_a_notebooks_event_loop_and_loads_as_a_table(
    tmp_path, tokenizer_folder, server, sums
):
    async def cell():
        settings = {"models": [tokenizer_folder], "problems": sums(), "budgets": [0, 8]}
        task = asyncio.current_task()
        result = repro.reproduce("table1", run=tmp_path / "run", servers=[server], **settings)
        assert asyncio.current_task() is task
        await asyncio.sleep(0)
        return result

    result = asyncio.run(cell())
    table = repro.load_run(result.run, text=True)
    assert len(table) == result.generated
    assert set(table["effort"]) == {"none", "low"}
    assert table.query("probe == 'solve'")["response"].str.startswith("So it is").all()
    assert "response" not in repro.load_run(result.run)
    assert set(result.values.query("target == 'table1'")["verdict"]) == {"not_comparable"}
    assert result.outcome == "undecided"


def test_published_files_of_several_kinds_make_one_run_that_resumes(tmp_path, tokenizer_folder, server):
    sums = [{"q": f"{n} to the power of 0?", "working": "#### 1"} for n in range(2)]
    code = [{"prompt": "def one():\n", "entry_point": "one", "test": "assert one() == 1"}]
    files = [write_jsonl(tmp_path / "sums.jsonl", sums), write_jsonl(tmp_path / "code.jsonl", code)]
    settings = {"models": [tokenizer_folder], "budgets": [0], "run": tmp_path / "run", "servers": [server]}
    settings |= {"problems": files, "columns": [{"question": "q", "answer": "working"}, {}]}
    assert repro.reproduce(**settings).generated
    solved = repro.load_run(tmp_path / "run", text=True).query("probe == 'solve'")
    assert solved["dataset"].value_counts().to_dict() == {"sums": 8, "code": 4}
    right = (solved["dataset"] == "sums") & solved["response"].str.contains("{1}", regex=False)
    assert list(solved["correct"]) == list(right)
    assert repro.reproduce(**settings).generated == 0


def test_grading_a_reply():
    assert repro.grade("So \\boxed{042}.", {"kind": "math", "answer": 42}).correct
    choice = {"kind": "choice", "choices": {"A": "wood", "B": "iron"}, "answer": ["B"]}
    assert (repro.grade("Answer: A", choice).verdict, repro.grade("Answer: A", choice).extracted) == (
        "wrong_answer",
        "A",
    )
    program = {"kind": "code", "tests": [{"input": "1 2\n", "output": "3\n"}]}
    assert repro.grade("print(sum(map(int, input().split())))", program, sandbox="local").correct


def test_bad_input_raises_the_kits_error(tmp_path):
    with pytest.raises(repro.ReproError, match="answer is missing"):
        repro.grade("1", {"kind": "math"})
    with pytest.raises(repro.ReproError, match="reply's text"):
        repro.grade(None, {"kind": "math", "answer": 1})
    with pytest.raises(repro.ReproError, match="grading takes"):
        repro.grade("1", {"kind": "math", "answer": 1}, grading="theirs")
    with pytest.raises(repro.ReproError, match="no setting 'budget'"):
        repro.reproduce(budget=[5])
    with pytest.raises(repro.ReproError, match="holds no run"):
        repro.load_run(tmp_path)


def test_importing_the_kit_and_its_commands_loads_nothing_heavy():
    check = "import sys, repro.cli.main; print(sorted({'torch', 'pandas', 'transformers', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True).stdout == "[]\n"
