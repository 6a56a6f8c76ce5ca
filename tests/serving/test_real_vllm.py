"""Real vLLM on a CPU: from the real Dockerfile on a stand-in base, and from a local installation."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from repro.backends.opening import EngineOptions, open_backend
from repro.core.errors import ReproError
from repro.core.resources import cache_dir
from repro.engines.chat_format import chat_format
from repro.engines.forcing import ForcingEngine
from repro.engines.preflight import preflight
from repro.serving.checks import check_serving
from repro.serving.container import KEPT_HOME, LABEL, official_base, run_in_image
from tests.serving.rig import call, variant, wait_until
from tests.serving.standin import standin_image
from tests.tiny_model import save_tiny_model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Its tokenizer names the wrong class, as those of both DeepSeek models do."""
    folder = save_tiny_model(tmp_path_factory.mktemp("tiny"), hidden_size=128, head_dim=32)
    file = folder / "tokenizer_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"tokenizer_class": "LlamaTokenizerFast"}))
    (folder / ".env").write_text("OPENAI_API_KEY=sk-planted")
    for file in folder.iterdir():
        file.chmod(0o644)
    return folder


@pytest.fixture
def on_cpu(monkeypatch, tmp_path):
    monkeypatch.setenv("VLLM_TARGET_DEVICE", "cpu")
    monkeypatch.setenv("VLLM_CPU_OMP_THREADS_BIND", "nobind")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("REPRO_VLLM_ARGS", "--kv-cache-memory-bytes 64M")
    monkeypatch.setenv("REPRO_CACHE", str(tmp_path / "cache"))
    for name in ("OPENAI_API_KEY", "GEMINI_API_KEY", "VLLM_API_KEY"):
        monkeypatch.setenv(name, "sk-planted")


@pytest.fixture
def standin(docker_client, vllm_venv, on_cpu, monkeypatch, tmp_path_factory):
    lock_folder = tmp_path_factory.getbasetemp().parent
    monkeypatch.setenv("REPRO_VLLM_IMAGE", standin_image(docker_client, vllm_venv, lock_folder))


def containers(client, address):
    folder = Path(address.removeprefix("unix:")).parent
    return client.containers.list(all=True, filters={"label": f"{LABEL}={folder}"}, ignore_removed=True)


def test_the_image_is_pinned_to_the_vllm_that_is_tested(vllm_venv):
    [installed] = vllm_venv.glob("lib/*/site-packages/vllm-*.dist-info")
    assert official_base() == f"vllm/vllm-openai:v{installed.stem.removeprefix('vllm-')}"


def test_the_whole_life_of_a_container(standin, docker_client, model):
    settings, options = variant(model, top_k=1), EngineOptions(launcher="docker")

    async def life():
        async with open_backend([settings], options) as backend:
            await preflight(ForcingEngine(backend, chat_format(settings)), settings)
            before = await backend.complete(call(settings))
            [address] = backend._fleet.addresses
            [first] = containers(docker_client, address)
            assert first.attrs["HostConfig"]["NetworkMode"] == "none"
            assert "sk-planted" not in json.dumps(first.attrs)
            assert first.exec_run("id -u").output.strip() != b"0"
            assert first.exec_run("test -x /root").exit_code == 0  # where root's own weights are mounted
            assert first.exec_run(["test", "-e", f"{model}/.env"]).exit_code == 1
            writable = {mount["Destination"] for mount in first.attrs["Mounts"] if mount["RW"]}
            assert writable == {first.labels[LABEL], KEPT_HOME}
            cached = {
                file: file.stat().st_mtime_ns for file in cache_dir().glob("compiled/*/.cache/vllm/*/*.json")
            }
            first.kill()
            after = await asyncio.gather(*(backend.complete(call(settings, n)) for n in range(8)))
            [second] = containers(docker_client, address)
            assert second.id != first.id
            # A CPU compiles no model, but vLLM keeps what it learns of the architecture in the same cache.
            assert cached
            assert cached == {file: file.stat().st_mtime_ns for file in cached}
            assert second.exec_run(["sh", "-c", 'ls "$VLLM_CACHE_ROOT"/*/*.json']).exit_code == 0
            assert len(before.ids) == 4
            assert all(drawn.ids for drawn in after)
            return address

    check_serving([settings], options)
    assert containers(docker_client, asyncio.run(life())) == []


def test_the_image_runs_the_kit_with_the_tested_fine_tuning_libraries(standin, model, tmp_path, capfd):
    code, out = tmp_path / "job.py", tmp_path / "out"
    out.mkdir()
    code.write_text(
        "import json, pathlib, sys, importlib.metadata as m, repro.finetune.train\n"
        "names = 'accelerate', 'bitsandbytes', 'datasets', 'peft', 'transformers', 'trl'\n"
        "pathlib.Path(sys.argv[1]).write_text(json.dumps({name: m.version(name) for name in names}))\n"
        "print('halfway')\n"
        "pathlib.Path(sys.argv[2]).write_text('')\n"
    )
    arguments = [str(code), str(out / "versions"), str(model / "config.json")]
    with pytest.raises(ReproError, match="Read-only file system"):
        run_in_image("cProfile", ["-o", "/dev/null", *arguments], read=[code, model], write=[out])
    assert "halfway" in capfd.readouterr().err
    found = json.loads((out / "versions").read_text())
    assert found == {name: version(name) for name in found}


def test_no_container_outlives_a_killed_run(standin, docker_client, tmp_path):
    program = (
        "import pathlib, sys, time\n"
        "from repro.serving import container, launcher, process\n"
        "client = launcher.docker_client()\n"
        "task = process.ProcessSpec(['sh', '-c', 'trap \"\" TERM; echo up; sleep 600'], pathlib.Path(sys.argv[1]))\n"
        "held = container.ContainerProcess(client, container.build_image(client, 'serve'), task)\n"
        "time.sleep(600)\n"
    )
    with subprocess.Popen([sys.executable, "-c", program, tmp_path]) as run:
        try:
            wait_until(lambda: (tmp_path / "log").exists() and (tmp_path / "log").read_text())
            assert len(containers(docker_client, f"{tmp_path}/log")) == 1
        finally:
            os.kill(run.pid, signal.SIGKILL)
    wait_until(lambda: not containers(docker_client, f"{tmp_path}/log"))
