"""The judges that ours is timed against. They have no sandbox, so this file runs only inside a container."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

from runner import wire

type Tests = list[list[str]]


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


def as_sample(tests: Tests) -> dict[str, str]:
    inputs, outputs = zip(*tests, strict=True)
    return {"input_output": json.dumps({"inputs": inputs, "outputs": outputs})}


def check_correctness(program: str, tests: Tests, seconds: int) -> bool:
    """As LiveCodeBench judges a program: `run_test` in a new process, with a manager to carry the result."""
    from lcb_runner.evaluation.compute_code_generation_metrics import check_correctness

    try:
        results, _ = check_correctness(as_sample(tests), program, seconds, debug=False)
    except IndexError:  # the process died; LiveCodeBench's caller also counts that as a failure
        return False
    return all(result is True for result in results)


def run_test(program: str, tests: Tests, seconds: int) -> bool:
    """Its inner loop alone, with the one fork a program that it can't do without."""
    from lcb_runner.evaluation.testing_util import run_test

    if not (child := os.fork()):
        passed = False
        try:
            signal.setitimer(signal.ITIMER_PROF, (seconds + 1) * len(tests))  # its driver's last resort
            passed = all(result is True for result in run_test(as_sample(tests), program, timeout=seconds)[0])
        finally:
            os._exit(not passed)
    return os.waitpid(child, 0)[1] == 0


def install_livecodebench(files: dict[str, str]) -> None:
    for name, source in files.items():
        Path("/tmp", name).parent.mkdir(parents=True, exist_ok=True)
        Path("/tmp", name).write_text(source)
    Path("/tmp/tqdm.py").write_text("tqdm = None")  # imported there, but not used on these paths
    sys.path.append("/tmp")
    multiprocessing.set_start_method(
        "fork"
    )  # it was written for this one, and the default makes it much slower
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import_module("lcb_runner.evaluation.compute_code_generation_metrics")


def main() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.dup(1)
    for descriptor in (0, 1):  # else programs would read the requests and write among the replies
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    install_livecodebench(json.loads(wire.receive(requests.read)[0]))
    peers = {peer.__name__.encode(): peer for peer in (check_correctness, run_test, process_a_test)}
    while True:
        peer, job = wire.receive(requests.read)
        started = time.perf_counter()
        passed = peers[peer](*json.loads(job))
        os.write(replies, wire.pack([json.dumps([passed, time.perf_counter() - started]).encode()]))


if __name__ == "__main__":
    main()
