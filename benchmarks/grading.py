"""Times `repro grade` on 100,000 math rows, beside math-verify alone on a random part of them.

The rows are made up from a seed, so each one's right verdict is known. Every tenth needs algebra.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from math_verify import parse, verify

FORMS = (
    *[("{a}", r"So the total is $\boxed{{{b}}}$.")] * 3,
    ("Adding them gives {a}.\n#### {a}", "The answer is {b}."),
    ("{a}", "Therefore, there are {b} tickets left."),
    (r"\frac{{{a}}}{{7}}", r"The ratio is $\boxed{{{b}/7}}$."),
    ("-3, {a}", r"The roots are $\boxed{{{b}, -3}}$."),
    ("(-1, {a}]", r"The domain is $\boxed{{\left(-1, {b}\right]}}$."),
    (r"{a} \text{{ cm}}", r"The length is $\boxed{{{b}\text{{ cm}}}}$."),
    (r"2\sqrt{{{a}}} + 2", r"The distance is $\boxed{{2(1 + \sqrt{{{b}}})}}$."),
)
"""A right answer that holds `a`, and the end of a reply that holds `b`."""
STEP = "Next we take ${0} + {1} = {2}$, and carry that into the following step of the working.\n"


class Row(NamedTuple):
    answer: str
    response: str
    right: bool


def made_up(count: int, draw: random.Random) -> list[Row]:
    """Replies of about 1,000 characters. Half of them are right."""
    rows = []
    for _ in range(count):
        (gold, ending), a, right = draw.choice(FORMS), draw.randrange(2, 1_000_000), draw.random() < 0.5
        steps = "".join(STEP.format(n, 12, n + 12) for n in draw.choices(range(1000), k=11))
        rows.append(Row(gold.format(a=a), steps + ending.format(b=a if right else a + 1), right))
    return rows


def children_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def with_the_kit(rows: list[Row]) -> tuple[float, list[bool]]:
    """The whole command: starting, checking the file, grading, and the process that does the algebra."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.jsonl")
        with path.open("w") as file:
            for id_, row in enumerate(rows):
                fields = {"id": id_, "kind": "math", "answer": row.answer, "response": row.response}
                print(json.dumps(fields), file=file)
        started = children_seconds()
        done = subprocess.run(
            [sys.executable, "-m", "repro", "grade", path], stdout=subprocess.PIPE, check=True
        )
    return children_seconds() - started, [json.loads(line)["correct"] for line in done.stdout.splitlines()]


def with_math_verify(rows: list[Row]) -> tuple[float, list[bool]]:
    """Only its calls, once it is warm. It is given each final answer between dollar signs, as it asks."""
    verify(parse("$x + 1$"), parse("$2x$"))
    golds = [f"${row.answer.rpartition('#### ')[2]}$" for row in rows]
    started = time.process_time()
    verdicts = [verify(parse(gold), parse(row.response)) for gold, row in zip(golds, rows, strict=True)]
    return time.process_time() - started, verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--peer-rows", type=int, default=5_000, help="how many of them math-verify grades")
    options, draw = parser.parse_args(), random.Random(0)
    rows = made_up(options.rows, draw)
    part = draw.sample(rows, min(options.peer_rows, len(rows)))
    print("| Grader | Rows | CPU seconds | Milliseconds a row | Wrong verdicts |\n|---|--:|--:|--:|--:|")
    for name, grade, graded in (
        ("`repro grade`", with_the_kit, rows),
        ("math-verify", with_math_verify, part),
    ):
        seconds, verdicts = grade(graded)
        wrong = sum(verdict != row.right for verdict, row in zip(verdicts, graded, strict=True))
        print(
            f"| {name} | {len(graded):,} | {seconds:.1f} | {1000 * seconds / len(graded):.2f} | {wrong:,} |"
        )


if __name__ == "__main__":
    main()
