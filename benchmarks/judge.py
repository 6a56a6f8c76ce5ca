"""Times the judge against LiveCodeBench's and against a `python3` process a test, on one core.

    python -m benchmarks.judge --data DIR --livecodebench CHECKOUT

DIR holds `problems/` and `recorded/`. The judges take turns on each program, so that a change in the
machine's load falls on all alike, and each stops at a program's first failure. No program occurs twice.
The peers run in a locked-down container, and their times are taken inside it.
"""

import argparse
import json
import os
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from unittest.mock import patch

from benchmarks.judge_data import codeforces, recorded
from repro.core.console import progress
from repro.core.records import Problem
from repro.grading.code.checkers import CHECKERS
from repro.grading.code.extract import extract_program
from repro.grading.code.judge import CPU_SECONDS, CodeJudge
from repro.sandbox import container
from repro.sandbox.runner import wire

QUICK_SECONDS = 0.02
"""A program ends quickly if no test that it reaches takes more CPU time than this, about that of starting Python."""

PEERS = {
    "LiveCodeBench": b"check_correctness",
    "Its `run_test` alone": b"run_test",
    "`python3` a test": b"process_a_test",
}
LIVECODEBENCH_MODULES = ("testing_util", "compute_code_generation_metrics", "pass_k_utils")

type Job = tuple[Problem, str]
type Timed = Callable[[Problem, str], tuple[bool, float]]


def programs(data: Path, seed: int) -> list[Job]:
    """Shuffled. Problems with a checker are left out, since the peers would stop at a right answer."""
    problems = codeforces(data)
    samples = [sample for sample in recorded(data, "samples") if sample["problem_id"] not in CHECKERS]
    found = {(sample["problem_id"], extract_program(sample["response"]) or "") for sample in samples}
    jobs = [(problems[problem_id], program) for problem_id, program in sorted(found) if program]
    random.Random(seed).shuffle(jobs)
    return jobs


def quick(jobs: list[Job], count: int) -> list[Job]:
    with CodeJudge(jobs=1, cpu_seconds=QUICK_SECONDS) as judge:
        return list(islice((job for job in jobs if judge.grade(*job).verdict != "time_limit"), count))


@contextmanager
def peers(checkout: Path) -> Iterator[dict[str, Timed]]:
    names = [f"lcb_runner/evaluation/{module}.py" for module in LIVECODEBENCH_MODULES]
    files = json.dumps({name: (checkout / name).read_text() for name in names})
    script = Path(__file__).with_name("judge_peers.py").read_text()
    with patch.dict(container.LOCKDOWN, tmpfs={"/tmp": "size=64m,mode=1777"}):
        link = container.DockerLauncher().launch(["python3", "-c", script])

    def timed(peer: bytes, problem: Problem, program: str) -> tuple[bool, float]:
        tests = [[text.replace("\r\n", "\n") for text in case] for case in problem.tests]
        link.stream.sendall(wire.pack([peer, json.dumps([program, tests, int(CPU_SECONDS)]).encode()]))
        return json.loads(wire.receive(link.read)[0])

    try:
        link.stream.settimeout(None)
        link.stream.sendall(wire.pack([files.encode()]))
        yield {name: partial(timed, peer) for name, peer in PEERS.items()}
    finally:
        link.reap()


def ours(judge: CodeJudge, problem: Problem, program: str) -> tuple[bool, float]:
    started = time.perf_counter()
    grade = judge.grade(problem, program)
    if grade.correct is None:
        raise SystemExit(grade.reason)
    return grade.correct, time.perf_counter() - started


def compare(title: str, jobs: list[Job], checkout: Path) -> None:
    seconds, passed, start_up = Counter(), Counter(), {}
    with ExitStack() as stack, progress(title, len(jobs)) as meter:
        judges = stack.enter_context(peers(checkout))
        for launcher in ("docker", "local"):
            name, started = f"Ours, {launcher}", time.perf_counter()
            judge = stack.enter_context(CodeJudge(launcher, jobs=1))
            judge.prepare()
            judges[name], start_up[name] = partial(ours, judge), f"{time.perf_counter() - started:.2f}"
        for job in jobs:
            for name, timed in judges.items():
                right, took = timed(*job)
                passed[name] += right
                seconds[name] += took
            meter.advance()
    for name in judges:
        ratios = " | ".join(f"{seconds[peer] / seconds[name]:.2f}x" for peer in PEERS)
        row = f"{name} | {passed[name]} | {seconds[name]:.2f} | {start_up.get(name, '')} | {ratios}"
        print(f"| {len(jobs)} {title} | {row} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--livecodebench", type=Path, required=True, metavar="CHECKOUT")
    parser.add_argument("--quick", type=int, default=200, help="programs that end quickly")
    parser.add_argument("--unfiltered", type=int, default=60, help="programs of any kind")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    core = max(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {core})
    jobs = programs(options.data, options.seed)
    against = " | ".join(f"Against {peer}" for peer in PEERS)
    print(f"| Programs | Judge | Passed | Seconds | Start-up, once | {against} |\n|---|---|{'--:|' * 6}")
    with patch.dict(container.LOCKDOWN, cpuset_cpus=str(core)):
        for title, chosen in (
            ("quick", quick(jobs, options.quick)),
            ("unfiltered", jobs[: options.unfiltered]),
        ):
            if chosen:
                compare(title, chosen, options.livecodebench)


if __name__ == "__main__":
    main()
