"""Outside things that tests need. Each skips with its reason when absent, or fails under REPRO_TEST_ALL."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.serving.rig"]
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # trl reports each trainer that a test makes
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


WITH_MODELS = (
    "tests/backends",
    "tests/engines/test_",
    "tests/finetune",
    "tests/serving",
    "tests/test_released",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under `-n 2 --dist loadgroup`, a file stays on one worker, and all that load a model share one."""
    for item in items:
        file = item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group("models" if file.startswith(WITH_MODELS) else file))


def lacking(reason):
    (pytest.fail if os.environ.get("REPRO_TEST_ALL") else pytest.skip)(reason)


def from_environment(name, what):
    return os.environ.get(name) or lacking(f"set {name} to {what}")


@pytest.fixture(scope="session")
def real_data():
    return Path(from_environment("REPRO_TEST_DATA", "a folder with problems/, recorded/ and outputs/"))


@pytest.fixture(scope="session")
def grading_cases():
    return Path(from_environment("REPRO_TEST_CASES", "a file of `repro grade` rows with `expected` values"))


@pytest.fixture(scope="session")
def vllm_server():
    return from_environment("REPRO_TEST_VLLM", "the URL of a vLLM server of SmolLM2-135M-Instruct")


@pytest.fixture(scope="session")
def vllm_venv():
    return Path(from_environment("REPRO_TEST_VLLM_VENV", "a virtual environment with a CPU build of vLLM"))


@pytest.fixture(scope="session")
def docker_client():
    import docker

    try:
        client = docker.from_env(timeout=600)  # committing the stand-in image copies several GB
        client.ping()
    except docker.errors.DockerException, OSError:
        lacking("no Docker engine answers")
    return client


@pytest.fixture(scope="session")
def cli():
    """Runs `repro` as a user does, and returns the finished process."""

    def run(*words, env=None, **options):
        command = [sys.executable, "-m", "repro", *map(str, words)]
        return subprocess.run(
            command, capture_output=True, text=True, env=os.environ | (env or {}), **options
        )

    return run
