"""What `--until-decided` costs and how often it errs: `python -m benchmarks.sequential`.

Simulated runs are followed look by look: faithful studies, false ones, and the worst case, in which one model's
gain from overstating lies exactly on the bar and everything else is as in the paper.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from repro.analysis.analyse import analyse
from repro.analysis.claims.sequential import look
from repro.analysis.results import overall_outcome
from repro.core.run_data import RunData
from repro.protocol.allocation import Allocation, Series
from repro.protocol.profile import PAPER_RATINGS, PAPER_TRIALS
from repro.protocol.targets import Ask, find_targets
from tests.false_studies import FALSE_STUDIES, SIZES, TAKEAWAYS, faithful, on_the_bar


class Ending(NamedTuple):
    outcome: str
    """The final report's."""
    stopped: bool
    """The claims were settled at a look, and not left to the report."""
    agrees: bool
    """The report has every decision that the last look made."""
    tokens: float
    """Generated, ratings included."""
    rounds: list[Allocation]
    """What the run had drawn at each look."""

    @property
    def looks(self) -> int:
        return len(self.rounds)


def tokens_of(samples: pd.DataFrame) -> float:
    return float(samples[["thinking_tokens", "answer_tokens"]].sum().sum())


def follow(study: RunData, names: Sequence[str]) -> Ending:
    """Draws from the whole study what a run would, in the same rounds."""
    targets = find_targets(list(names))
    asks = {ask for target in targets for ask in target.asks}
    groups = study.samples.groupby(["model", "effort", "probe", "scale", "cue"], observed=True).indices
    rows = {Series(m, e, Ask(*ask)): at for (m, e, *ask), at in groups.items() if Ask(*ask) in asks}
    ids = study.samples["problem_id"].cat
    place = pd.Index(study.problems["problem_id"]).get_indexer(ids.categories)[ids.codes]
    sparing = all(target.claims_only for target in targets)
    allocation = Allocation.first(rows, len(study.problems), (PAPER_TRIALS, PAPER_RATINGS), sparing=sparing)
    # The trials are the same for all problems between two looks.
    ends = [stage.problems for stage in allocation.stages]
    trial, stretch = study.samples["trial"].to_numpy(), np.searchsorted(ends, place, side="right")

    def drawn(series: Series, allocation: Allocation) -> np.ndarray:
        at, trials = rows[series], np.array([allocation.trials(series, end - 1) for end in ends])
        return at[trial[at] < trials[stretch[at]]]

    rounds = []
    while allocation:
        run = replace(
            study, samples=study.samples.iloc[np.concatenate([drawn(each, allocation) for each in rows])]
        )
        seen = look(run, targets, allocation.sizes)
        rounds.append(allocation)
        allocation = None if seen.settled else allocation.advanced(seen.wanted)
    results = analyse(run, targets)
    reported = {claim.name: claim.verdict for result in results for claim in result.claims}
    agrees = all(decision in ("undecided", reported[name]) for name, decision in seen.decisions.items())
    return Ending(overall_outcome(results), seen.settled, agrees, tokens_of(run.samples), rounds)


def costs(size: str, seeds: int) -> None:
    print(f"\nFaithful studies, size {size}. Tokens are shares of the whole study for the three takeaways.\n")
    print(
        "| Targets | Reproduced | Stopped early | Report agrees | Looks | Tokens: median | mean | 90th percentile |"
    )
    print("|---" * 8 + "|")
    runs: dict[tuple[str, ...], list[Ending]] = {names: [] for names in (*zip(TAKEAWAYS), TAKEAWAYS)}
    for seed in range(seeds):
        study = faithful(seed, size)
        for names, endings in runs.items():
            ending = follow(study, names)
            endings.append(ending._replace(tokens=ending.tokens / tokens_of(study.samples)))
    for names, endings in runs.items():
        figures = [(*ending[:-1], ending.looks) for ending in endings]
        outcomes, stopped, agrees, shares, looks = map(np.array, zip(*figures, strict=True))
        print(
            f"| {' '.join(names)} | {np.mean(outcomes == 'reproduced'):.0%} | {stopped.mean():.0%} "
            f"| {agrees.mean():.0%} | {np.median(looks):.0f} | {np.median(shares):.1%} | {shares.mean():.1%} "
            f"| {np.quantile(shares, 0.9):.1%} |",
            flush=True,
        )


def errors(name: str, study: Callable[[int], RunData], target: str, seeds: int) -> None:
    counts = Counter(follow(study(seed), [target]).outcome for seed in range(seeds))
    shares = " | ".join(f"{counts[each] / seeds:.1%}" for each in ("reproduced", "undecided", "mismatch"))
    print(f"| {name} | {seeds} | {shares} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30, help="faithful studies of each size")
    parser.add_argument("--false-seeds", type=int, default=2, help="for each false study")
    parser.add_argument("--bar-seeds", type=int, default=20, help="for the worst case")
    parser.add_argument(
        "--sizes", nargs="*", choices=SIZES, default=list(SIZES), help="of the faithful studies"
    )
    options = parser.parse_args()
    for size in options.sizes:
        costs(size, options.seeds)
    print(
        "\n| False study, four open models | Runs | Reproduced | Undecided | Mismatch |\n" + "|---" * 5 + "|"
    )
    for name, false in FALSE_STUDIES.items() if options.false_seeds else ():
        errors(name, lambda seed, false=false: false.study(seed, "open"), false.takeaway, options.false_seeds)
    if options.bar_seeds:
        errors("on the bar", lambda seed: on_the_bar(seed, "open"), "takeaway3", options.bar_seeds)


if __name__ == "__main__":
    main()
