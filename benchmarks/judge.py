"""Times the judge against LiveCodeBench's and against a `python3` process a test, on one core.

    python -m benchmarks.judge --data DIR --livecodebench CHECKOUT

DIR holds `problems/` and `recorded/`. The judges take turns on each program, so that a change in the
machine's load falls on all alike, and each stops at a program's first failure.
The peers run in a locked-down container, and their times are taken inside it.
"""

import argparse
import json
import math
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

import numpy as np
import pandas as pd

from benchmarks.judge_data import codeforces, recorded
from repro.core.console import progress
from repro.core.records import Problem
from repro.core.resources import ROOT
from repro.grading.code.checkers import CHECKERS
from repro.grading.code.extract import extract_program
from repro.grading.code.identity import identity
from repro.grading.code.judge import CPU_SECONDS, CodeJudge
from repro.sandbox import container
from repro.sandbox.runner import wire

QUICK_SECONDS = 0.02
"""A program ends quickly if no test that it reaches takes more CPU time than this, about that of starting Python."""

REPLIES = 24
"""As many as the study asks of one model, at one effort, for one problem."""

PEERS = {
    "LiveCodeBench": b"check_correctness",
    "Its `run_test` alone": b"run_test",
    "`python3` a test": b"process_a_test",
}
LIVECODEBENCH_MODULES = ("testing_util", "compute_code_generation_metrics", "pass_k_utils")

type Job = tuple[Problem, str]
type Timed = Callable[[Problem, str], tuple[bool, float]]


def programs(data: Path) -> list[Job]:
    """One for each reply. Problems with a checker are left out, since the peers would stop at a right answer."""
    problems = codeforces(data)
    samples = [sample for sample in recorded(data, "samples") if sample["problem_id"] not in CHECKERS]
    found = [(problems[sample["problem_id"]], extract_program(sample["response"])) for sample in samples]
    return [(problem, program) for problem, program in found if program]


def quick(jobs: list[Job], count: int, rng: random.Random) -> list[Job]:
    """No program occurs twice."""
    distinct = list(
        {(problem.id, identity(program)): (problem, program) for problem, program in jobs}.values()
    )
    rng.shuffle(distinct)
    with CodeJudge(jobs=1, cpu_seconds=QUICK_SECONDS) as judge:
        return list(islice((job for job in distinct if judge.grade(*job).verdict != "time_limit"), count))


def unfiltered(jobs: list[Job], count: int, rng: random.Random) -> list[Job]:
    """As a run meets them, with many replies to each problem and with any repeats.

    A few problems have nearly all the time-outs. So the problems are ranked by those, and one is drawn from each
    stretch of the ranking.
    """
    verdicts = pd.read_csv(ROOT / "paper_targets/recordings/author-2025.csv.gz")
    time_outs = Counter(verdicts.loc[verdicts["verdict"] == "time_limit", "problem_id"])
    ranked = sorted({problem.id for problem, _ in jobs}, key=lambda id_: (time_outs[id_], id_))
    stretches = np.array_split(ranked, min(len(ranked), math.ceil(count / REPLIES)))
    drawn = [rng.choice(stretch.tolist()) for stretch in stretches]
    each = math.ceil(count / len(drawn))
    return [job for id_ in drawn for job in rng.sample([job for job in jobs if job[0].id == id_], each)]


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


def compare(title: str, jobs: list[Job], checkout: Path, every_judge: bool) -> None:
    seconds, passed, start_up = Counter(), Counter(), {}
    with ExitStack() as stack, progress(title, len(jobs)) as meter:
        judges = dict(islice(stack.enter_context(peers(checkout)).items(), None if every_judge else 1))
        for launcher in ("docker", "local") if every_judge else ("docker",):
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
        speed = seconds["LiveCodeBench"] / seconds[name]
        row = f"{name} | {passed[name]} | {seconds[name]:.2f} | {start_up.get(name, '')} | {speed:.2f}x"
        print(f"| {len(jobs)} {title} | {row} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--livecodebench", type=Path, required=True, metavar="CHECKOUT")
    parser.add_argument("--quick", type=int, default=200, help="programs that end quickly")
    parser.add_argument("--unfiltered", type=int, default=8 * REPLIES, help="programs of any kind")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    core = max(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {core})
    jobs = programs(options.data)
    print(
        f"| Programs | Judge | Passed | Seconds | Start-up, once | Against LiveCodeBench |\n|---|---|{'--:|' * 4}"
    )
    with patch.dict(container.LOCKDOWN, cpuset_cpus=str(core)):
        for choose, count in ((quick, options.quick), (unfiltered, options.unfiltered)):
            if count:
                chosen = choose(jobs, count, random.Random(options.seed))
                compare(choose.__name__, chosen, options.livecodebench, every_judge=choose is quick)


if __name__ == "__main__":
    main()
