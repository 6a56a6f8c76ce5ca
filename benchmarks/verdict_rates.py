"""How often faithful and false studies are called reproduced: `python -m benchmarks.verdict_rates DATA`.

The studies are those of `blind_studies`, which a model designed without seeing the kit's rules. A faithful study is
judged on all four targets, and a false one on those that its flaw falsifies.
"""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.blind_studies import STUDIES, draw
from repro.analysis.analyse import analyse
from repro.core.datasets import DATASETS
from repro.core.run_data import RunData
from repro.protocol.targets import find_targets

TARGETS = ("table1", "takeaway1", "takeaway2", "takeaway3")
SIZES = ("reviewer", "paper")
LEAST_FAITHFUL, MOST_FALSE = 0.9, 0.05


def run_data(name: str, size: str, seed: int, data: Path) -> RunData:
    samples, problems = draw(name, size, seed, data)
    samples = samples.assign(sample_id=np.arange(len(samples)), correct_authors=np.float32("nan"))
    return RunData(samples, problems, frozenset(DATASETS))


def outcomes(case: tuple[str, str, range], data: Path) -> dict[str, Counter[str | None]]:
    """By target, how often each outcome came up for one study at one size."""
    name, size, seeds = case
    targets = find_targets(sorted(STUDIES[name].false_targets or TARGETS))
    counts: dict[str, Counter[str | None]] = {target.name: Counter() for target in targets}
    for seed in seeds:
        for result in analyse(run_data(name, size, seed, data), targets):
            counts[result.target.name][result.outcome] += 1
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with recorded/samples.jsonl.gz")
    parser.add_argument("--runs", type=int, default=40, help="draws of each false study at each size")
    parser.add_argument("--faithful-runs", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000, help="the bars were set on lower seeds")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES), metavar="NAME")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    first = options.first_seed
    seeds = {
        name: range(first, first + (options.runs if study.false_targets else options.faithful_runs))
        for name, study in STUDIES.items()
    }
    cases = [
        (name, size, seeds[name])
        for size in options.sizes
        for name in options.studies
        if size in STUDIES[name].sizes
    ]
    false_rates: dict[tuple[str, str], list[float]] = {}

    print(f"{'Study':<38}{'Size':<10}{'Target':<11}{'Reproduced':>11}{'Undecided':>11}{'Mismatch':>11}")
    with ProcessPoolExecutor(options.jobs) as pool:
        found = pool.map(partial(outcomes, data=options.data), cases)
        for (name, size, _), by_target in zip(cases, found, strict=True):
            for target, counts in by_target.items():
                rate, false = counts["reproduced"] / counts.total(), STUDIES[name].false_targets
                if false:
                    false_rates.setdefault((size, target), []).append(rate)
                missed = rate > MOST_FALSE if false else rate < LEAST_FAITHFUL
                shares = (counts[key] / counts.total() for key in ("reproduced", "undecided", "mismatch"))
                cells = "".join(f"{share:>11.0%}" for share in shares)
                print(f"{name:<38}{size:<10}{target:<11}{cells}{'  missed' * missed}", flush=True)
    print()
    for (size, target), rates in sorted(false_rates.items()):
        print(
            f"{size}, {target}: {len(rates)} false studies, reproduced in {np.mean(rates):.1%} of runs, "
            f"and the worst in {max(rates):.0%}"
        )


if __name__ == "__main__":
    main()
