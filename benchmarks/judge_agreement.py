"""How the judge's verdicts compare with others', and how pass@1 moves between the two gradings.

    python -m benchmarks.judge_agreement --data DIR --cache FILE

DIR holds `problems/` and `recorded/`. Time-outs make a full run long, so verdicts are kept in FILE and
a stopped run resumes. Delete FILE after a change to the judge.
"""

import argparse
import hashlib
import json
import random
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd

from benchmarks.judge_data import codeforces, recorded
from repro.console import progress
from repro.grading.code.extract import extract_program
from repro.grading.code.judge import CodeJudge
from repro.grading.grade import GRADINGS, Grading
from repro.problems.problem import Problem

TOO_SLOW_FOR_CPYTHON = {"1709F", "1763E", "1542E2"}


class Verdicts:
    def __init__(self, judge: CodeJudge, problems: dict[str, Problem], cache: Path) -> None:
        self._judge, self._problems, self._cache = judge, problems, cache
        cache.touch()
        self._known = {row["key"]: row["verdict"] for row in map(json.loads, cache.read_text().splitlines())}

    def of(self, title: str, replies: Sequence[dict], grading: Grading) -> list[str]:
        verdicts = []
        with ThreadPoolExecutor(self._judge.sandbox.jobs) as pool, progress(title, len(replies)) as meter:
            for verdict in pool.map(lambda reply: self._one(reply, grading), replies):
                verdicts.append(verdict)
                meter.advance()
        return verdicts

    def _one(self, reply: dict, grading: Grading) -> str:
        identity = json.dumps([reply["problem_id"], extract_program(reply["response"]), grading])
        key = hashlib.sha256(identity.encode()).hexdigest()
        if key not in self._known:
            grade = self._judge.grade(self._problems[reply["problem_id"]], reply["response"], grading)
            if grade.correct is None:
                raise SystemExit(grade.reason)
            self._known[key] = grade.verdict
            with self._cache.open("a") as file:
                print(json.dumps({"key": key, "verdict": grade.verdict, "reason": grade.reason}), file=file)
        return self._known[key]


def agreement(title: str, verdicts: list[str], expected: list[bool]) -> None:
    pairs = zip(verdicts, expected, strict=True)
    differences = Counter(verdict for verdict, right in pairs if (verdict == "accepted") != right)
    same = len(verdicts) - differences.total()
    ours = ", ".join(f"{count} {verdict}" for verdict, count in differences.most_common())
    print(f"| {title} | {same:,} of {len(verdicts):,} ({same / len(verdicts):.2%}) | {ours} |", flush=True)


def pass_at_1(uncued: list[dict], default: list[str], authors: list[str]) -> None:
    table = pd.DataFrame(uncued).assign(
        default=[verdict == "accepted" for verdict in default],
        authors=[verdict == "accepted" for verdict in authors],
    )
    print("\n| Model | Effort | Default | Authors' | Change | Pass only by default | Pass only by authors' |")
    print("|---|---|--:|--:|--:|--:|--:|")
    table["effort"] = pd.Categorical(table["effort"], ["none", "low", "medium"])
    for (model, effort), rows in [*table.groupby(["model", "effort"]), (("all", "all"), table)]:
        ours, theirs = 100 * rows["default"].mean(), 100 * rows["authors"].mean()
        lost, gained = (rows["default"] & ~rows["authors"]).sum(), (~rows["default"] & rows["authors"]).sum()
        print(
            f"| {model} | {effort} | {ours:.1f} | {theirs:.1f} | {theirs - ours:+.1f} | {lost} | {gained} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--sandbox", choices=["docker", "local"])
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--sample", type=int, help="compare only so many of the authors' verdicts")
    options = parser.parse_args()

    problems = codeforces(options.data)
    references, samples = recorded(options.data, "reference_verdicts"), recorded(options.data, "samples")
    uncued = [sample for sample in samples if sample["cue"] is None]
    random.Random(0).shuffle(samples)
    samples = samples[: options.sample]
    humans = [
        {"problem_id": problem.id, "response": solution}
        for problem in problems.values()
        if problem.id not in TOO_SLOW_FOR_CPYTHON
        for solution in problem.solutions
    ]
    with CodeJudge(options.sandbox, options.jobs) as judge:
        verdicts = Verdicts(judge, problems, options.cache)
        default, authors = (verdicts.of(f"Uncued, {grading}", uncued, grading) for grading in GRADINGS)
        print("| Compared with | Same | Our verdict where not |\n|---|--:|---|")
        for title, replies, grading, expected in (
            ("A `python3` process a test", references, "default", [row["expected"] for row in references]),
            ("Accepted human solutions", humans, "default", [True] * len(humans)),
            ("The authors' verdicts", samples, "authors", [row["authors_correct"] for row in samples]),
        ):
            agreement(title, verdicts.of(title, replies, grading), expected)
        pass_at_1(uncued, default, authors)


if __name__ == "__main__":
    main()
