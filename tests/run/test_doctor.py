import re

import pytest
from typer.testing import CliRunner

from repro.cli.main import app
from repro.run import doctor
from repro.sandbox.selfcheck import Check
from repro.serving import checks

SOUND = [Check("starts", True, "fenced"), Check("refuses a connection", True, "")]
LEAKY = [Check("starts", True, "fenced"), Check("refuses a connection", False, "it connected")]
ABSENT = [Check("starts", False, "Start Docker.")]


def rows(output):
    """Name to (state, detail), with wrapped lines joined."""
    found = re.findall(r"^  (\S.{19})(\S+) +(.*)$", re.sub(r"\n {30,}", " ", output), re.MULTILINE)
    return {name.strip(): (state, detail) for name, state, detail in found}


def test_a_machine_without_a_gpu(cli, rig, docker_client):
    rig.install()
    keys = {"OPENAI_API_KEY": "sk-planted", "GEMINI_API_KEY": "", "GOOGLE_API_KEY": ""}
    done = cli("doctor", env=keys)
    found = rows(done.stdout)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "planted" not in done.stdout + done.stderr
    wanted = {"docker": "yes", "GPUs": "no", "OPENAI_API_KEY": "yes", "GEMINI_API_KEY": "no"}
    wanted |= {"smoke": "yes", "rehearsal": "yes", "reviewer": "no", "open": "no", "paper": "no"}
    assert {name: found[name][0] for name in wanted} == wanted
    assert "needs an NVIDIA GPU" in found["paper"][1]
    assert "gpt-5-mini" in found["paper"][1]


@pytest.mark.parametrize(("cards", "wanted"), [(1, ("yes", "no")), (4, ("yes", "yes"))])
def test_the_profiles_follow_the_cards(rig, monkeypatch, cards, wanted):
    rig.install(*["4090"] * cards)
    monkeypatch.setenv("HF_TOKEN", "planted")
    monkeypatch.setattr(checks, "list_files", lambda *_: [])
    monkeypatch.setattr(doctor, "self_check", lambda _: SOUND)
    found = rows(CliRunner().invoke(app, ["doctor"]).stdout)
    assert (found["reviewer"][0], found["open"][0]) == wanted
    assert found["GPUs"][1].startswith(f"{cards} x NVIDIA GeForce RTX 4090")


@pytest.mark.parametrize(
    ("docker", "local", "states", "status"),
    [
        (ABSENT, SOUND, ("no", "yes", "yes"), 0),
        (LEAKY, SOUND, ("FAILED", "yes", "no"), 1),
        (ABSENT, ABSENT, ("no", "no", "no"), 1),
    ],
)
def test_only_a_sound_sandbox_passes(rig, monkeypatch, docker, local, states, status):
    rig.install()
    monkeypatch.setattr(doctor, "self_check", {"docker": docker, "local": local}.get)
    done = CliRunner().invoke(app, ["doctor"])
    found = rows(done.stdout)
    assert (found["docker"][0], found["local"][0], found["smoke"][0], done.exit_code) == (*states, status)
    assert found["authors"][0] == "yes"  # it runs no program
