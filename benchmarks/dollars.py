"""API dollars for Table 1, against the literal, unbatched run. The target is at most 45%.

    python -m benchmarks.dollars [--share 0.04]

The real scheduler, engines, SDKs and cap run against loopback stand-ins. Usage is simulated: each reply reports
the tokens that `repro plan` expects of it, and is charged at list prices. No rating was ever recorded, so the
second table shows how the result moves with the two things assumed about them.
"""

import argparse
import dataclasses
import random
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from repro.backends.opening import EngineOptions
from repro.core.datasets import PAPER_SIZES
from repro.core.records import Dataset, Problem
from repro.cost.estimate import DEFAULT_ASSUMPTIONS, estimate
from repro.cost.plan import outline_study
from repro.cost.usage import Assumptions, assumed_rating, ratings_drawn, recorded, reply_tokens
from repro.engines.api.rehearsal.script import Call, ScriptedReply
from repro.engines.api.spending import spent
from repro.protocol.models import variants_of
from repro.protocol.profile import load_profile
from repro.protocol.study import Study, design_study
from repro.protocol.targets import SOLVE, Ask, find_targets
from repro.run.pipeline import RunOptions, run_study
from repro.store.database import read_run
from tests.engines.api.providers import Provider, running

MODELS = {"gpt-5-mini": "openai", "gemini-2.5-flash": "gemini"}
TARGET = 0.45
RUNS = {
    "Literal, unbatched": (True, False),
    "Votes end once decided": (False, False),
    "Batch APIs": (True, True),
    "Both (the default)": (False, True),
}


class Simulated(Provider):
    """A prompt's n-th reply is the same in every run, so the runs differ only in what they ask for."""

    def __init__(self, model: str) -> None:
        super().__init__(MODELS[model])
        variants = variants_of(load_profile("own", models=[model]))
        self._variants = {variant.reasoning_effort or variant.budget: variant for variant in variants}
        self._asked: Counter[str] = Counter()

    def play(self, call: Call) -> ScriptedReply:
        dataset, vote = call.prompt.split()[0], f"{call.model} {call.effort} {call.prompt}"
        self._asked[vote] += 1
        level = assumed_rating(3, DEFAULT_ASSUMPTIONS.agreement, random.Random(f"{vote} {self._asked[vote]}"))
        ask = Ask("difficulty", "word") if call.labels else SOLVE
        tokens = reply_tokens(self._variants[call.effort], dataset, ask, DEFAULT_ASSUMPTIONS)
        prompt = recorded().prompt_characters[dataset] / recorded().characters_a_token
        text = call.labels[level - 1] if call.labels else r"\boxed{1}"
        return ScriptedReply(text, round(tokens.thinking), round(tokens.answer), round(prompt))


def measured(share: float, literal: bool, batch: bool) -> tuple[int, float]:
    """Samples drawn and dollars spent, on placeholders for `share` of each data set."""
    datasets = [
        Dataset(
            key,
            "user",
            tuple(Problem(key, str(n), "math", f"{key} {n}", answers=("1",)) for n in range(size)),
            {},
        )
        for key, size in PAPER_SIZES.items()
    ]
    with ExitStack() as stack:
        endpoints = {model: stack.enter_context(running(Simulated(model))).url for model in MODELS}
        profile = load_profile("own", models=list(MODELS), endpoints=endpoints, share=share)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        options = RunOptions(EngineOptions(batch=batch), literal, confirm=lambda _: True)
        drawn = run_study(design_study(find_targets(["table1"]), profile, datasets), folder, options)
        with read_run(folder) as store:
            return drawn, spent(store)


def whole_table() -> Study:
    return outline_study(["table1"], load_profile("own", models=list(MODELS)), EngineOptions(), None)


def planned(study: Study, literal: bool, batch: bool, assumed: Assumptions = DEFAULT_ASSUMPTIONS) -> float:
    return estimate(study, None, batch, literal, assumed).dollars


def main(share: float) -> None:
    study = whole_table()
    runs = {name: measured(share, *settings) for name, settings in RUNS.items()}
    base = runs["Literal, unbatched"][1]
    print(
        f"| Run on {share:.0%} of the problems | Samples | Dollars | Of the literal | Planned for all 658 |"
    )
    print("|---|--:|--:|--:|--:|")
    for name, (drawn, dollars) in runs.items():
        print(
            f"| {name} | {drawn:,} | {dollars:.2f} | {dollars / base:.1%} | ${planned(study, *RUNS[name]):.0f} |"
        )
    print(
        f"\nThe target of {TARGET:.0%} is {'met' if runs['Both (the default)'][1] <= TARGET * base else 'missed'}.\n"
    )

    thinking = (0, 100, 250, 500, 1000)
    print("| Ratings that give the usual label | Drawn of 8 |", *(f"{n} thinking tokens |" for n in thinking))
    print("|--:|--:|" + "--:|" * len(thinking))
    for agreement in (1.0, 0.9, 0.75, 0.6, 0.4):
        cases = [
            dataclasses.replace(DEFAULT_ASSUMPTIONS, agreement=agreement, rating_thinking=n) for n in thinking
        ]
        ratios = [planned(study, False, True, case) / planned(study, True, False, case) for case in cases]
        print(
            f"| {agreement:.0%} | {ratings_drawn(8, agreement):.1f} |",
            *(f"{ratio:.1%} |" for ratio in ratios),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--share", type=float, default=0.04, help="the part of each data set to run")
    main(parser.parse_args().share)
