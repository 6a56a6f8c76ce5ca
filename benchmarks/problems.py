"""Times loading a problem file in several layouts and formats, beside pandas reading it and checking nothing.

Each figure is of a whole process, with its start and its imports.
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.tables import measure

STORY = "A ferry makes several trips a day, and carries the same number of cars on each of them. " * 3
LOAD = (
    "import sys, pathlib; from repro.problems.files import load_user_problems as load; "
    "assert len(load(pathlib.Path(sys.argv[1])).problems) == int(sys.argv[2])"
)
WRITE = "import sys, pathlib, benchmarks.problems as b; b.write(pathlib.Path(sys.argv[1]), int(sys.argv[2]))"
PANDAS = {"jsonl": "read_json(name, lines=True)", "csv": "read_csv(name)", "parquet": "read_parquet(name)"}

LAYOUTS: dict[str, Callable[[int], dict[str, Any]]] = {
    "own": lambda n: {"id": n, "kind": "math", "question": f"{STORY}{n}?", "answer": str(n)},
    "gsm8k": lambda n: {"question": f"{STORY}{n}?", "answer": f"{STORY}\n#### {n:,}"},
    "math": lambda n: {
        "problem": f"{STORY}{n}?",
        "level": "Level 3",
        "solution": rf"{STORY}$\boxed{{{n}}}$.",
    },
    "mmlu": lambda n: {
        "question": f"{STORY}{n}?",
        "subject": "ferries",
        "choices": [f"{n + more} cars" for more in range(4)],
        "answer": n % 4,
    },
    "apps": lambda n: {
        "problem_id": n,
        "question": f"{STORY}{n}?",
        "input_output": json.dumps({"inputs": [f"{n}\n"] * 10, "outputs": [f"{n}\n"] * 10}),
    },
    "humaneval": lambda n: {
        "task_id": n,
        "prompt": f'def cars(trips):\n    """{STORY}"""\n',
        "entry_point": "cars",
        "test": "def check(candidate):\n" + f"    assert candidate({n}) == {n}\n" * 3,
    },
}
FILES = [*(f"{layout}.jsonl" for layout in LAYOUTS), "mmlu.csv", "mmlu.parquet"]


def write(path: Path, rows: int) -> None:
    import pandas as pd

    table = pd.DataFrame(map(LAYOUTS[path.stem], range(rows)))
    if path.suffix == ".jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        (table.to_csv if path.suffix == ".csv" else table.to_parquet)(path, index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    rows = parser.parse_args().rows
    print(f"| {rows:,} rows | CPU seconds | Peak MiB | pandas, CPU seconds | Peak MiB |\n|---|{'---:|' * 4}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in FILES:
            path = Path(scratch, name)
            # In a process of its own, because a child's peak memory starts from its parent's.
            measure(Path.cwd(), "-c", WRITE, str(path), str(rows))
            ours = measure(Path.cwd(), "-c", LOAD, str(path), str(rows))
            theirs = measure(
                Path.cwd(), "-c", f"import pandas; name = {str(path)!r}; pandas.{PANDAS[path.suffix[1:]]}"
            )
            print(f"| {name} | {ours} | {theirs} |", flush=True)


if __name__ == "__main__":
    main()
