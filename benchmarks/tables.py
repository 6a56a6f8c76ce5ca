"""Times `repro import` and `repro export` on a table of the paper's size, beside pandas doing less.

pandas copies the same rows between a file and SQLite, with no checks, no unique index and no text guard.
"""

import argparse
import csv
import itertools
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

ASKS = [("solve", "", cue, 4) for cue in ("", 1, 2, 3, 4, 5)] + [
    (probe, scale, "", 8)
    for probe in ("difficulty", "confidence", "difficulty_after")
    for scale in ("word", "numeric")
]
HEADER = "model,effort,dataset,problem_id,probe,scale,cue,trial,rating,correct,thinking_tokens,answer_tokens"
PANDAS = "import pandas as pd, sqlite3; db = sqlite3.connect('pandas.sqlite'); "
PANDAS_IN = PANDAS + "pd.read_csv('table.csv', low_memory=False).to_sql('samples', db, index=False)"
PANDAS_OUT = PANDAS + "pd.read_sql('SELECT * FROM samples', db).to_csv('pandas.csv', index=False)"


def write_table(path: Path, problems: int) -> int:
    draw, rows = random.Random(0).randrange, 0
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(HEADER.split(","))
        for model, effort, problem, ask in itertools.product(
            range(6), ("none", "low", "medium"), range(problems), ASKS
        ):
            for trial in range(ask[3]):
                result = ("", bool(draw(2))) if ask[0] == "solve" else (1 + draw(5), "")
                writer.writerow(
                    (
                        f"model-{model}",
                        effort,
                        "set",
                        problem,
                        *ask[:3],
                        trial,
                        *result,
                        draw(8192),
                        draw(2000),
                    )
                )
                rows += 1
    return rows


def measure(folder: Path, *words: str) -> str:
    """One Markdown cell for CPU seconds and one for peak memory."""
    process = subprocess.Popen([sys.executable, *words], cwd=folder, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(words)} failed")
    return f"{usage.ru_utime + usage.ru_stime:.1f} | {usage.ru_maxrss // 1024:,}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=658, help="658 is the paper's size")
    parser.add_argument("--csv-only", action="store_true", help="leave out pandas and the other formats")
    options = parser.parse_args()
    steps = {
        "import CSV": ("-m", "repro", "import", "table.csv", "--run", "run"),
        "export CSV": ("-m", "repro", "export", "run", "out.csv"),
    }
    if not options.csv_only:
        steps |= {"pandas, CSV to SQLite": ("-c", PANDAS_IN), "pandas, SQLite to CSV": ("-c", PANDAS_OUT)}
        for name, suffix in (("JSONL", "jsonl"), ("Parquet", "parquet")):
            steps[f"export {name}"] = ("-m", "repro", "export", "run", f"out.{suffix}")
            steps[f"import {name}"] = ("-m", "repro", "import", f"out.{suffix}", "--run", suffix)
    with tempfile.TemporaryDirectory() as scratch:
        rows = write_table(Path(scratch, "table.csv"), options.problems)
        print(f"| {rows:,} rows | CPU seconds | Peak MiB |\n|---|---:|---:|")
        for name, words in steps.items():
            print(f"| {name} | {measure(Path(scratch), *words)} |", flush=True)


if __name__ == "__main__":
    main()
