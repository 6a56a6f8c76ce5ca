"""Each missing prerequisite gets its remedy, and none of them needs the hub to be found."""

import json
import shutil
import subprocess
import sysconfig
import venv
from contextlib import nullcontext
from pathlib import Path

import huggingface_hub
import pytest
import yaml
from huggingface_hub import constants

from repro.backends.opening import EngineOptions, check_machine
from repro.core.errors import ReproError
from repro.core.resources import ROOT
from repro.protocol.models import variants_of
from repro.protocol.profile import load_profile
from repro.serving import checks
from repro.serving.checks import check_serving
from repro.serving.container import LABEL, ContainerProcess, build_image
from repro.serving.gpus import find_gpus
from repro.serving.installation import Installation, installation_of
from repro.serving.launcher import ServingOptions
from repro.serving.process import ProcessSpec
from repro.serving.weights import ModelFile
from tests.serving.rig import script, variant

OPEN = variants_of(load_profile("open"))
LOCAL, DOCKER = ServingOptions(launcher="local"), ServingOptions(launcher="docker")


@pytest.fixture(autouse=True)
def papers_machine(rig, monkeypatch, tmp_path):
    rig.install(*["4090"] * 4)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "empty" / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub, "get_token", lambda: None)


@pytest.fixture
def engine_without_gpus(docker_client):
    if "nvidia" in docker_client.info()["Runtimes"] or any(map(shutil.which, checks.TOOLKIT_PROGRAMS)):
        pytest.skip("this Docker engine has a GPU runtime")
    return docker_client


def test_no_gpu(rig):
    script(rig.folder / "nvidia-smi", "echo NVIDIA-SMI has failed to communicate with the driver.; exit 9")
    with pytest.raises(ReproError, match=r"needs an NVIDIA GPU.*--server"):
        check_serving(OPEN, LOCAL)


def test_the_last_model_not_fitting_is_found_first(rig):
    rig.install("4090", "4090")
    with pytest.raises(ReproError, match="Qwen/Qwen3-32B doesn't fit"):
        check_serving(OPEN, LOCAL)


def test_a_gated_model_without_a_token():
    with pytest.raises(ReproError, match=r"Llama-3.1-8B-Instruct is gated.*HF_TOKEN"):
        check_serving(OPEN, LOCAL)


def test_weights_that_are_neither_here_nor_reachable():
    with pytest.raises(ReproError, match=r"Can't load the model 'Qwen/Qwen3-14B'"):
        check_serving([variant("Qwen/Qwen3-14B")], LOCAL)


@pytest.mark.parametrize("present", [False, True])
def test_the_disk_must_hold_all_that_is_missing(present, monkeypatch, tmp_path):
    third = shutil.disk_usage(tmp_path).free // 3
    monkeypatch.setattr(huggingface_hub, "get_token", lambda: "a token")
    monkeypatch.setattr(checks, "list_files", lambda *_: [ModelFile("model.safetensors", third, present)])
    check_serving(OPEN[:1], LOCAL)
    if present:
        check_serving(OPEN, LOCAL)
    else:
        with pytest.raises(ReproError, match=r"still to download need .* set HF_HOME"):
            check_serving(OPEN, LOCAL)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("REPRO_VLLM", "/no/vllm", "not a program"),
        ("REPRO_VLLM_ARGS", "--x 'open", "can't be split"),
        ("REPRO_SPECULATION", "maybe", "on, off or auto"),
    ],
)
def test_a_bad_setting(name, value, words, monkeypatch):
    monkeypatch.setenv(name, value)
    with pytest.raises(ReproError, match=words):
        check_serving(OPEN, LOCAL)


@pytest.fixture
def installed(rig, monkeypatch, tmp_path):
    """A virtual environment with a `vllm`, a compiler and the version file of a torch."""

    def install(cuda):
        folder = tmp_path / "venv"
        venv.create(folder, symlinks=True)
        torch = next(folder.glob("lib/*/site-packages")) / "torch"
        torch.mkdir()
        (torch / "__init__.py").write_text("raise SystemExit('too slow to import')")
        (torch / "version.py").write_text(f"cuda = {cuda!r}")
        script(folder / "bin" / "vllm", "").write_text(f"#!{folder}/bin/python\n")
        monkeypatch.setenv("REPRO_VLLM", str(folder / "bin" / "vllm"))
        monkeypatch.setenv("CC", script(folder / "bin" / "own-cc", "").name)

    return install


