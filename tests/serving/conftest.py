import pytest

from tests.serving.rig import Rig, save_hollow_model

SETTINGS = (
    "CUDA_VISIBLE_DEVICES",
    "VLLM_TARGET_DEVICE",
    "VLLM_API_KEY",
    "REPRO_VLLM_ARGS",
    "REPRO_VLLM_IMAGE",
)


@pytest.fixture(scope="session")
def hollow_model(tmp_path_factory):
    return save_hollow_model(tmp_path_factory.mktemp("hollow"))


@pytest.fixture
def rig(tmp_path, monkeypatch):
    rig = Rig(tmp_path / "rig")
    for name in SETTINGS:
        monkeypatch.delenv(name, raising=False)
    for name, value in rig.environment.items():
        monkeypatch.setenv(name, value)
    return rig
