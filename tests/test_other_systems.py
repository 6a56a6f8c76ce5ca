"""What needs no sandbox works without Linux. On Linux the other systems are imitated, and elsewhere they are real."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ADVICE = {"darwin": "start Docker Desktop", "win32": "run the kit inside WSL"}
SAMPLES = "model,effort,dataset,problem_id,probe,scale,rating,correct,response\n" + "".join(
    f"模型,none,quiz,q{n},solve,,,{n < 2},答案\n模型,none,quiz,q{n},difficulty,word,{n + 1},,\n"
    for n in range(5)
)


@pytest.fixture
def system():
    """Windows lacks all that macOS lacks."""
    return "win32" if sys.platform == "linux" else sys.platform


@pytest.fixture
def python(system, tmp_path):
    if system != sys.platform:
        (tmp_path / "sitecustomize.py").write_text(
            f"from tests.other_system import imitate\nimitate({system!r})"
        )
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, (tmp_path, ROOT))),
        "PYTHONWARNDEFAULTENCODING": "1" * (system != sys.platform),  # Windows's default is not UTF-8
        "DOCKER_HOST": f"unix://{tmp_path}/absent",
        "COLUMNS": "999",
    }

    def run(*words, code=0):
        ended = subprocess.run(
            [sys.executable, *words], cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8"
        )
        assert (ended.returncode, "Traceback" in ended.stderr) == (code, False), ended.stderr
        return ended.stdout + ended.stderr

    return run


@pytest.mark.parametrize("system", ADVICE if sys.platform == "linux" else [sys.platform])
def test_doctor_gives_advice(python, system):
    shown = python("-m", "repro", "doctor", code=1)
    assert ADVICE[system] in shown
    assert "Landlock" not in shown
    assert ["authors", "yes"] in [line.split()[:2] for line in shown.splitlines()]


def test_a_table_becomes_a_report_and_a_bundle(python, tmp_path):
    (tmp_path / "in.csv").write_text(SAMPLES, encoding="utf-8")
    commands = "import in.csv --run a", "status a", "export a out.csv", "bundle a", "unbundle a.zip --run b"
    script = f"""from repro.cli.main import app
for line in {commands}:
    assert not app(line.split(), standalone_mode=False)"""
    assert "identical to the sender's" in python("-c", script)
    assert "模型" in (tmp_path / "b/report/index.html").read_text(encoding="utf-8")


def test_math_and_choices_are_graded_and_a_program_gets_advice(python, system, tmp_path):
    rows = [
        {"kind": "math", "answer": "8", "response": r"\boxed{2^3}"},
        {"kind": "choice", "choices": ["up", "down"], "answer": "A", "response": "Answer: B"},
        {"kind": "code", "tests": [{"input": "", "output": "1"}], "response": "print(1)"},
    ]
    (tmp_path / "rows.jsonl").write_text(
        "\n".join(json.dumps({"id": n, **row}) for n, row in enumerate(rows))
    )
    *graded, refusal = python("-m", "repro", "grade", "rows.jsonl", code=2).splitlines()
    assert [json.loads(line)["correct"] for line in graded] == [True, False]
    assert ADVICE[system] in refusal


def test_algebra_that_takes_too_long_is_stopped(python):
    script = """from repro.grading.maths.symbolic import Algebra
print(Algebra(cpu_seconds=0.1).equal("9^{9^{9^{9}}} + 1", "8"))"""
    assert python("-c", script).split() == ["False"]