@pytest.mark.parametrize(
    ("cuda", "driver", "compiler", "words"),
    [
        ("13.0", "580.65.06", True, None),
        ("12.9", "550.54.15", True, None),
        ("13.0", "575.57.08", True, "driver 580 or later, and this machine has 575"),
        ("13.0", "580.65.06", False, "needs a C compiler"),
        (None, "580.65.06", True, "built without CUDA"),
    ],
)
def test_a_local_vllm_needs_its_driver_and_a_compiler(
    rig, installed, monkeypatch, cuda, driver, compiler, words
):
    installed(cuda)
    rig.install("4090", driver=driver)
    if not compiler:
        monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(ReproError, match=words) if words else nullcontext():
        assert len(checks.usable_gpus(LOCAL)) == 1


def test_a_local_vllm_needs_its_pythons_headers(monkeypatch, tmp_path):
    monkeypatch.setattr(checks, "installation_of", lambda _: Installation(13, tmp_path / "Python.h", "gcc"))
    with pytest.raises(ReproError, match=r"Python\.h for its kernels"):
        check_serving(OPEN, LOCAL)


def test_a_real_installation_is_read(vllm_venv):
    found = installation_of(str(vllm_venv / "bin" / "vllm"))
    assert found.cuda == checks.OFFICIAL_CUDA
    assert found.header.name == "Python.h"


def test_only_a_run_that_starts_vllm_here_needs_a_gpu(rig):
    rig.install()
    with pytest.raises(ReproError, match="needs an NVIDIA GPU"):
        check_machine(OPEN, EngineOptions())
    check_machine(OPEN, EngineOptions(servers=("unix:elsewhere",)))
    check_machine(OPEN, EngineOptions(ray_address="auto"))
    check_machine(variants_of(load_profile("smoke")), EngineOptions())


def test_neither_docker_nor_vllm(rig, monkeypatch):
    monkeypatch.delenv("REPRO_VLLM")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{rig.folder}/absent")
    monkeypatch.setenv("PATH", f"{rig.folder}:{Path(shutil.which('cat')).parent}")
    with pytest.raises(ReproError, match="There is no vLLM to start"):
        check_serving(OPEN, ServingOptions())
    with pytest.raises(ReproError, match="No Docker engine answers"):
        check_serving(OPEN, DOCKER)


def test_a_folder_that_cannot_be_served(hollow_model, tmp_path):
    folder = hollow_model.copy(tmp_path / "model")
    check_serving([variant(folder)], LOCAL)
    (folder / "config.json").write_text(json.dumps({"n_head": 12}))
    with pytest.raises(ReproError, match="has no 'num_attention_heads'"):
        check_serving([variant(folder)], LOCAL)
    (folder / "model.safetensors").unlink()
    with pytest.raises(ReproError, match=r"no \.safetensors files"):
        check_serving([variant(folder)], LOCAL)


def test_no_gpu_runtime_is_found_ahead_and_again_by_the_engine(engine_without_gpus, tmp_path):
    with pytest.raises(ReproError, match=r"no GPU runtime.*NVIDIA Container Toolkit"):
        check_serving(OPEN, DOCKER)
    with pytest.raises(ReproError, match="NVIDIA Container Toolkit"):
        ContainerProcess(
            engine_without_gpus, "debian:bookworm-slim", ProcessSpec(["true"], tmp_path, find_gpus())
        )
    assert not engine_without_gpus.containers.list(all=True, filters={"label": f"{LABEL}={tmp_path}"})


def test_a_driver_too_old_for_the_image(docker_client, rig):
    rig.install("H100", driver="550.54.15")
    script(rig.folder / "nvidia-container-runtime-hook", "")
    with pytest.raises(ReproError, match=r"driver 580 or later, and this machine has 550.*REPRO_VLLM_IMAGE"):
        check_serving(OPEN, DOCKER)


@pytest.mark.parametrize(
    ("base", "words"), [("debian:bookworm-slim", "python3: not found"), ("No Name", "No Name")]
)
def test_a_base_that_cannot_be_built_on(docker_client, monkeypatch, base, words):
    monkeypatch.setenv("REPRO_VLLM_IMAGE", base)
    with pytest.raises(ReproError, match=rf"(?s){words}.*REPRO_VLLM_IMAGE"):
        build_image(docker_client, "tune")


@pytest.mark.parametrize("name", ["Dockerfile.gpu", "Dockerfile.sandbox"])
def test_the_dockerfiles_pass_hadolint(name):
    hadolint = Path(sysconfig.get_path("scripts"), "hadolint")
    linted = subprocess.run(
        [hadolint, "--failure-threshold", "style", ROOT / name], capture_output=True, text=True
    )
    assert (linted.returncode, linted.stdout) == (0, "")


def test_the_compose_file_is_as_closed_as_the_kits_own_containers():
    service = yaml.safe_load((ROOT / "docker" / "compose.yaml").read_text())["services"]["vllm"]
    assert f"AS {service['build']['target']}\n" in (ROOT / service["build"]["dockerfile"]).read_text()
    assert (service["network_mode"], service["cap_drop"]) == ("none", ["ALL"])
    assert not {"ports", "env_file", "privileged"} & set(service)
