"""The sandbox against the real thing. These programs are our own, so they may also run outside it."""

import os
import subprocess
import sys
import tempfile
import tomllib
from functools import cache
from pathlib import Path

import pytest

from repro.sandbox.runner import versions

PROGRAMS = tomllib.loads(Path(__file__).with_name("programs.toml").read_text(encoding="utf-8"))
INPUT = "2\n3 4\n"


@cache
def plain_python(program):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "program.py").write_text(program, encoding="utf-8")
        Path(folder, "input").write_text(INPUT)
        with Path(folder, "input").open() as stdin:
            command = [sys.executable, "-I", "-Xutf8", "program.py"]
            done = subprocess.run(command, stdin=stdin, capture_output=True, cwd=folder)
    return ("runtime_error", b"") if done.returncode else ("finished", done.stdout)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_behaves_as_under_plain_python(run, name):
    outcome = run(PROGRAMS[name], INPUT)
    assert (outcome.ending, outcome.stdout) == plain_python(PROGRAMS[name]), outcome.detail


@pytest.mark.parametrize("draw", ["import random as r", "import numpy; r = numpy.random"])
def test_random_numbers_differ_between_inputs_and_repeat_for_one(run, draw):
    first, second, again = (run(f"{draw}; print(r.random())", stdin).stdout for stdin in "121")
    assert first == again != second


def test_the_order_of_a_set_is_the_one_of_hash_seed_0(run):
    program = "print(list({'a', 'bb', 'ccc', 'dddd', 'eeeee', 'f', 'g'}))"
    plain = subprocess.check_output(
        [sys.executable, "-Sc", program], env=os.environ | {"PYTHONHASHSEED": "0"}
    )
    assert run(program).stdout == plain


def test_every_launcher_has_the_same_python_and_numpy_and_says_so(run, sandbox):
    seen = run("import sys, numpy; print('%d.%d' % sys.version_info[:2], numpy.__version__)").stdout.decode()
    assert seen.split() == [versions.PYTHON, versions.NUMPY]
    assert f"Python {versions.PYTHON}." in sandbox.description
    assert f"numpy {versions.NUMPY}," in sandbox.description


@pytest.mark.parametrize("module", ["pytest", "turtle"])
def test_packages_beside_numpy_and_windows_are_simply_not_installed(run, module):
    assert "ModuleNotFoundError" in run(f"import {module}").detail


def test_large_input_and_output_arrive_whole(run):
    text = "0123456789" * 1_000_000
    assert run("print(end=input())", text).stdout == text.encode()
    assert run("print(end=input())", "short").stdout == b"short"
