"""Builds the sandbox's image, and starts the runner in a locked-down container of it.

The image is named after its content, so that a changed runner is never run stale.
"""

import hashlib
import io
import socket
import struct
import tarfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import docker
from docker.credentials import StoreError
from docker.errors import BuildError, DockerException, ImageNotFound
from docker.types import LogConfig

from repro.core.console import say
from repro.core.resources import ROOT
from repro.sandbox.runner import limits
from repro.sandbox.session import Link, SandboxFailure

LABEL = "difficulty-repro.sandbox"
MEMORY_BYTES = 2 * limits.MEMORY_BYTES
"""The runner stops a program at its own, lower limit. This one also covers the runner and the output."""

LOCKDOWN: dict[str, Any] = {
    "network_mode": "none",
    "read_only": True,
    "cap_drop": ["ALL"],
    "security_opt": ["no-new-privileges"],
    # These two take away /dev/shm and /dev/mqueue, which stay writable under a read-only root.
    "ipc_mode": "none",
    "tmpfs": {"/dev/mqueue": "ro"},
    "mem_limit": MEMORY_BYTES,
    "memswap_limit": MEMORY_BYTES,
    "pids_limit": 2 * limits.THREADS,
    "log_config": LogConfig(type="none"),
    "auto_remove": True,
}

REPOSITORY = "difficulty-repro-sandbox"


@contextmanager
def _engine(failure: str) -> Iterator[None]:
    try:
        yield
    except (DockerException, OSError, StoreError) as error:  # Docker Desktop's helper for logins can fail
        raise SandboxFailure(f"{failure} ({error})") from error


class DockerLauncher:
    def __init__(self) -> None:
        try:
            self._client = docker.from_env(timeout=120)
        except (DockerException, OSError) as error:
            raise SandboxFailure("no Docker engine answers") from error
        with _engine("the sandbox image did not build"):
            self._image = ensure_image(self._client)
            self._sweep()

    def _sweep(self) -> None:
        """Remove containers that never started, which a run leaves if it is killed just after making one."""
        for container in self._client.api.containers(all=True, filters={"label": LABEL, "status": "created"}):
            if container["Created"] < time.time() - 600:
                self._remove(container["Id"])

    def launch(self, entrypoint: list[str] | None = None) -> Link:
        """The benchmark names an entry point, to run its peers under the same lockdown."""
        api = self._client.api
        with _engine("the sandbox container did not start"):
            # An attached, open stdin is closed when its one client goes, however that client ends.
            name = api.create_container(
                self._image,
                entrypoint=entrypoint,
                stdin_open=True,
                labels=[LABEL],
                host_config=api.create_host_config(**LOCKDOWN),
                use_config_proxy=False,  # a proxy's address can hold a password
            )["Id"]
            try:
                attached = api.attach_socket(name, {"stdin": 1, "stdout": 1, "stream": 1})
                api.start(name)
            except BaseException:
                self._remove(name)
                raise
        output = _Output(attached)

        def reap() -> None:
            self._remove(name)
            output.close()

        return Link(output.stream, output.read, reap)

    def _remove(self, name: str) -> None:
        with suppress(DockerException, OSError):  # the engine may be removing it already
            self._client.api.remove_container(name, force=True)
        with suppress(DockerException, OSError):
            self._client.api.wait(name, timeout=30, condition="removed")


class _Output:
    """A container's standard output, without the frames that the engine wraps it in."""

    FRAME = struct.Struct(">4xI")

    def __init__(self, attached: Any) -> None:
        self._attached = attached  # it owns the connection
        self.stream: socket.socket = getattr(attached, "_sock", attached)
        self._file = self.stream.makefile("rb")
        self._unread = bytearray()

    def read(self, size: int) -> bytes:
        while len(self._unread) < size and len(header := self._file.read(self.FRAME.size)) == self.FRAME.size:
            self._unread += self._file.read(*self.FRAME.unpack(header))
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data

    def close(self) -> None:
        self._file.close()
        self._attached._response.close()


def build_context() -> bytes:
    """A tar file of the Dockerfile and the runner alone, the same from a checkout and from a wheel."""
    runner = sorted(Path(__file__).with_name("runner").glob("*.py"))
    files = {"Dockerfile": ROOT / "Dockerfile.sandbox"} | {
        f"repro/sandbox/runner/{f.name}": f for f in runner
    }
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, file in files.items():
            entry, content = tarfile.TarInfo(name), file.read_bytes()
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return archive.getvalue()


def ensure_image(client: docker.DockerClient) -> str:
    context = build_context()
    tag = f"{REPOSITORY}:{hashlib.sha256(context).hexdigest()[:16]}"
    try:
        client.images.get(tag)
    except ImageNotFound:
        say(f"Building the sandbox image {tag}. This happens once and takes about a minute.")
        try:
            client.images.build(
                fileobj=io.BytesIO(context),
                custom_context=True,
                tag=tag,
                forcerm=True,
                network_mode="host",  # for engines that have no bridge; only pip runs on it
                # A Mac may hold the base for another processor, and an emulator can't install a seccomp filter.
                platform=f"linux/{client.version()['Arch']}",
            )
        except BuildError as error:
            raise SandboxFailure(f"the sandbox image did not build ({error.msg})") from error
    return tag
