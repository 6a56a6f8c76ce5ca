"""The host's end of the conversation with one runner."""

import socket
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from repro.sandbox.runner import limits, wire
from repro.sandbox.runner.wire import Execution

START_SECONDS = 120


class SandboxFailure(Exception):
    """The sandbox could not start or broke down. This says nothing about the program."""


@dataclass(frozen=True)
class Link:
    """What a launcher hands over."""

    stream: socket.socket
    """Joined to the runner's standard input and output. The runner ends everything when it closes."""
    read: Callable[[int], bytes]
    """Gives that many bytes of the runner's output, or fewer at its end."""
    reap: Callable[[], None]
    """Returns once nothing of the runner is left."""


class Session:
    def __init__(self, link: Link) -> None:
        self._link = link
        try:
            self.description = self._exchange(b"", wire.READY, START_SECONDS)[0].decode()
        except BaseException:
            self.close()
            raise

    def run(self, program: str, inputs: Sequence[bytes], cpu_seconds: float) -> list[Execution]:
        """The outcomes of the first inputs, at least one. The runner stops after a failed or slow test."""
        request = wire.pack([repr(cpu_seconds).encode(), program.encode(errors="replace"), *inputs])
        parts = self._exchange(request, wire.RAN, START_SECONDS + limits.patience(cpu_seconds))
        try:
            return wire.decode(parts)
        except ValueError as error:
            raise SandboxFailure(str(error)) from error

    def _exchange(self, request: bytes, expected: bytes, seconds: float) -> list[bytes]:
        try:
            self._link.stream.settimeout(seconds)
            if request:
                self._link.stream.sendall(request)
            kind, *parts = wire.receive(self._link.read)
        except (OSError, EOFError, ValueError, struct.error) as error:
            raise SandboxFailure(f"the runner stopped answering ({error})") from error
        if kind != expected:
            raise SandboxFailure(b" ".join(parts).decode(errors="replace"))
        return parts

    def hang_up(self) -> None:
        """Make the runner stop, and a `run` in another thread fail."""
        with suppress(OSError):
            self._link.stream.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()
        self._link.reap()
        self._link.stream.close()
