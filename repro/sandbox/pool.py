"""Chooses a launcher, starts local runners, and lends runners to threads."""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, Self

from repro.core.console import say
from repro.core.errors import ReproError
from repro.sandbox.runner.versions import NUMPY
from repro.sandbox.session import Link, SandboxFailure, Session

type Launcher = Literal["docker", "local"]

REMEDIES: dict[Launcher, str] = {
    "docker": "start Docker (or set DOCKER_HOST) with access to Python's image and packages",
    "local": f"use Linux 5.13 or later with Landlock enabled, and install libseccomp and numpy=={NUMPY}",
}

PASSED_ON = ("PATH", "LD_LIBRARY_PATH", "HOME", "PYTHONPATH", "PYTHONUSERBASE")
"""What the supervisor needs to find its libraries, and so no key. Programs get still less."""


def usable_cores() -> int:
    return os.process_cpu_count() or 1


def _remedy(tried: Collection[Launcher]) -> str:
    if sys.platform == "linux":
        return ", or ".join(REMEDIES[name] for name in tried)
    if sys.platform == "win32":
        return "run the kit inside WSL, with Docker Desktop's WSL integration turned on"
    return "start Docker Desktop" if "docker" in tried else "use the sandbox `docker`, with Docker Desktop"


def _launcher(name: Launcher) -> Callable[[], Link]:
    if (
        sys.platform == "win32"
    ):  # its Docker is reached by a named pipe, which can't be hung up as a socket can
        raise SandboxFailure("neither kind starts on Windows itself")
    if name == "docker":
        from repro.sandbox.container import DockerLauncher

        return DockerLauncher().launch
    return LocalLauncher().launch


class Sandbox:
    """Up to `jobs` runners, each started when it is first needed."""

    def __init__(self, launcher: Launcher | None = None, jobs: int | None = None) -> None:
        self.jobs = jobs or usable_cores()
        self.launcher = launcher
        """As asked for, until `prepare` has chosen."""
        self.description = ""
        """The launcher, its Python and numpy, and its fences, once prepared."""
        self._launch: Callable[[], Link] | None = None
        self._slots = threading.Semaphore(self.jobs)
        self._lock = threading.Lock()
        self._idle: list[Session] = []
        self._lent: set[Session] = set()
        self._closed = False
        self._refusal = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def prepare(self) -> Callable[[], Link]:
        """Start the first runner: in Docker where that works, else on the host, else refuse."""
        with self._lock:
            if not (self._launch or self._refusal):
                self._choose()
            if not self._launch:
                raise ReproError(self._refusal)
            return self._launch

    def _choose(self) -> None:
        causes: dict[Launcher, SandboxFailure] = {}
        for name in [self.launcher] if self.launcher else list(REMEDIES):
            try:
                launch = _launcher(name)
                session = Session(launch())
            except SandboxFailure as failure:
                causes[name] = failure
                continue
            self._idle.append(session)
            self._launch, self.launcher, self.description = launch, name, f"{name}: {session.description}"
            for cause in causes.values():
                say(f"Programs run confined on this machine, because {cause}.")
            return
        self._refusal = (
            f"Generated programs run only in a sandbox, and {', and '.join(dict.fromkeys(map(str, causes.values())))}. "
            f"To get one, {_remedy(causes)}."
        )

    @contextmanager
    def session(self) -> Iterator[Session]:
        """A runner for this thread alone. One that fails is thrown away, and the next caller gets a new one."""
        with self._slots:
            session = self._borrow()
            sound = False
            try:
                yield session
                sound = True
            finally:
                with self._lock:
                    self._lent.discard(session)
                    if kept := sound and not self._closed:
                        self._idle.append(session)
                if not kept:
                    session.close()

    def _borrow(self) -> Session:
        if self._closed:
            raise SandboxFailure("the sandbox is closed")
        launch = self.prepare()
        with self._lock:
            idle = self._idle.pop() if self._idle else None
        session = idle or Session(launch())
        with self._lock:
            self._lent.add(session)
            if self._closed:
                session.hang_up()
        return session

    def discard_idle(self) -> None:
        """Stop the runners that wait. Whatever killed one runner may have killed them too."""
        with self._lock:
            idle, self._idle = self._idle, []
        for session in idle:
            session.hang_up()  # all first, so that they wind down side by side
        for session in idle:
            session.close()

    def close(self) -> None:
        """Stop every runner. Threads that are using one get a SandboxFailure."""
        with self._lock:
            self._closed = True
            for session in self._lent:
                session.hang_up()
        self.discard_idle()


class LocalLauncher:
    def __init__(self) -> None:
        if sys.platform != "linux":
            raise SandboxFailure("confining a program without a container needs Linux")

    def launch(self) -> Link:
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-m", "runner"],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                cwd=Path(__file__).parent,
                env={name: os.environ[name] for name in PASSED_ON if name in os.environ},
                # Ctrl-C reaches the host alone. A new session would also do that, but would escape `nice`.
                process_group=0,
            )
        output = ours.makefile("rb")

        def reap() -> None:
            try:
                process.wait(timeout=5)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
            output.close()

        return Link(ours, output.read, reap)
