"""How long a reviewer waits for all three takeaways, by the plan's estimate: `python -m benchmarks.review_hours`.

Simulated faithful studies say what `--until-decided` would draw in each round, and the plan's arithmetic prices it.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from benchmarks.sequential import follow
from repro.backends.opening import EngineOptions, engine_groups
from repro.cost.cards import USUAL_CARD, named_machine
from repro.cost.estimate import DEFAULT_ASSUMPTIONS, Estimator
from repro.cost.measured import Pace
from repro.cost.plan import outline_study
from repro.cost.timing import Hours, Timer
from repro.protocol.allocation import Allocation, Series
from repro.protocol.profile import load_profile
from repro.protocol.study import Study
from repro.protocol.variant import Variant
from tests.false_studies import TAKEAWAYS, faithful

START_MINUTES = np.array([1, 2, 4])
"""Assumed, as a range: loading the weights, and running the server empty at the end of its turn."""
GOAL_HOURS = 2


def drawn(study: Study, variant: Variant, allocation: Allocation | None) -> Counter:
    counts = Counter()
    for place, problem in enumerate(study.problems if allocation else ()):
        for ask in study.asks(variant, problem):
            counts[problem.dataset, ask] += allocation.trials(
                Series(variant.model, variant.effort, ask), place
            )
    return counts


def price(study: Study, rounds: Sequence[Allocation], timer: Timer) -> tuple[Hours, int]:
    """The GPU hours, and how often a server starts."""
    estimator = Estimator(study, None, False, DEFAULT_ASSUMPTIONS, timer, {})
    hours, starts, groups, loaded = Hours(), 0, engine_groups(study.work), None
    for before, now in pairwise([None, *rounds]):
        for variants in groups:
            added = {v: drawn(study, v, now) - drawn(study, v, before) for v in variants}
            if any(added.values()):
                others = {v: Counter(study.samples(v)) - added[v] for v in variants}
                hours = hours.plus(estimator.line("", variants, others).hours)
                starts, loaded = starts + (loaded is not variants), variants
        groups.reverse()
    return hours, starts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument(
        "--gpu", nargs="+", default=[USUAL_CARD], help="single cards, as `repro plan` takes them"
    )
    args = parser.parse_args()
    print(
        "| Targets | Card | Reproduced | Starts | Drawing, hours | With starts | Range | 90th percentile | Under 2 |"
    )
    print("|---|---" + "|--:" * 7 + "|")
    worlds = [faithful(seed, "reviewer") for seed in range(args.seeds)]
    for names in (TAKEAWAYS, TAKEAWAYS[:2], *zip(TAKEAWAYS)):
        study = outline_study(list(names), load_profile("reviewer"), EngineOptions(), None)
        endings = [follow(world, names) for world in worlds]
        for card in args.gpu:
            timer = Timer(Pace(named_machine(card), {}))
            priced = [price(study, ending.rounds, timer) for ending in endings]
            drawing, starts = map(np.array, zip(*priced, strict=True))
            whole = drawing + starts[:, None] * START_MINUTES / 60
            least, likely, most = np.median(whole, axis=0)
            print(
                f"| {' '.join(names)} | {card} | {np.mean([e.outcome == 'reproduced' for e in endings]):.0%} "
                f"| {np.median(starts):.0f} | {np.median(drawing[:, 1]):.1f} | {likely:.1f} "
                f"| {least:.1f} to {most:.1f} | {np.quantile(whole[:, 1], 0.9):.1f} "
                f"| {np.mean(whole[:, 1] < GOAL_HOURS):.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
