"""The judges that ours is timed against. They have no sandbox, so this file runs only inside a container."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from runner import wire

Tests = list[list[str]]


def process_a_test(program: str, tests: Tests, seconds: int) -> bool:
    source, stdin = Path("/tmp/program.py"), Path("/tmp/input")
    source.write_text(program)
    for given, expected in tests:
        stdin.write_text(given)
        with stdin.open() as file:
            try:
                done = subprocess.run(["python3", source], stdin=file, capture_output=True, timeout=seconds)
            except subprocess.TimeoutExpired:
                return False
        if done.returncode or done.stdout.split() != expected.encode().split():
            return False
    return True


def livecodebench(run_test: Callable, program: str, tests: Tests, seconds: int) -> bool:
    """One fork a program, which `run_test` needs. LiveCodeBench's own driver also starts a manager process."""
    sample = {"input_output": json.dumps({"inputs": [t[0] for t in tests], "outputs": [t[1] for t in tests]})}
    if not (child := os.fork()):
        passed = False
        try:
            for descriptor in (0, 1):
                os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            signal.setitimer(signal.ITIMER_PROF, (seconds + 1) * len(tests))  # its driver's last resort
            passed = all(result is True for result in run_test(sample, program, timeout=seconds)[0])
        finally:
            os._exit(not passed)
    return os.waitpid(child, 0)[1] == 0


def main() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    testing_util: dict = {}
    exec(wire.receive(sys.stdin.buffer.read)[0], testing_util)
    peers = {
        b"process": process_a_test,
        b"livecodebench": lambda *job: livecodebench(testing_util["run_test"], *job),
    }
    while True:
        peer, job = wire.receive(sys.stdin.buffer.read)
        started = time.perf_counter()
        passed = peers[peer](*json.loads(job))
        os.write(1, wire.pack([json.dumps([passed, time.perf_counter() - started]).encode()]))


if __name__ == "__main__":
    main()
