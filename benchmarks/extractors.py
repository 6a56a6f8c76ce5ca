"""Times the math grader beside math-verify's own parse and verify, on recorded AIME replies."""

import argparse
import gzip
import json
import time
from collections.abc import Callable
from pathlib import Path

from math_verify import parse, verify

from repro.core.records import Problem
from repro.grading.grader import Grader
from repro.grading.thinking import visible_answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies", type=Path, help="gzipped JSONL with gold, response and publisher_correct")
    with gzip.open(parser.parse_args().replies) as file:
        rows = [json.loads(line) for line in file]
    print(
        f"| {len(rows)} replies | Seconds | Accepted | Accepted, but not by the publisher |\n|---|---:|---:|---:|"
    )
    with Grader() as grader:
        graders: dict[str, Callable[[str, str], bool | None]] = {
            "this kit": lambda gold, reply: (
                grader.grade(Problem("", "", "math", "", answers=(gold,)), reply).correct
            ),
            "math-verify": lambda gold, reply: verify(parse(gold), parse(visible_answer(reply))),
        }
        for name, grade in graders.items():
            started = time.perf_counter()  # wall time, which counts the kit's helper process too
            accepted = [row for row in rows if grade(row["gold"], row["response"])]
            seconds, extra = (
                time.perf_counter() - started,
                sum(not row["publisher_correct"] for row in accepted),
            )
            print(f"| {name} | {seconds:.2f} | {len(accepted)} | {extra} |")


if __name__ == "__main__":
    main()
