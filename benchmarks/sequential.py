"""What `--until-decided` saves and how often it errs, for each claim: `python -m benchmarks.sequential`.

Each claim is followed through a simulated run, look by look, in three worlds: the paper's effect sizes; no effect
(or, for a claim that something is absent, its presence); and the worst case, where the truth lies on the bar.
"""

import argparse
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from repro.analysis.claims import ClaimTest, all_claims, measure_claim, side_taken
from repro.analysis.grid import Grid
from repro.analysis.sequential import boundary
from repro.core.run_data import RunData
from repro.protocol.targets import NEEDS
from repro.run.scheduler import looks
from tests.simulation import PAPER, prefix, simulate

TAKEAWAYS = ("takeaway1", "takeaway2", "takeaway3")
CLAIMS = {name: test for name, test in all_claims().items() if {*TAKEAWAYS, "figure_a1"} & set(test.targets)}

# Ratings that tell nothing of the problem, the data set or the model, and cues that help and cost nothing.
NO_EFFECT = replace(
    PAPER,
    level=(2.5,) * 4,
    spread=(0.6,) * 4,
    insight=(0.0,) * 3,
    bias=0.0,
    modesty=0.0,
    confidence=(0.0,) * 3,
    confidence_noise=0.6,
    persistence=0.0,
    cue_tokens=0.0,
)
PRESENCE = replace(
    PAPER,
    confidence=(1.5,) * 3,
    cue_points=4.0,
    rating_agreement=(0.0, 0.85, 0.85, 0.0),
)
ABSENCES = ("confidence_is_separate", "overstating_does_not_help", "departs_from_leaderboards")


def follow(
    run_data: RunData, tests: dict[tuple[str, str], ClaimTest]
) -> dict[tuple[str, str], tuple[str, int]]:
    """Each test's decision, and the number of problems at which it came. This is `decide`, claim by claim."""
    ends = {}
    for count in looks(len(run_data.problems)):
        if open_tests := {key: test for key, test in tests.items() if key not in ends}:
            grid, measures = Grid.of(prefix(run_data, count)), {}
            for (world, name), test in open_tests.items():
                measure = measures[name] = measures.get(name) or measure_claim(grid, test)
                if (decision := side_taken(measure, test, boundary)) != "undecided":
                    ends[world, name] = decision, count
    return {key: ends.get(key, ("undecided", len(run_data.problems))) for key in tests}


def spent(grid: Grid, test: ClaimTest) -> np.ndarray:
    """The share of the claim's tokens that a run has generated after each problem."""
    tokens = np.zeros(len(grid.dataset_of))
    for ask in {ask for need in test.needs for ask in NEEDS[need]}:
        tokens += grid.arrays.reduced(ask, "tokens").sum(axis=0) * len(grid.arrays.rows(ask))
    order = (
        grid.problems.reset_index().set_index("problem_id").loc[grid.run_data.problems["problem_id"], "index"]
    )
    return tokens[order].cumsum() / tokens.sum()


def drawn_for(names: Iterable[str]) -> set[str]:
    return {target for name in names for target in CLAIMS[name].targets} & {*TAKEAWAYS, "figure_a1"}


def on_the_bar(names: Collection[str], targets: Collection[str], seeds: int) -> dict[str, ClaimTest]:
    """Each claim with its bar moved to the mean value that its statistic takes in full-size studies."""
    grids = (Grid.of(simulate(1_000_000 + seed, targets=targets)) for seed in range(seeds))
    found = np.mean([[measure_claim(grid, CLAIMS[n]).draws[0] for n in names] for grid in grids], axis=0)
    return {
        name: CLAIMS[name].model_copy(update={"bar": bar}) for name, bar in zip(names, found, strict=True)
    }


def measure(seeds: int, names: Collection[str], bar_seeds: int = 0) -> dict[tuple[str, str], list]:
    """For each (world, claim), every seed's decision, problems and share of the tokens."""
    targets = drawn_for(names)
    moved = on_the_bar(names, targets, bar_seeds) if bar_seeds else {}
    plans = [
        (PAPER, {("paper", n): CLAIMS[n] for n in names} | {("bar", n): test for n, test in moved.items()}),
        (NO_EFFECT, {("false", n): CLAIMS[n] for n in names if n not in ABSENCES}),
        (PRESENCE, {("false", n): CLAIMS[n] for n in names if n in ABSENCES}),
    ]
    typical = Grid.of(simulate(targets=targets))
    shares = {name: spent(typical, CLAIMS[name]) for name in names}
    found = defaultdict(list)
    for seed in range(seeds):
        for world, planned in plans:
            tests = {key: test for key, test in planned.items() if key[0] != "bar" or seed < bar_seeds}
            ends = (
                follow(simulate(seed, targets=drawn_for(n for _, n in tests), world=world), tests)
                if tests
                else {}
            )
            for key, (decision, count) in ends.items():
                found[key].append((decision, count, shares[key[1]][count - 1]))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--bar-seeds", type=int, default=40, help="for the worst case, which is slow")
    parser.add_argument("--claims", nargs="+", choices=CLAIMS, default=list(CLAIMS))
    options = parser.parse_args()
    found = measure(options.seeds, options.claims, options.bar_seeds)

    def confirmed(world: str, name: str) -> str:
        return f"{np.mean([decision == 'confirmed' for decision, _, _ in found[world, name]]):.1%}"

    print(f"Over {options.seeds} seeds, and {min(options.seeds, options.bar_seeds)} on the bar.")
    print(f"Looks are at {', '.join(map(str, looks(658)))} problems.\n")
    print(
        "| Claim | Confirmed | Median problems | Mean share of tokens | 90th percentile "
        "| Confirmed when false | Confirmed on the bar |\n" + "|---" * 7 + "|"
    )
    for name in options.claims:
        _, counts, shares = zip(*found["paper", name], strict=True)
        print(
            f"| `{name}` | {confirmed('paper', name)} | {np.median(counts):.0f} | {np.mean(shares):.1%} "
            f"| {np.quantile(shares, 0.9):.1%} | {confirmed('false', name)} | {confirmed('bar', name)} |"
        )


if __name__ == "__main__":
    main()
