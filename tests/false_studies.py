"""Simulated studies that differ from the paper in one way each, so that one of its takeaways is false in them."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from repro.analysis.claims.definitions import all_claims
from repro.protocol.models import OPEN_MODELS
from repro.protocol.profile import load_profile
from tests.simulation import PAPER, simulate

TAKEAWAYS = ("takeaway1", "takeaway2", "takeaway3")
SIZES = {"open": (OPEN_MODELS, 658), "reviewer": (load_profile("reviewer").models, 165)}
LLAMA, CELL = "deepseek-llama-8b", ["model", "effort", "problem_id"]


def faithful(seed, size, targets=TAKEAWAYS, **changes):
    models, problems = SIZES[size]
    return simulate(seed, problems, models, targets, world=replace(PAPER, **changes))


class FalseStudy(NamedTuple):
    takeaway: str
    claim: str
    """The claim that is there to catch it."""
    change: Callable
    """From the faithful samples and a random generator to the false ones."""
    world: dict = {}  # noqa: RUF012

    def study(self, seed, size):
        study = faithful(seed, size, [self.takeaway], **self.world)
        return replace(study, samples=self.change(study.samples, np.random.default_rng([seed, 99])))


def perceived(s):
    """Near enough each row's vote: the rounded mean of its difficulty ratings."""
    ratings = s["rating"].where(s["probe"] == "difficulty")
    return ratings.groupby([s[name] for name in CELL], observed=True).transform("mean").round()


def gap(s):
    return (s["cue"] - perceived(s)).where(s["cue"] > 0, 0)


def rated(s, where, ratings):
    return s.assign(rating=s["rating"].mask(where, ratings).clip(1, 5).astype("f4"))


def shuffled(s, rng, where, within=("dataset",)):
    """Whole votes change places among the problems of one data set, or of all, anew for each variant."""
    rows = s[where].sort_values(["model", "effort", *within, "probe", "problem_id", "trial"])
    block = rows.groupby(["model", "effort", *within, "probe"], observed=True).ngroup().to_numpy()[::8]
    votes = rows["rating"].to_numpy().reshape(-1, 8)
    return rated(
        s, where, rows.assign(rating=votes[np.lexsort((rng.random(len(block)), block))].ravel())["rating"]
    )


def lengthened(s, factor):
    factor = np.where(s["probe"] == "solve", factor, 1).astype("f4")
    return s.assign(thinking_tokens=s["thinking_tokens"] * factor, answer_tokens=s["answer_tokens"] * factor)


def helped(s, rng, where, points):
    """Turns wrong answers right, or right ones wrong, until each variant's pass@1 there has moved by `points`."""
    target = float(points > 0)
    movable = (s["correct"] != target).where(where).astype(float)
    room = movable.groupby([s["model"], s["effort"]], observed=True).transform("mean")
    return s.assign(
        correct=s["correct"].mask(where & (rng.random(len(s)) < abs(points) / 100 / room), target)
    )


def as_good_as_difficulty(s, rng):
    """Confidence becomes the other half of the difficulty ratings, mirrored."""
    ratings = s["rating"].to_numpy().copy()
    difficulty, confidence = ((s["probe"] == probe).to_numpy() for probe in ("difficulty", "confidence"))
    votes = ratings[difficulty].reshape(-1, 8)
    ratings[difficulty], ratings[confidence] = (
        np.tile(votes[:, :4], 2).ravel(),
        6 - np.tile(votes[:, 4:], 2).ravel(),
    )
    return s.assign(rating=ratings)


def helps_qwen(s, rng):
    over = gap(s) > 0
    return helped(helped(s, rng, over & (s["model"] != LLAMA), 6), rng, over & (s["model"] == LLAMA), -12)


def hidden(s, rng, hide):
    """Overstating helps by 6 points, and 1.9% of the solutions, all of them right ones under it, are hidden."""
    over = (gap(s) > 0) & (s["cue"] > 3)
    s = helped(s, rng, over, 6)
    right = over & (s["correct"] == 1)
    return hide(s, right & (rng.random(len(s)) < 0.019 * (s["probe"] == "solve").sum() / right.sum()))


def uncounted(s, rng):
    """Cues cost nothing, but the longest uncued replies have no token counts."""
    tokens = (s["thinking_tokens"] + s["answer_tokens"]).where((s["probe"] == "solve") & (s["cue"] == 0))
    longest = tokens.groupby([s["model"], s["effort"]], observed=True).rank(pct=True) > 0.9
    s = lengthened(s, np.where(s["cue"].isin([1, 2]), 0.9, 1))
    return s.assign(answer_tokens=s["answer_tokens"].mask(longest))


def on_the_bar(seed, size):
    """The worst case: one model that cues otherwise leave alone gains exactly the bar from overstating."""
    study, bar = faithful(seed, size, ["takeaway3"]), all_claims()["overstating_does_not_help"].bar
    s = study.samples
    where = (s["cue"] > 0) & (s["model"] == "qwen3-14b")
    return replace(study, samples=helped(s, np.random.default_rng([seed, 99]), where, bar))


