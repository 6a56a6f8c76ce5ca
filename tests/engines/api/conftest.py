import os

import pytest

from repro.engines.api import retry
from tests.engines.api.providers import Notes, Provider, running


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    """No key or address of the user's reaches a test, and the engines' pauses shrink."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "GEMINI_", "GOOGLE_", "REPRO_ENDPOINT_KEY")):
            monkeypatch.delenv(name)
    monkeypatch.setattr(retry, "SECOND", 0.0005)


@pytest.fixture
def journal():
    return Notes()


def _provider(engine, monkeypatch):
    with running(Provider(engine)) as provider:
        for name, value in provider.environment.items():
            monkeypatch.setenv(name, value)
        yield provider


@pytest.fixture
def openai(monkeypatch):
    yield from _provider("openai", monkeypatch)


@pytest.fixture
def gemini(monkeypatch):
    yield from _provider("gemini", monkeypatch)


@pytest.fixture(params=["openai", "gemini"])
def provider(request):
    return request.getfixturevalue(request.param)
