"""Only a verdict exits with 0, 1 or 3."""

import os
import subprocess
import sys
from importlib.metadata import version

import pytest

COMMAND = """
import os, sys, typer
from repro.cli.main import app, main
from repro.core.console import say

@app.command()
def act():
    {}

main()
"""


def ended(action, *words, **streams):
    command = [sys.executable, "-c", COMMAND.format(action), *(words or ["act"])]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    environment = os.environ | {"OPENAI_API_KEY": "sk-Zq81xWv0Lp39Tt", "PYTHONUNBUFFERED": ""}
    return subprocess.run(command, text=True, env=environment, **streams)


@pytest.fixture(params=["The disk is full", "A pipe was closed"])
def unwritable(request):
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full", "w") as full, open(writer, "w") as pipe:  # noqa: PTH123
        yield request.param, full if "disk" in request.param else pipe


@pytest.mark.parametrize(
    ("action", "code"), [("pass", 0), ("raise typer.Exit(1)", 1), ("raise typer.Exit(3)", 3)]
)
def test_a_verdict_keeps_its_code(action, code):
    assert ended(action).returncode == code


@pytest.mark.parametrize(
    "action", ["1 / 0", "raise EOFError", "sys.exit(1)", "sys.exit()", "raise GeneratorExit"]
)
def test_a_crash_shows_its_traceback_and_is_no_verdict(action):
    process = ended(action)
    assert (process.returncode, "in act" in process.stderr) == (2, True)


def test_an_interrupted_command_says_so():
    process = ended("os.kill(os.getpid(), 15); input()", stdin=subprocess.DEVNULL)
    assert (process.returncode, process.stderr) == (130, "Interrupted.\n")


def test_a_traceback_shows_no_key():
    assert "ValueError: [key]" in ended("raise ValueError(os.environ['OPENAI_API_KEY'])").stderr


@pytest.mark.parametrize("action", ["print('match')", "print('mismatch' * 9999); raise typer.Exit(1)"])
def test_a_verdict_that_could_not_be_written_is_none(unwritable, action):
    cause, file = unwritable
    process = ended(action, stdout=file)
    assert (process.returncode, len(process.stderr.splitlines())) == (2, 1)
    assert process.stderr.startswith(f"error: {cause}")


@pytest.mark.parametrize("words", [["act"], ["--no-such-option"], ["status", "no-such-run"]])
def test_a_notice_that_could_not_be_written_is_no_verdict(unwritable, words):
    assert ended("say('working')", *words, stderr=unwritable[1]).returncode == 2


def test_the_version_is_that_of_the_installed_kit(cli):
    assert cli("--version").stdout == f"repro {version('difficulty-repro')}\n"
