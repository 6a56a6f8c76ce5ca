"""Derives the tolerances in `expected/` from sampling noise: `python -m benchmarks.tolerances [--write]`.

Each seed draws a world and six models, and runs the study on them twice, on fresh problems. How far the two
runs differ is the noise. Repeating one of them on the four open models gives the wider tolerance, and a third
run, on two of them and a quarter of the problems, gives the tolerance of a row's mean in a small run.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from math import ceil, floor, log10, sqrt

import numpy as np
from scipy.special import ndtri

from repro.analysis.compare import (
    FEWEST_PROBLEMS,
    SMALL_PANEL,
    SMALL_SHARE,
    Expectation,
    Expectations,
    expectations,
)
from repro.analysis.grid import Grid
from repro.analysis.registry import analyses
from repro.analysis.results import Value
from repro.core.datasets import PAPER_SIZES
from repro.core.resources import ROOT
from repro.protocol.models import OPEN_MODELS
from repro.protocol.targets import all_targets
from tests.simulation import FLAT, PAPER, World, simulate

FALSE_MISMATCHES = 0.01
"""For each whole table. It is a fifth of what is promised, which leaves room for noise unlike the simulation's."""

MEAN_MISSES = 0.05
"""How often a faithful run may miss a row's mean. A miss is no mismatch: it leaves the table undecided."""
QUARTER = ceil(SMALL_SHARE * sum(PAPER_SIZES.values()))
UNCAPPED = "gpt-5-mini"
"""The recorded open models mostly think until they are cut, which hides noise that easier problems would show."""

RHO_TABLES = ("table1", "table_a4")
TABLES = (*RHO_TABLES, "table2", "table_a1", "table_a3")
TARGETS = (*TABLES, "cells", "figure3", "figure4", "figure5", "figure6")
_FIRST_SEED = 1_000_000  # The calibration's seeds start at 0, and must not be the ones tuned on.


type Differences = dict[tuple[str, str, str], dict[str, list[float]]]
"""By target, family and kind of second run, and then by whose token counts were used."""


def study(seed: int, targets: Sequence[str], **options: object) -> Grid:
    run_data = simulate(seed, targets=targets, **options)
    return Grid.of(replace(run_data, samples=run_data.samples.assign(correct_authors=np.float32("nan"))))


def varied(seed: int) -> World:
    """The paper's numbers don't pin these down, so the tolerances must not lean on one guess at them."""
    ranges = {
        "bias": (0.1, 0.35),
        "modesty": (0.1, 0.7),
        "slope": (1.3, 3.0),
        "luck": (1.0, 2.0),
        "ability": (0.7, 1.4),
    }
    rng = np.random.default_rng(seed)
    return replace(PAPER, **{name: rng.uniform(*ends) for name, ends in ranges.items()})


def values(grid: Grid, target: str) -> dict[str, Value]:
    return {value.key: value for value in analyses()[target](grid, all_targets()[target]).values}


def family(target: str, key: str) -> tuple[str, str]:
    """Numbers that share one noise. The simulation does not know which real model or effort is the noisier."""
    if target in RHO_TABLES:
        return "table1", key if key.endswith(".mean") else key.partition(".")[0]
    if target in ("table2", "table_a1"):
        return target, key.rpartition(".")[2]
    return target, "" if target == "cells" else key


def differences(seeds: int, wanted: Sequence[str]) -> Differences:
    found: Differences = defaultdict(lambda: defaultdict(list))
    pairs = range(_FIRST_SEED, _FIRST_SEED + 2 * seeds, 2)
    worlds = [(seed, varied(seed), wanted) for seed in pairs]
    # Rho over cells is twice as noisy in a flat world, and the paper does not tell which world it is in.
    worlds += [(seed + _FIRST_SEED, FLAT, [t for t in wanted if t in RHO_TABLES]) for seed in pairs[::2]]
    if "figure6" in wanted:
        worlds += [(seed, replace(varied(seed), tokens_of=UNCAPPED), ["figure6"]) for seed in pairs]
    panels = list(combinations(OPEN_MODELS, SMALL_PANEL))
    for number, (seed, world, targets) in enumerate(worlds):
        if not targets:
            continue
        first, second = (study(seed + run, targets, traits=seed, world=world) for run in (0, 1))
        for target in targets:
            table, runs = expectations(target), {"same": second}
            if any(paper.tolerance_open for paper in table.values.values()):
                runs["open"] = second.where(OPEN_MODELS)
            if table.judges_small_runs:
                models = panels[number % len(panels)]
                runs["small"] = study(
                    seed + 1, [target], problems=QUARTER, models=models, traits=seed, world=world
                )
            paper = values(first, target)
            for run, grid in runs.items():
                for key, ours in values(grid, target).items():
                    if min(ours.problems, paper[key].problems) >= FEWEST_PROBLEMS:
                        found[*family(target, key), run][world.tokens_of].append(
                            ours.value - paper[key].value
                        )
    return found


def derive(target: str, found: Differences) -> Expectations:
    old = expectations(target)
    means = sum(bool(paper.tolerance_small) for paper in old.values.values())
    z = round(float(ndtri(1 - FALSE_MISMATCHES / (2 * (len(old.values) - means)))), 2)

    def one(key: str, paper: Expectation) -> Expectation:
        def spread(run: str) -> float:
            return max(sqrt(np.mean(np.square(steps))) for steps in found[*family(target, key), run].values())

        noise = rounded_up(spread("same") / sqrt(2))
        reach = ndtri(1 - MEAN_MISSES / 2) if paper.tolerance_small else z
        tolerance = rounded_up(paper.span + reach * sqrt(2) * noise)
        wider = paper.tolerance_open and max(tolerance, rounded_up(paper.span + reach * spread("open")))
        small = paper.tolerance_small and max(wider, rounded_up(reach * spread("small")))
        return paper.model_copy(
            update={"noise": noise, "tolerance": tolerance, "tolerance_open": wider, "tolerance_small": small}
        )

    return Expectations(place=old.place, z=z, values={key: one(key, e) for key, e in old.values.items()})


def rounded_up(number: float) -> float:
    """To two significant digits."""
    places = 1 - floor(log10(number))
    return round(ceil(number * 10**places) / 10**places, places)


def as_toml(table: Expectations) -> str:
    lines = [
        "# `value` is the paper's. `python -m benchmarks.tolerances --write` derives z, noise and the tolerances.",
        f'place = "{table.place}"',
        f"z = {table.z}",
        "",
        "[values]",
    ]
    for key, paper in table.values.items():
        fields = ", ".join(
            f"{name} = {json.dumps(x)}" for name, x in paper.model_dump(exclude_defaults=True).items()
        )
        lines.append(f'"{key}" = {{ {fields} }}')
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--write", action="store_true", help="replace the figures in expected/")
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    options = parser.parse_args()
    found = differences(options.seeds, options.targets)
    print(
        "| Target | Numbers like | Noise | Tolerance | On four models | Small run | In expected/ |\n"
        + "|---" * 7
        + "|"
    )
    for target in options.targets:
        table = derive(target, found)
        for key in {family(target, key): key for key in table.values}.values():
            new, old = table.values[key], expectations(target).values[key]
            figures = (new.noise, new.tolerance, new.tolerance_open, new.tolerance_small, old.tolerance)
            print(f"| {target} | {key} | {' | '.join(str(figure or '') for figure in figures)} |")
        if options.write:
            (ROOT / "expected" / f"{target}.toml").write_text(as_toml(table))


if __name__ == "__main__":
    main()
