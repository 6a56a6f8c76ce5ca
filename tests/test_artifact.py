"""The kit as people get it: a wheel, a git URL, the Makefile and the workflow."""

import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import lacking
from tests.instant_server import instant_server
from tests.tiny_model import tiny_tokenizer

ROOT = Path(__file__).parents[1]


def pip(*words):
    quiet = ["--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([sys.executable, "-m", "pip", *map(str, words), *quiet], check=True)


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_kit_reproduces_table1_outside_the_checkout(way, tmp_path, docker_client):
    if way == "wheel":
        pip("wheel", ROOT, "--wheel-dir", tmp_path)
        [source] = tmp_path.glob("*.whl")
    else:
        source = f"git+{ROOT.as_uri()}" if (ROOT / ".git").exists() else pytest.skip("not a git checkout")
    pip("install", source, "--target", tmp_path / "site")
    tiny_tokenizer().save_pretrained(tmp_path / "model")

    def run(*words):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        ended = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    assert run(sys.executable, "-c", "import repro.resources as r; print(r.ROOT)").startswith(str(tmp_path))
    with instant_server(tmp_path / "model") as server:
        options = [
            "--profile",
            "smoke",
            "--model",
            tmp_path / "model",
            "--server",
            server,
            "--sandbox",
            "docker",
        ]
        assert "Table 1" in run(tmp_path / "site/bin/repro", "reproduce", "table1", *options)
    with (tmp_path / "runs/smoke/report/values.csv").open() as values:
        assert [row["verdict"] for row in csv.DictReader(values) if row["target"] == "table1"] == [
            "not_comparable"
        ] * 6


def test_make_passes_on_its_command_line_as_text_and_ignores_the_environment(tmp_path):
    shutil.copy(ROOT / "Makefile", tmp_path)
    (tmp_path / ".venv/bin").mkdir(parents=True)
    for name in ("pyproject.toml", "constraints.txt", ".venv/.has-local"):
        (tmp_path / name).touch()
    (tmp_path / ".venv/bin/repro").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (tmp_path / ".venv/bin/repro").chmod(0o755)
    environment = {"PATH": os.environ["PATH"], "RUN": "/scratch"}
    command = ["make", "reproduce-table2", "DATA=my data; it's here", "ARGS=--seed 3"]
    printed = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    assert printed.splitlines() == ["reproduce", "table2", "--data", "my data; it's here", "--seed", "3"]


def test_the_workflow_passes_actionlint():
    program = shutil.which("actionlint") or lacking("actionlint is not on the PATH")
    ended = subprocess.run([program, *(ROOT / ".github/workflows").iterdir()], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout) == (0, "")
