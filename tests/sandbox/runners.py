"""Finds the runners that a test started, and no others, so that it can kill them."""

import time
from contextlib import contextmanager
from unittest.mock import patch

import psutil
from docker import APIClient


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return True


@contextmanager
def started_containers():
    started, start = [], APIClient.start

    def recording(api, container):
        started.append(container)
        start(api, container)

    with patch.object(APIClient, "start", recording):
        yield started


@contextmanager
def runner_processes():
    """Gives a function that lists the processes started since, parents first."""
    before = set(psutil.Process().children(recursive=True))
    yield lambda: [child for child in psutil.Process().children(recursive=True) if child not in before]
