import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from repro.cli.main import app
from repro.run import doctor
from repro.sandbox.selfcheck import Check
from repro.serving import checks
from repro.serving.gpus import find_gpus
from repro.serving.speculation import remembered
from tests.serving.rig import wait_until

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


@pytest.mark.parametrize(("slow", "state"), [("seconds", "yes"), ("speculating seconds", "no")])
def test_speculation_is_timed_and_its_outcome_remembered(rig, hollow_model, tmp_path, slow, state):
    (rig.folder / "speculating seconds").write_text("0")
    (rig.folder / slow).write_text("1.5")
    profile = tmp_path / "short.toml"
    profile.write_text(f'models = ["{hollow_model}"]\ndata = "mini"\nbudgets = [0, 8]\nmax_tokens = 24\n')
    words = ["doctor", "--speculation", "--profile", str(profile), "--seconds", "2"]
    done = CliRunner().invoke(app, words, catch_exceptions=False)
    assert rows(done.stdout)["helps"][0] == state, done.output
    assert re.search(r"\d+ tokens a second with it and [\d,]+ without", rows(done.stdout)["helps"][1])
    assert remembered(str(hollow_model), find_gpus()).helps == (state == "yes")
    assert ["--speculative-config" in start["words"] for start in rig.lines("starts")] == [False, True]
    wait_until(lambda: not rig.survivors())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--speculation"], "needs an NVIDIA GPU"),
        (["--speculation", "--server", "unix:mine"], "servers that the kit starts"),
        (["--seconds", "5"], "go with --speculation"),
    ],
)
def test_a_trial_that_cannot_be_made_downloads_nothing(rig, words, cause):
    rig.install()
    done = CliRunner().invoke(app, ["doctor", *words])
    assert cause in done.output + str(done.exception)
    assert not (rig.folder / "cache").exists()


ON_WINDOWS = """
import functools, os, pkgutil, signal, socket, sys
import aiohttp, docker
import repro.serving
sys.modules["fcntl"] = None
socket.socketpair = functools.partial(socket.socketpair, socket.AF_UNIX)  # asyncio needs one
del os.getuid, os.killpg, os.waitid, os.fork, signal.SIGKILL, socket.AF_UNIX
for module in pkgutil.iter_modules(repro.serving.__path__, "repro.serving."):
    __import__(module.name)
from repro.backends.opening import EngineOptions
from repro.run import doctor
for finding in (*doctor.engines(), *doctor.profiles(EngineOptions(), True)):
    print(finding)
print(*doctor.profiles(EngineOptions(("unix:/run/vllm.sock",)), True))
"""


def test_a_system_without_posix_gets_findings_and_no_traceback(rig):
    done = subprocess.run([sys.executable, "-c", ON_WINDOWS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.search(r"name='reviewer', state='no'.*inside WSL", done.stdout)
    assert "no Unix sockets" in done.stdout
