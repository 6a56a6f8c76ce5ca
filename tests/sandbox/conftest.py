import pytest

from repro.sandbox.pool import Sandbox


@pytest.fixture(scope="session", params=["local", "docker"])
def launcher(request):
    if request.param == "docker":
        request.getfixturevalue("docker_client")
    return request.param


@pytest.fixture(scope="session")
def sandbox(launcher):
    with Sandbox(launcher, jobs=1) as sandbox:
        yield sandbox


@pytest.fixture
def run(sandbox):
    """One test of a program."""

    def run(program, stdin="", cpu_seconds=10):
        with sandbox.session() as session:
            (outcome,) = session.run(program, [stdin.encode()], cpu_seconds)
        return outcome

    return run
