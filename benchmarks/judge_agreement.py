"""How the judge's verdicts compare with others', and how pass@1 moves between the two gradings.

repro import DIR/recorded/samples.jsonl.gz --run RUN
repro regrade RUN --data DIR/problems
python -m benchmarks.judge_agreement --data DIR --run RUN
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd

import repro
from benchmarks.judge_data import codeforces, recorded
from repro.grading.code.judge import CodeJudge
from repro.protocol.variant import EFFORTS

TOO_SLOW_FOR_CPYTHON = {"1709F", "1763E", "1542E2"}
SAMPLE = ["model", "effort", "problem_id", "cue", "trial"]


def agreement(title: str, ours: list[bool | None], theirs: list[bool]) -> None:
    same = sum(one is other for one, other in zip(ours, theirs, strict=True))
    print(f"| {title} | {same:,} of {len(ours):,} ({same / len(ours):.2%}) |", flush=True)


def pass_at_1(uncued: pd.DataFrame) -> None:
    print("\n| Model | Effort | Default | Authors' | Change | Pass only by default | Pass only by authors' |")
    print("|---|---|--:|--:|--:|--:|--:|")
    groups = uncued.groupby(["model", pd.Categorical(uncued["effort"], EFFORTS)])
    for (model, effort), rows in [*groups, (("all", "all"), uncued)]:
        ours, theirs = rows["correct"], rows["correct_authors"]
        shares = f"{100 * ours.mean():.1f} | {100 * theirs.mean():.1f} | {100 * (theirs.mean() - ours.mean()):+.1f}"
        print(f"| {model} | {effort} | {shares} | {(ours & ~theirs).sum()} | {(~ours & theirs).sum()} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--run", type=Path, required=True)
    parser.add_argument("--sandbox", choices=["docker", "local"])
    options = parser.parse_args()

    problems, references = codeforces(options.data), recorded(options.data, "reference_verdicts")
    humans = [
        {"problem_id": problem.id, "response": solution, "expected": True}
        for problem in problems.values()
        if problem.id not in TOO_SLOW_FOR_CPYTHON
        for solution in problem.solutions
    ]
    print("| Compared with | Same |\n|---|--:|")
    with CodeJudge(options.sandbox) as judge, ThreadPoolExecutor(judge.sandbox.jobs) as pool:
        for title, rows in {"A `python3` process a test": references, "Human solutions": humans}.items():
            grades = pool.map(lambda row: judge.grade(problems[row["problem_id"]], row["response"]), rows)
            agreement(title, [grade.correct for grade in grades], [row["expected"] for row in rows])

    published = pd.DataFrame(recorded(options.data, "samples"))[[*SAMPLE, "authors_correct"]]
    samples = repro.load_run(options.run).merge(published.astype({"cue": "Int32"}), on=SAMPLE, validate="1:1")
    agreement(
        "The authors' verdicts", samples["correct_authors"].tolist(), samples["authors_correct"].tolist()
    )
    pass_at_1(samples[samples["cue"].isna()])


if __name__ == "__main__":
    main()
