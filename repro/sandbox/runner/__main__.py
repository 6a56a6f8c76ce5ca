"""The supervisor's loop: requests on standard input, outcomes on standard output, until the host hangs up."""

import sys
import time

from . import wire
from .limits import OUTPUT_BYTES
from .supervisor import Supervisor

BATCH_SECONDS = 0.02
"""A batch is cut short after this long, so that the host sees a wrong answer before it pays for more."""


def reply(*parts: bytes) -> None:
    sys.stdout.buffer.write(wire.pack(parts))
    sys.stdout.buffer.flush()


def run_batch(
    supervisor: Supervisor, program: bytes, inputs: list[bytes], cpu: float
) -> list[wire.Execution]:
    executions, size, deadline = [], 0, time.monotonic() + BATCH_SECONDS
    for stdin in inputs:
        executions.append(execution := supervisor.run(program, stdin, cpu))
        size += len(execution.stdout)
        if execution.ending != "finished" or size > OUTPUT_BYTES or time.monotonic() > deadline:
            break
    return executions


def serve(in_container: bool) -> None:
    with Supervisor(in_container) as supervisor:
        reply(wire.READY, supervisor.description.encode())
        while True:
            cpu_seconds, program, *inputs = wire.receive(sys.stdin.buffer.read)
            reply(wire.RAN, *wire.encode(run_batch(supervisor, program, inputs, float(cpu_seconds))))


try:
    serve(in_container=sys.argv[1:] == ["container"])
except EOFError:
    pass
except Exception as error:
    reply(wire.FAILED, (str(error) or type(error).__name__).encode())
