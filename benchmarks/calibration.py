"""How often the verdicts on tables and figures err, on simulated studies: `python -m benchmarks.calibration`.

A faithful replication is judged twice. First against a *simulated paper*, another draw of the same study, so
that the paper's own noise counts. Then against the *printed* values, which the simulation only approximates.
`--false` judges studies in which Table 1 is untrue, and `--coverage` checks that table's intervals.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.tolerances import QUARTER, TARGETS, study, values, varied
from repro.analysis.analyse import analyse
from repro.analysis.compare import Expectations, expectations
from repro.analysis.grid import Grid
from repro.core.datasets import PAPER_SIZES
from repro.protocol.models import PAPER_MODELS
from repro.protocol.targets import find_targets
from tests.false_studies import FALSE_STUDIES, SIZES, FalseStudy
from tests.simulation import FLAT, PAPER, World

RUNS = {"six models": (PAPER_MODELS, sum(PAPER_SIZES.values())), **SIZES}
"""The models and problems of the paper's study, and of two profiles."""
FALSE = {
    **{name: false for name, false in FALSE_STUDIES.items() if false.takeaway == "takeaway2"},
    "confidence predicts nothing": FalseStudy("takeaway2", "", lambda s, _: s, {"confidence": (0.0,) * 3}),
    "difficulty's rho is half the paper's": FalseStudy(
        "takeaway2", "", lambda s, _: s, {"fidelity": 0.4, "ease": (0.5, 0.5, 1.5, 1.0)}
    ),
    "ratings are shuffled over the whole study": FalseStudy(
        "takeaway2", "", lambda s, rng: s.assign(rating=_shuffled(s["rating"], rng))
    ),
}
type Outcomes = dict[tuple[str, ...], Counter[str | None]]


def _shuffled(ratings: pd.Series, rng: np.random.Generator) -> pd.Series:
    rated = ratings.dropna()
    return pd.Series(rng.permutation(rated), rated.index)


def as_paper(grid: Grid, target: str) -> Expectations:
    """The kit's tolerances around this study's values. A cell that came out empty is not printed."""
    real, found = expectations(target), values(grid, target)
    printed = {
        key: paper.model_copy(update={"value": found[key].value})
        for key, paper in real.values.items()
        if not np.isnan(found[key].value)
    }
    return real.model_copy(update={"values": printed})


def outcomes_of(grid: Grid, papers: Mapping[str, Expectations]) -> dict[str, str | None]:
    """As `repro check` finds them, claims included. The grid keeps its statistics for the next paper."""
    with (
        patch("repro.analysis.compare.expectations", papers.get),
        patch("repro.analysis.analyse.study_grid", lambda *_: grid),
    ):
        return {
            found.target.name: found.outcome for found in analyse(grid.run_data, find_targets(list(papers)))
        }


def faithful(
    seeds: int, targets: Sequence[str], world: World = PAPER, runs: Sequence[str] = tuple(RUNS)
) -> Outcomes:
    """By target, what it was judged against, and run."""
    outcomes: Outcomes = defaultdict(Counter)
    for seed in range(seeds):
        original = study(seeds + seed, targets, world=world)
        papers = {
            "simulated": {target: as_paper(original, target) for target in targets},
            "printed": {target: expectations(target) for target in targets},
        }
        for run in runs:
            models, problems = RUNS[run]
            grid = study(seed, targets, world=world, models=models, problems=problems)
            for kind, paper in papers.items():
                for target, outcome in outcomes_of(grid, paper).items():
                    outcomes[target, kind, run][outcome] += 1
    return outcomes


def unfaithful(seeds: int, runs: Sequence[str] = tuple(SIZES)) -> Outcomes:
    """Table 1's outcomes, by false study and run."""
    outcomes: Outcomes = defaultdict(Counter)
    for name, false in FALSE.items():
        for run in runs:
            for seed in range(seeds):
                outcomes[name, run][analyse(false.study(seed, run), find_targets(["table1"]))[0].outcome] += 1
    return outcomes


def coverage(seeds: int, world: World, traits: int = 0) -> tuple[float, float]:
    """How often Table 1's intervals hold the mean full-size value: at full size, and on a quarter of the problems."""

    def cells(seed: int, **options: int) -> list[tuple[float, float, float]]:
        found = values(study(seed, ["table1"], world=world, traits=traits, **options), "table1")
        return [(v.value, v.low, v.high) for key, v in found.items() if not key.endswith(".mean")]

    full = np.array([cells(seed) for seed in range(seeds)])
    quarter = np.array([cells(seeds + seed, problems=QUARTER) for seed in range(seeds)])
    # A run is held to the mean of the others, which it has had no part in.
    truth = (full[..., 0].sum(axis=0) - full[..., 0]) / (seeds - 1)
    whole, part = (float(((e[..., 1] <= truth) & (truth <= e[..., 2])).mean()) for e in (full, quarter))
    return whole, part


def print_rates(outcomes: Outcomes, seeds: int) -> None:
    runs = list(dict.fromkeys(key[-1] for key in outcomes))
    print(f"Mismatch / reproduced, in percent of {seeds} seeds. The rest is undecided.\n")
    print(f"| Study | {' | '.join(runs)} |\n" + "|---" * (1 + len(runs)) + "|")
    for names in sorted({key[:-1] for key in outcomes}):
        rates = (
            " / ".join(f"{100 * outcomes[*names, run][o] / seeds:.0f}" for o in ("mismatch", "reproduced"))
            for run in runs
        )
        print(f"| {', '.join(names)} | {' | '.join(rates)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=tuple(RUNS))
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument(
        "--flat", action="store_true", help="simulate the flat world, in which Table 1 is noisier"
    )
    kind.add_argument("--false", action="store_true", help="judge studies in which Table 1 is untrue")
    kind.add_argument("--coverage", action="store_true", help="check Table 1's 95%% intervals in six worlds")
    options = parser.parse_args()
    if options.coverage:
        worlds = {
            "paper": (PAPER, 0),
            "flat": (FLAT, 0),
            **{f"varied {n}": (varied(n), n) for n in range(11, 15)},
        }
        print("| World | Full size | A quarter |\n|---|---|---|")
        for name, (world, traits) in worlds.items():
            print(
                f"| {name} | {' | '.join(f'{share:.1%}' for share in coverage(options.seeds, world, traits))} |"
            )
    elif options.false:
        print_rates(unfaithful(options.seeds), options.seeds)
    else:
        print_rates(
            faithful(options.seeds, options.targets, FLAT if options.flat else PAPER, options.runs),
            options.seeds,
        )


if __name__ == "__main__":
    main()
