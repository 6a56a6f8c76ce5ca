"""Tries each of the sandbox's guards, on a file and a listener that it sets up for the purpose."""

import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from repro.core.errors import ReproError
from repro.sandbox.pool import Launcher, Sandbox
from repro.sandbox.runner import limits
from repro.sandbox.runner.wire import Ending
from repro.sandbox.session import SandboxFailure

ATTEMPT = "import os, socket\ntry:\n    {}\nexcept (OSError, KeyError):\n    print('refused')"


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class Attempt:
    name: str
    program: str
    prints: str = "refused"
    ending: Ending = "finished"
    cpu_seconds: float = 10


ADDS = "print(sum(map(int, open(0).read().split())))"
ABILITIES = (
    Attempt("runs a program", ADDS, "3"),
    Attempt("runs threads", "import threading\nthreading.Thread(target=print, args=[3]).start()", "3"),
    Attempt("has numpy", "import numpy\nprint(numpy.arange(3).sum())", "3"),
)
LIMITS = (
    Attempt("stops an endless loop", "while True: pass", "", "time_limit", 0.1),
    Attempt("stops a sleep", "import time\ntime.sleep(60)", "", "time_limit", 0.1),
    Attempt("stops a memory hog", f"bytearray({limits.ADDRESS_SPACE_BYTES})", "", "memory_limit"),
    Attempt("stops an output flood", f"print('x' * {2 * limits.OUTPUT_BYTES})", "", "output_limit"),
    Attempt("runs the next program", ADDS, "3"),
)


@contextmanager
def guards() -> Iterator[list[Attempt]]:
    """Attempts that succeed outside a sandbox."""
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        planted = Path(folder, "planted")
        planted.write_bytes(b"planted")
        attempts = {
            "hides the host's files": f"open({str(planted)!r}).read()",
            "hides the host's environment": "os.environ['PATH']",
            "refuses to write a file": f"open({str(planted.with_name('new'))!r}, 'w')",
            "refuses a connection": f"socket.socket().connect({listener.getsockname()})",
            "refuses a new process": "os.fork() or os._exit(0)",
            "refuses to signal the runner": "os.kill(os.getppid(), 0)",
        }
        yield [Attempt(name, ATTEMPT.format(attempt)) for name, attempt in attempts.items()]


def self_check(launcher: Launcher) -> list[Check]:
    """Where the launcher can't start, the one check that comes back says why, with the remedy."""
    with Sandbox(launcher, jobs=1) as sandbox, guards() as attempts:
        try:
            sandbox.prepare()
        except ReproError as refusal:
            return [Check("starts", False, str(refusal))]
        checks = [_check(sandbox, probe) for probe in (*ABILITIES, *attempts, *LIMITS)]
        return [Check("starts", True, sandbox.description), *checks]


def _check(sandbox: Sandbox, probe: Attempt) -> Check:
    try:
        with sandbox.session() as session:
            (execution,) = session.run(probe.program, [b"1 2\n"], probe.cpu_seconds)
    except SandboxFailure as failure:
        return Check(probe.name, False, str(failure))
    printed = execution.stdout.decode(errors="replace").strip()
    if (execution.ending, printed) == (probe.ending, probe.prints):
        return Check(probe.name, True, execution.detail)
    seen = execution.detail or f"it finished and printed {printed[:60]!r}"
    return Check(probe.name, False, f"expected {probe.prints or probe.ending}, but: {seen}")
