"""Decoding steps of the kit and of Inspect, on recorded outputs: `python -m benchmarks.replay CLONE`.

CLONE is the source of the profile `authors`. The two models of the profile `reviewer` are replayed, each on a
simulated server with the cache that the kit expects on the card. `--tune` tries other settings on every third
problem, and the comparison uses only the rest. Steps are not GPU seconds.
"""

import argparse
import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.replay.clients import Engines, RecordedEngine, as_inspect, as_the_kit, spaced_out, study_of
from benchmarks.replay.outputs import Outputs, load_outputs
from benchmarks.replay.server import Counts, Server, Settings
from repro.cost.cards import USUAL_CARD, Machine, named_machine
from repro.cost.speed import speed_of
from repro.protocol.models import known_weights
from repro.protocol.profile import load_profile
from repro.protocol.study import Study
from repro.serving.speculation import CORPUS_TOKENS, DRAFT_TOKENS

TUNING = range(0, 60, 3)
HELD_OUT = [place for place in range(60) if place not in TUNING]
OURS = Settings(DRAFT_TOKENS, CORPUS_TOKENS, priorities=True)


@dataclass(frozen=True)
class Side:
    name: str
    client: Callable[[Study, Engines], Awaitable[None]]
    settings: Settings
    ratings: bool = False


INSPECT = Side("Inspect", as_inspect, Settings())
KIT = Side("This kit", as_the_kit, OURS)
SPACED = Side("This kit, with solutions spaced out", spaced_out, OURS)
COMPARISONS = (
    (INSPECT, Side("Inspect, on the kit's server", as_inspect, OURS), KIT, SPACED),
    tuple(replace(side, name=f"{side.name}, with ratings", ratings=True) for side in (INSPECT, KIT)),
)
TRIALS = (
    KIT,
    SPACED,
    *(Side(f"Drafts of {n}", as_the_kit, replace(OURS, draft_tokens=n)) for n in (0, 1, 2, 4, 16)),
    *(Side(f"A corpus of {n:,}", as_the_kit, replace(OURS, corpus_tokens=n)) for n in (0, 1 << 20, 1 << 22)),
)


def replay(side: Side, outputs: Outputs, target: str, machine: Machine) -> Counts:
    study, counts = study_of(outputs, target, ratings=side.ratings), Counts()
    thinker = max(study.work, key=lambda variant: variant.budget)
    speed = speed_of(thinker, known_weights()[thinker.source], machine)

    def engines() -> tuple[RecordedEngine, Server]:
        server = Server(side.settings, speed, counts)
        return RecordedEngine(study, outputs, server), server

    asyncio.run(side.client(study, engines))
    return counts


def compare(sides: Sequence[Side], models: Sequence[Outputs], target: str, machine: Machine) -> None:
    """Each share is of the first side's count: over all models, and then for each."""
    first: list[Counts] = []
    for side in sides:
        counts = [replay(side, outputs, target, machine) for outputs in models]
        first = first or counts
        cells = [target, side.name]
        for field in ("steps", "sequence_steps"):
            ours, theirs = ([getattr(each, field) for each in row] for row in (counts, first))
            apart = ", ".join(f"{one / other:.1%}" for one, other in zip(ours, theirs, strict=True))
            cells += [f"{sum(ours):,}", f"{sum(ours) / sum(theirs):.1%} ({apart})"]
        cells.append(f"{sum(each.tokens for each in counts) / sum(ours):.2f}")
        cells.append(f"{sum(each.seconds for each in counts) / 3600:.2f}")
        print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clone", type=Path, metavar="CLONE")
    parser.add_argument("--tune", action="store_true")
    parser.add_argument(
        "--targets", nargs="+", choices=("table1", "takeaway3"), default=("table1", "takeaway3")
    )
    parser.add_argument("--gpu", default=USUAL_CARD, help="one card, as `repro plan` takes it")
    parser.add_argument("--tokens", type=Path, default=Path("runs/replay"), help="where token ids are kept")
    args = parser.parse_args()
    places = TUNING if args.tune else HELD_OUT
    models = [
        load_outputs(args.clone, model, places, args.tokens) for model in load_profile("reviewer").models
    ]
    print(f"{len(places)} problems of {' and '.join(outputs.model for outputs in models)}.\n")
    print(
        "| Target | Side | Steps | Share | Steps of one sequence | Share | Tokens a step | Hours, estimated |"
    )
    print("|---|---" + "|--:" * 6 + "|")
    for target in args.targets:
        for sides in [TRIALS] if args.tune else COMPARISONS:
            compare(sides, models, target, named_machine(args.gpu))


if __name__ == "__main__":
    main()
