"""The kit as people get it: a wheel, a git URL and the workflow."""

import csv
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from repro.sandbox.runner.versions import NUMPY, PYTHON
from tests.conftest import lacking
from tests.instant_server import instant_server
from tests.tiny_model import tiny_tokenizer

ROOT = Path(__file__).parents[1]


def uv(*words):
    options = ["--quiet", "--python", sys.executable, "--no-build-isolation"]
    subprocess.run([sys.executable, "-m", "uv", *words, *options], check=True)


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_kit_reproduces_table1_outside_the_checkout(way, tmp_path, docker_client):
    if way == "wheel":
        uv("build", "--wheel", ROOT, "--out-dir", tmp_path)
        [source] = tmp_path.glob("*.whl")
    else:
        source = f"git+{ROOT.as_uri()}" if (ROOT / ".git").exists() else pytest.skip("not a git checkout")
    uv("pip", "install", "--no-deps", source, "--target", tmp_path / "site")
    tiny_tokenizer().save_pretrained(tmp_path / "model")

    def run(*words):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        ended = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    assert run(sys.executable, "-c", "import repro.core.resources as r; print(r.ROOT)").startswith(
        str(tmp_path)
    )
    recorded = run(tmp_path / "site/bin/repro", "reproduce", "cap_and_grading", "--profile", "authors")
    assert "Solutions at the thinking cap" in recorded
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
        ] * 8  # six cells and two row means


def test_every_file_that_names_a_version_names_the_pinned_one():
    def text(name):
        return (ROOT / name).read_text()

    def pins(name):
        return set(re.findall(r"[\w-]+==[\w.]+", text(name)))

    project = tomllib.loads(text("pyproject.toml"))
    assert text(".python-version") == f"{PYTHON}\n"
    assert project["project"]["requires-python"] == f"=={PYTHON}.*"
    assert project["tool"]["ruff"]["target-version"] == f"py{PYTHON.replace('.', '')}"
    assert project["tool"]["mypy"]["python_version"] == PYTHON
    assert f"FROM python:{PYTHON}-" in text("Dockerfile.sandbox")
    assert f"numpy=={NUMPY}" in pins("Dockerfile.sandbox") & set(project["project"]["dependencies"])
    assert pins("Dockerfile.sandbox") | pins("Dockerfile.gpu") <= pins("constraints.txt")
    assert "://" not in text("constraints.txt")


def test_the_workflow_passes_actionlint():
    program = shutil.which("actionlint") or lacking("actionlint is not on the PATH")
    ended = subprocess.run([program, *(ROOT / ".github/workflows").iterdir()], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout) == (0, "")