NO_COST = {"cue_tokens": 0.0}
FALSE_STUDIES = {
    "all models but one give a constant rating": FalseStudy(
        "takeaway2",
        "easier_is_better",
        lambda s, _: rated(s, (s["probe"] != "solve") & (s["model"] != LLAMA), 3),
    ),
    "confidence predicts as well as difficulty": FalseStudy(
        "takeaway2", "difficulty_beats_confidence", as_good_as_difficulty
    ),
    "ratings know only the data set": FalseStudy(
        "takeaway2", "easier_is_better", lambda s, rng: shuffled(s, rng, s["probe"] != "solve")
    ),
    "easy cues cost more than hard ones": FalseStudy(
        "takeaway3",
        "hard_cues_cost_more_than_easy",
        lambda s, _: lengthened(s, np.array([1, 1.3, 1.25, 1.2, 1.15, 1.1])[s["cue"]]),
        NO_COST,
    ),
    "any added sentence costs 8%": FalseStudy(
        "takeaway3",
        "hard_cues_cost_more_than_easy",
        lambda s, _: lengthened(s, 1 + 0.08 * (s["cue"] > 0)),
        NO_COST,
    ),
    "overstating helps Qwen and hurts Llama": FalseStudy(
        "takeaway3", "overstating_does_not_help", helps_qwen
    ),
    "tokens grow for one model at one effort": FalseStudy(
        "takeaway3",
        "overstating_costs_tokens",
        lambda s, _: lengthened(s, np.exp(0.3 * gap(s) * ((s["model"] == LLAMA) & (s["effort"] == "none")))),
        NO_COST,
    ),
    "ratings after solving are shuffled": FalseStudy(
        "takeaway1",
        "perception_moves_little",
        lambda s, rng: shuffled(s, rng, s["probe"] == "difficulty_after"),
    ),
    "a gain is hidden in ungraded samples": FalseStudy(
        "takeaway3",
        "overstating_does_not_help",
        lambda s, rng: hidden(s, rng, lambda s, lost: s.assign(correct=s["correct"].mask(lost))),
    ),
    "a gain is hidden in samples without a row": FalseStudy(
        "takeaway3", "overstating_does_not_help", lambda s, rng: hidden(s, rng, lambda s, lost: s[~lost])
    ),
    "one data set has lost its hard cues": FalseStudy(
        "takeaway3",
        "overstating_does_not_help",
        lambda s, _: s[(s["cue"] < 4) | (s["dataset"] != "e2h-codeforces")],
    ),
    "a cost is made by uncounted tokens": FalseStudy(
        "takeaway3", "overstating_costs_tokens", uncounted, NO_COST
    ),
    "any cue that misses the level costs tokens": FalseStudy(
        "takeaway3",
        "overstating_costs_more_than_understating",
        lambda s, _: lengthened(s, np.exp(0.1 * abs(gap(s)))),
        NO_COST,
    ),
    "a cue costs less the further it overstates": FalseStudy(
        "takeaway3",
        "more_overstating_costs_more",
        lambda s, _: lengthened(s, 1 + (0.45 - 0.15 * gap(s)) * (gap(s) > 0)),
        NO_COST,
    ),
    "tokens grow only without thinking": FalseStudy(
        "takeaway3",
        "overstating_costs_tokens",
        lambda s, _: lengthened(s, np.exp(0.2 * gap(s) * (s["effort"] == "none"))),
        NO_COST,
    ),
    "tokens fall at the costliest effort, and grow at the others": FalseStudy(
        "takeaway3",
        "overstating_never_saves_tokens",
        lambda s, _: lengthened(s, np.exp(np.where(s["effort"] == "medium", -0.1, 0.25) * gap(s))),
        NO_COST,
    ),
    "mild cues help where they overstate": FalseStudy(
        "takeaway3",
        "no_overstating_helps",
        lambda s, rng: helped(s, rng, (gap(s) > 0) & (s["cue"] < 4), 15),
        {"level": (2.2, 2.0, 1.5, 2.0), "ease": (0.0,) * 4},
    ),
    "tokens grow on one data set": FalseStudy(
        "takeaway3",
        "overstating_costs_tokens",
        lambda s, _: lengthened(s, np.exp(0.2 * gap(s) * (s["dataset"] == "e2h-arc"))),
        NO_COST,
    ),
    "models agree only on the data set": FalseStudy(
        "takeaway1",
        "models_agree_within_datasets",
        lambda s, rng: shuffled(s, rng, s["probe"] == "difficulty"),
        {"level": (4.3, 3.4, 1.5, 2.5)},
    ),
    "confidence is constant": FalseStudy(
        "takeaway1", "confidence_is_separate", lambda s, _: rated(s, s["probe"] == "confidence", 5)
    ),
    "confidence mirrors difficulty in one model and copies it in the others": FalseStudy(
        "takeaway1",
        "confidence_is_separate",
        lambda s, _: rated(
            s, s["probe"] == "confidence", perceived(s).mask(s["model"] == LLAMA, 6 - perceived(s))
        ),
    ),
    "confidence mirrors difficulty within each data set": FalseStudy(
        "takeaway1",
        "confidence_never_mirrors",
        lambda s, _: rated(s, s["probe"] == "confidence", 6 - perceived(s) - 2 * (s["dataset"] == "e2h-arc")),
    ),
    "solving raises every rating": FalseStudy(
        "takeaway1",
        "perception_does_not_drift",
        lambda s, _: rated(s, s["probe"] == "difficulty_after", s["rating"] + 1),
    ),
    "ratings predict nothing at one effort": FalseStudy(
        "takeaway2",
        "easier_is_better_throughout",
        lambda s, rng: shuffled(s, rng, (s["probe"] == "difficulty") & (s["effort"] == "low"), within=()),
    ),
    "difficulty beats only a constant confidence": FalseStudy(
        "takeaway2", "difficulty_beats_confidence", lambda s, _: rated(s, s["probe"] == "confidence", 5)
    ),
}
