"""Time and memory of `repro report` on a simulated study: smoke size, the paper's size, and ten times that."""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PAPER_PROBLEMS = 658


def make_run(folder: Path, problems: int, smoke: bool) -> None:
    from repro.protocol.targets import all_targets
    from tests.report.runs import made_up_texts, store_run
    from tests.simulation import simulate

    if smoke:
        run_data = simulate(problems=problems, models=["smollm2-135m"], targets=["table1"])
        store_run(folder, run_data, ["table1"], made_up_texts, demonstration=True)
        return

    def texts(row: object) -> tuple[str | None, str]:
        # Table A5 reads the thinking on Codeforces, so that has a real length: 14 kB, as in the recorded runs.
        # It is kept for the paper's 658 problems only, or ten times the size would need 13 GB of disk.
        read = row.dataset == "e2h-codeforces" and int(row.problem_id[1:]) < PAPER_PROBLEMS
        return made_up_texts(row, filler=125 if read else 1)

    targets = [name for name, target in all_targets().items() if not target.finetuned]
    store_run(folder, simulate(problems=problems), targets, texts)


def measure(*words: object) -> str:
    """Seconds, CPU seconds and peak memory of one command, as cells of a Markdown row."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "repro", *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in ((0, 1, 3) if words[0] == "check" else (0,)):
        raise SystemExit(f"repro {words[0]} failed")
    seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return f"{seconds:.1f} | {cpu:.1f} | {usage.ru_maxrss / 1024:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=1, help="multiple of the paper's size, such as 10")
    problems = parser.parse_args().times * PAPER_PROBLEMS
    print("| Run | Command | Seconds | CPU seconds | Peak MiB | Page MB |\n|---|---|---:|---:|---:|---:|")
    for title, size, smoke in (
        ("Table 1, smoke size", 16, True),
        (f"All targets, {problems * 1296:,} samples", problems, False),
    ):
        with tempfile.TemporaryDirectory() as place:
            run = Path(place)
            # In a process of its own, since a child starts with its parent's peak memory.
            maker = multiprocessing.Process(target=make_run, args=(run, size, smoke))
            maker.start()
            maker.join()
            cells = measure("report", run)
            page = (run / "report/index.html").stat().st_size / 1e6
            print(f"| {title} | `repro report` | {cells} | {page:.1f} |")
            print(f"| {title} | `repro check` | {measure('check', run)} | |", flush=True)


if __name__ == "__main__":
    main()
