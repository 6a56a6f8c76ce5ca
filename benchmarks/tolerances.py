"""Derives the tolerances in `expected/` from sampling noise: `python -m benchmarks.tolerances [--write]`.

Each seed draws a world and six models, and runs the study on them twice, on fresh problems. How far the two
runs differ is the noise. Repeating one of them on the four open models gives the wider tolerance.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from math import ceil, floor, log10, sqrt

import numpy as np
from scipy.special import ndtri

from repro.analysis.compare import FEWEST_PROBLEMS, Expectation, Expectations, expectations
from repro.analysis.grid import Grid
from repro.analysis.registry import analyses
from repro.analysis.results import Value
from repro.core.resources import ROOT
from repro.protocol.models import OPEN_MODELS
from repro.protocol.targets import all_targets
from tests.simulation import FLAT, PAPER, World, simulate

FALSE_MISMATCHES = 0.01
"""For each whole table. It is a fifth of what is promised, which leaves room for noise unlike the simulation's."""

RHO_TABLES = ("table1", "table_a4")
TABLES = (*RHO_TABLES, "table2", "table_a1", "table_a3")
TARGETS = (*TABLES, "cells", "figure3", "figure4", "figure5", "figure6")
_FIRST_SEED = 1_000_000  # The calibration's seeds start at 0, and must not be the ones tuned on.


def study(seed: int, **options: object) -> Grid:
    run_data = simulate(seed, targets=("table1", "table_a4", "table2"), **options)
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
        return "table1", key.partition(".")[0]
    if target in ("table2", "table_a1"):
        return target, key.rpartition(".")[2]
    return target, "" if target == "cells" else key


def differences(seeds: int) -> dict[tuple[str, str, bool], list[float]]:
    """By family, and by whether the second run had only the open models."""
    found = defaultdict(list)
    pairs = range(_FIRST_SEED, _FIRST_SEED + 2 * seeds, 2)
    worlds = [(seed, varied(seed), TARGETS) for seed in pairs]
    # Rho over cells is twice as noisy in a flat world, and the paper does not tell which world it is in.
    worlds += [(seed + _FIRST_SEED, FLAT, RHO_TABLES) for seed in pairs[::2]]
    for seed, world, targets in worlds:
        first, second = (study(seed + run, traits=seed, world=world) for run in (0, 1))
        for target in targets:
            paper = values(first, target)
            pooled = any(e.tolerance_open for e in expectations(target).values.values())
            for open_only in (False, True) if pooled else (False,):
                for key, ours in values(second.where(OPEN_MODELS) if open_only else second, target).items():
                    if min(ours.problems, paper[key].problems) >= FEWEST_PROBLEMS:
                        found[*family(target, key), open_only].append(ours.value - paper[key].value)
    return found


def derive(target: str, found: dict[tuple[str, str, bool], list[float]]) -> Expectations:
    old = expectations(target)
    z = round(float(ndtri(1 - FALSE_MISMATCHES / (2 * len(old.values)))), 2)

    def one(key: str, paper: Expectation) -> Expectation:
        def spread(open_only: bool) -> float:
            return sqrt(np.mean(np.square(found[*family(target, key), open_only])))

        noise = rounded_up(spread(False) / sqrt(2))
        tolerance = rounded_up(paper.span + z * sqrt(2) * noise)
        wider = paper.tolerance_open and max(tolerance, rounded_up(paper.span + z * spread(True)))
        return paper.model_copy(update={"noise": noise, "tolerance": tolerance, "tolerance_open": wider})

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
        fields = ", ".join(f"{name} = {x}" for name, x in paper.model_dump(exclude_defaults=True).items())
        lines.append(f'"{key}" = {{ {fields} }}')
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--write", action="store_true", help="replace the figures in expected/")
    options = parser.parse_args()
    found = differences(options.seeds)
    print(
        "| Target | Numbers like | Noise | Tolerance | On four models | In expected/ |\n" + "|---" * 6 + "|"
    )
    for target in TARGETS:
        table = derive(target, found)
        for key in {family(target, key): key for key in table.values}.values():
            new, old = table.values[key], expectations(target).values[key]
            print(
                f"| {target} | {key} | {new.noise} | {new.tolerance} | {new.tolerance_open or ''} | {old.tolerance} |"
            )
        if options.write:
            (ROOT / "expected" / f"{target}.toml").write_text(as_toml(table))


if __name__ == "__main__":
    main()
