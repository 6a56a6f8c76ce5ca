"""How often the verdicts err, on simulated studies of the paper's size: `python -m benchmarks.calibration`.

A faithful replication is judged twice. First against a *simulated paper*, another draw of the same study, so
that the paper's own noise counts. Then against the *printed* values, which the simulation only approximates.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from unittest.mock import patch

import numpy as np

from benchmarks.tolerances import TABLES, TARGETS, study, values
from repro.analysis.compare import Expectations, expectations
from repro.analysis.grid import Grid
from repro.analysis.registry import analyses
from repro.analysis.results import TargetResult
from repro.protocol.models import OPEN_MODELS
from repro.protocol.targets import all_targets
from tests.analysis.studies import keeping
from tests.simulation import FLAT, PAPER, World, shuffled

QUARTER = 165
RUNS = ("full size", "a quarter", "four models")
type Outcomes = dict[tuple[str, str, str], Counter[str | None]]
"""How the outcomes fell, by what they were judged against, run and target."""


def as_paper(grid: Grid, target: str) -> Expectations:
    """The kit's tolerances around this study's values. A cell that came out empty is not printed."""
    real, found = expectations(target), values(grid, target)
    printed = {
        key: paper.model_copy(update={"value": found[key].value})
        for key, paper in real.values.items()
        if not np.isnan(found[key].value)
    }
    return real.model_copy(update={"values": printed})


def judged(grid: Grid, target: str, paper: Expectations) -> TargetResult:
    with patch("repro.analysis.compare.expectations", lambda _: paper):
        return analyses()[target](grid, all_targets()[target])


def replications(seed: int, full: Grid, world: World) -> Iterator[tuple[str, Grid]]:
    four = Grid.of(keeping(full.run_data, lambda samples: samples["model"].isin(OPEN_MODELS)))
    yield from zip(RUNS, (full, study(seed, problems=QUARTER, world=world), four), strict=True)


def calibrate(seeds: int, targets: Sequence[str], world: World = PAPER) -> tuple[Outcomes, dict[str, float]]:
    """The outcomes, and for each run how often Table 1's intervals hold the mean full-size value."""
    outcomes: Outcomes = defaultdict(Counter)
    cells = defaultdict(list)
    earlier = study(seeds, world=world)
    for seed in range(seeds):
        full = study(seed, world=world)
        papers = {target: as_paper(earlier, target) for target in targets}
        for run, grid in replications(seed, full, world):
            for target in targets:
                outcomes["simulated", run, target][judged(grid, target, papers[target]).outcome] += 1
                if target in TABLES:
                    outcomes["printed", run, target][judged(grid, target, expectations(target)).outcome] += 1
            cells[run].append([(v.value, v.low, v.high) for v in values(grid, "table1").values()])
        noise = Grid.of(shuffled(full.run_data, seed))
        outcomes["printed", "shuffled ratings", "table1"][
            judged(noise, "table1", expectations("table1")).outcome
        ] += 1
        earlier = full
    truth = np.array(cells[RUNS[0]])[..., 0].mean(axis=0)
    ends = {run: np.array(cells[run]) for run in RUNS[:2]}
    return outcomes, {run: ((e[..., 1] <= truth) & (truth <= e[..., 2])).mean() for run, e in ends.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument(
        "--flat", action="store_true", help="simulate the flat world, in which Table 1 is noisier"
    )
    options = parser.parse_args()
    outcomes, coverage = calibrate(options.seeds, options.targets, FLAT if options.flat else PAPER)

    def shares(*key: str) -> str:
        return " / ".join(f"{outcomes[key][o] / options.seeds:.1%}" for o in ("mismatch", "reproduced"))

    print(f"Mismatch / reproduced, over {options.seeds} seeds. The rest is undecided.\n")
    print(f"| Target | Paper | {' | '.join(RUNS)} |\n" + "|---" * 5 + "|")
    for target in options.targets:
        for paper in ("simulated", "printed") if target in TABLES else ("simulated",):
            print(f"| {target} | {paper} | {' | '.join(shares(paper, run, target) for run in RUNS)} |")
    print(f"\nTable 1 with shuffled ratings: {shares('printed', 'shuffled ratings', 'table1')}.")
    for run, share in coverage.items():
        print(f"Table 1's 95% intervals hold the full-size value, at {run}: {share:.1%}.")


if __name__ == "__main__":
    main()
