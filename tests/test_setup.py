"""`make setup` with the real uv, on a project that has the kit's scripts and none of its libraries."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from repro.sandbox.runner.versions import PYTHON

ROOT = Path(__file__).parents[1]
PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "kit"
version = "1"
dependencies = []
optional-dependencies.local = []
scripts.repro = "kit:main"
"""
PROGRAM = (
    "import sys\ndef main(): print(__file__, '%d.%d' % sys.version_info[:2], *sys.argv[1:], sep='\\n')\n"
)


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "a checkout"
    (folder / "kit").mkdir(parents=True)
    (folder / "kit/__init__.py").write_text(PROGRAM)
    (folder / "pyproject.toml").write_text(PROJECT)
    for name in ("Makefile", "scripts", "constraints.txt", ".python-version"):
        (ROOT / name).copy_into(folder, preserve_metadata=True)
    shutil.copytree(ROOT / "paper_targets/profiles", folder / "paper_targets/profiles")
    return folder


def make(checkout, *words, **environment):
    """As a profile that needs no torch, unless `words` name another."""
    outer = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    found = {"UV_PYTHON_SEARCH_PATH": f"{sys.base_prefix}/bin", "UV_PYTHON_DOWNLOADS": "never"}
    command = ["make", "reproduce-table2", "PROFILE=open", *words]
    return subprocess.run(
        command, cwd=checkout, env=outer | found | environment, capture_output=True, text=True
    )


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def test_make_sets_up_once_and_passes_on_its_command_line_as_text_but_not_the_environment(checkout):
    first = make(checkout, "DATA=my data; it's here", "ARGS=--seed 3", RUN="/scratch", PYTHON="python2")
    arguments = ["reproduce", "table2", "--profile", "open", "--data", "my data; it's here", "--seed", "3"]
    assert first.stdout.splitlines()[1:] == [PYTHON, *arguments], first.stderr
    assert "Setting up" in first.stderr
    assert make(checkout).stderr == ""
    (checkout / "pyproject.toml").write_text(PROJECT.replace('"1"', '"2"'))
    assert "Setting up" in make(checkout).stderr


@pytest.mark.parametrize("other", ["is gone", "is another version"])
def test_the_environment_of_another_python_is_replaced(checkout, other):
    make(checkout)
    (checkout / ".venv/left").touch()
    python = checkout / ".venv/bin/python"
    python.unlink()
    if other == "is gone":
        python.symlink_to(checkout / "absent")
    else:
        script(python, f'exec "{sys.executable}" -c "import sys; sys.version_info = (3, 11); $2"')
    ended = make(checkout)
    assert (ended.stdout.splitlines()[1], "Replacing" in ended.stderr) == (PYTHON, True)
    assert not (checkout / ".venv/left").exists()


def test_jobs_that_start_together_set_up_once(checkout):
    ended = make(checkout, "-j3", "reproduce-table1", "reproduce-figure2")
    assert (ended.returncode, ended.stderr.count("Setting up")) == (0, 1), ended.stderr


def test_a_copied_checkout_runs_its_own_code(checkout, tmp_path):
    make(checkout)
    copy = checkout.copy(tmp_path / "copy", follow_symlinks=False, preserve_metadata=True)
    assert make(copy).stdout.splitlines()[0] == str(copy / "kit/__init__.py")


def test_a_named_python_is_used_where_none_is_found_and_a_wrong_one_is_refused(checkout, tmp_path):
    none = {"UV_PYTHON_SEARCH_PATH": str(tmp_path), "UV_PYTHON_INSTALL_DIR": str(tmp_path / "pythons")}
    assert "make PYTHON=" in make(checkout, **none).stderr
    assert make(checkout, f"PYTHON={sys.executable}", **none).returncode == 0
    assert f"is not a program that runs Python {PYTHON}" in make(checkout, "PYTHON=false", **none).stderr
    later = make(checkout, **none)
    assert (later.returncode, later.stderr) == (0, "")


def test_a_library_without_a_wheel_is_refused_and_not_compiled(checkout, tmp_path):
    make(checkout)
    (tmp_path / "setup.py").write_text(f"open({str(tmp_path / 'compiled')!r}, 'w')")
    with tarfile.open(tmp_path / "source_only_for_this_test-1.tar.gz", "w:gz") as source:
        source.add(tmp_path / "setup.py", "source_only_for_this_test-1/setup.py")
    needs = PROJECT.replace("dependencies = []", 'dependencies = ["source-only-for-this-test"]', 1)
    (checkout / "pyproject.toml").write_text(needs)
    ended = make(checkout, UV_FIND_LINKS=str(tmp_path), UV_OFFLINE="1")
    assert (ended.returncode, "no usable wheels" in ended.stderr) == (2, True)
    assert not (tmp_path / "compiled").exists()


@pytest.mark.parametrize("gpu", [False, True])
def test_only_a_machine_without_a_gpu_asks_for_the_small_torch(checkout, tmp_path, gpu):
    make(checkout)
    script(checkout / "scripts/uv", 'echo "$@" >>asked')
    (tmp_path / "bin").mkdir()
    for name in ("make", "cat", "cksum", "dirname", "grep", "realpath", "uname"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    if gpu:
        script(tmp_path / "bin/nvidia-smi", "")
    assert make(checkout, "PROFILE=smoke", PATH=str(tmp_path / "bin")).returncode == 0
    asked = (checkout / "asked").read_text()
    assert ("--torch-backend cpu torch" in asked, ".[local]" in asked) == (not gpu, True)


@pytest.mark.parametrize(
    ("goal", "profile", "extras"),
    [("takeaway3", "authors", "base"), ("all", "authors", "base"), ("all", "smoke", "finetune")],
)
def test_a_recorded_profile_installs_no_torch(goal, profile, extras):
    ended = make(ROOT, "--dry-run", f"reproduce-{goal}", f"PROFILE={profile}")
    assert [line.split()[1] for line in ended.stdout.splitlines() if "scripts/install" in line][-1] == extras


def test_an_intel_mac_gets_the_wheels_that_it_has_and_a_word_on_torch(checkout, tmp_path):
    make(checkout)
    script(checkout / "scripts/uv", 'echo "$@" >>asked')
    path = f"{script(tmp_path / 'bin/uname', 'echo Darwin x86_64').parent}:{os.environ['PATH']}"
    assert "no build for Intel Macs" in make(checkout, "PROFILE=smoke", PATH=path).stderr
    (checkout / ".venv/.has-base").unlink()
    assert make(checkout, PATH=path).returncode == 0
    assert "--constraints .venv/constraints.txt" in (checkout / "asked").read_text()
    pins = (checkout / ".venv/constraints.txt").read_text()
    assert ("numpy==" in pins, "cryptography" in pins) == (True, False)
