"""A seeded, simulated study of any size, with about the paper's effect sizes. It never feeds a reproduction.

Each problem has a true hardness and a look, which is partly that hardness. Models rate the look, each in its
own way, and solve according to the hardness. `World` was fitted by least squares to the paper's numbers.
Token counts are recorded ones, scaled by the perceived level and the cue.
"""

import zlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit

from repro.core.datasets import DATASETS, PAPER_SIZES
from repro.core.run_data import RunData
from repro.protocol.models import PAPER_MODELS
from repro.protocol.targets import NEEDS, Ask, find_targets
from repro.protocol.variant import EFFORTS
from tests.recorded_tokens import BUDGETS, resampled

ALL_ASKS = sorted({ask for asks in NEEDS.values() for ask in asks})
ABILITY = dict(zip(PAPER_MODELS, (-0.3, -1.8, 0.3, 0.5, 1.6, 1.0), strict=True))
DULLNESS = dict(zip(PAPER_MODELS, (0.8, 1.9, 0.7, 0.3, 0.9, 0.9), strict=True))
"""The power to which a model raises `insight`, so that some pairs of models agree more than others."""
CUE_POINTS = {
    ("deepseek-qwen3-8b", 0): (-0.7, 0.1),
    ("deepseek-qwen3-8b", 1): (-2.4, -0.2),
    ("deepseek-qwen3-8b", 2): (-1.0, -0.8),
    ("deepseek-llama-8b", 1): (-1.0, -1.4),
    ("deepseek-llama-8b", 2): (-3.4, -1.4),
    ("gpt-5-mini", 1): (-1.4, 0.4),
    ("gpt-5-mini", 2): (-1.6, 0.7),
}
"""By model and effort, the change in pass@1 at gap 0 and for each step of gap: lines through Table 2."""
CUE_TOKENS = {
    ("deepseek-llama-8b", 0): 0.157,
    ("deepseek-llama-8b", 1): -0.017,
    ("deepseek-llama-8b", 2): -0.017,
}
"""The change in log tokens for each step of gap, where it is not the usual 0.054 (17.5% at three steps)."""


@dataclass(frozen=True)
class World:
    """Tuples of four go by data set, in the order of DATASETS; tuples of three go by effort."""

    level: tuple = (3.19, 2.71, 2.14, 2.97)
    spread: tuple = (0.41, 0.74, 0.42, 0.57)
    numeric_stretch: tuple = (1.3, 1.26, 1.04, 1.19)
    ease: tuple = (-0.1, 0.26, 3.5, 1.85)
    insight: tuple = (0.85, 0.86, 0.68)
    """How much of the shared look enters a model's rating."""
    numeric_insight: tuple = (0.74, 0.88, 0.96)
    slope: float = 2.71
    """How fast accuracy falls with hardness, in logits. At 0 no rating tells anything within a data set."""
    confidence: tuple = (0.22, 0.21, 0.61)
    """How much of the perceived difficulty enters confidence."""
    numeric_confidence: tuple = (0.48, 0.25, 0.45)
    confidence_noise: float = 0.36
    bias: float = 0.1
    """How far models differ in the labels they favour."""
    ability: float = 1.26
    """How far they differ in accuracy."""
    modesty: float = 0.59
    """How much harder the abler models rate the same problems."""
    fidelity: float = 0.97
    """Correlation of a problem's look with its hardness."""
    luck: float = 1.02
    """How far a problem suits one model better than another, in logits."""
    persistence: float = 0.85
    """How much of the rating remains after solving."""
    rating_agreement: tuple = (0.0, 0.85, 0.15, 0.0)
    """Correlation of the benchmark's own rating with the look; 0 for no rating."""
    cue_points: float = 0.0
    """Added to pass@1 under every cue."""
    cue_tokens: float = 1.0
    """Multiplies the effect of cues on tokens."""
    level_tokens: float = 0.35
    """The change in log tokens for each level of perceived difficulty."""
    tokens_of: str = ""
    """A recorded model whose token counts all models borrow, in place of their own."""


PAPER = World()
FLAT = World(
    slope=0.42,
    ability=0.0,
    modesty=0.0,
    ease=(0.3, 0.5, 0.8, 0.5),
    confidence=(0.35, 0.35, 0.8),
    numeric_confidence=(0.65, 0.5, 0.9),
)
"""Another way to Tables 1 and A4: equal models and a weak effect, so rho is held down by noisy cells."""


def simulate(
    seed=0, problems=658, models=PAPER_MODELS, targets=None, efforts=EFFORTS, world=PAPER, traits=0, **flags
):
    """`targets` limits the samples to those that they need. `traits` seeds how the models differ.

    The defaults give the paper's 852,768 samples. `flags` are fields of RunData.
    """
    wanted = (
        ALL_ASKS if targets is None else {a for target in find_targets(list(targets)) for a in target.asks}
    )
    listed, drawn = draw(seed, problems, models, efforts, world, traits, wanted)
    flags.setdefault("paper_datasets", frozenset(DATASETS))
    return RunData(samples=_table(listed, drawn, models, efforts), problems=listed, **flags)


def shuffled(run_data, seed=0):
    """The same study with its ratings dealt out at random, so that they say nothing of the problems."""
    rating = run_data.samples["rating"].to_numpy().copy()
    rated = ~np.isnan(rating)
    rating[rated] = np.random.default_rng(seed).permutation(rating[rated])
    return replace(run_data, samples=run_data.samples.assign(rating=rating))


def prefix(run_data, count):
    """What a run has after its first `count` problems. Simulated ids are unique across data sets."""
    problems = run_data.problems.head(count)
    samples = run_data.samples[run_data.samples["problem_id"].isin(problems["problem_id"])]
    return replace(run_data, samples=samples, problems=problems)


def draw(seed, count, models, efforts, world, traits, asks):
    """The problems, and for each ask its columns as [model, effort, problem, trial] arrays."""
    rng = np.random.default_rng([seed, 0])
    dataset = _interleaved(count)
    shape = (len(models), len(efforts), count)
    step = np.minimum(np.arange(len(efforts)), 2)

    def by_dataset(values):
        return np.asarray(values)[dataset]

    def by_effort(values):
        return np.asarray(values)[step, None]

    def mixed(signal, share, noise):
        return share * signal + np.sqrt(1 - np.square(share)) * noise

    def personal():
        return mixed(rng.normal(size=(len(models), 1, count)), 0.7, rng.normal(size=shape))

    trait = np.stack(
        [np.random.default_rng([traits, zlib.crc32(m.encode())]).normal(size=16) for m in models]
    )
    trait = trait.clip(-1.5, 1.5)[:, None, :]
    look = rng.normal(size=count)
    hardness = mixed(look, world.fidelity, rng.normal(size=count))
    rating = mixed(look, by_dataset(world.rating_agreement), rng.normal(size=count))
    ability = np.array([ABILITY.get(model, 0.0) for model in models])[:, None, None]
    logit = (
        by_dataset(world.ease)
        + world.ability * ability
        + by_effort((-0.9, 0.0, 0.7))
        + 0.3 * trait[..., 8 + dataset]
    )
    logit = logit - world.slope * hardness + world.luck * personal()

    quirk, doubt, hindsight = personal(), personal(), personal()
    centre = by_dataset(world.level) + world.bias * (trait[..., :1] + 0.7 * trait[..., 4 + dataset])
    centre = centre + world.modesty * ability
    width = by_dataset(world.spread) * np.exp(0.1 * trait[..., 1:2])
    dullness = np.array([DULLNESS.get(model, 1.0) for model in models])[:, None, None]
    latent = {}
    for scale, insight, stretch, link in (
        ("word", world.insight, 1.0, world.confidence),
        ("numeric", world.numeric_insight, by_dataset(world.numeric_stretch), world.numeric_confidence),
    ):
        felt = mixed(look, by_effort(insight) ** (dullness * np.exp(0.2 * trait[..., 2:3])), quirk)
        latent["difficulty", scale] = level = centre + width * stretch * felt
        latent["difficulty_after", scale] = mixed(level - 2.5, world.persistence, 0.8 * hindsight) + 2.5
        mood = 3.7 + 0.25 * trait[..., 3:4] + 0.2 * trait[..., 12 + dataset]
        latent["confidence", scale] = mood - by_effort(link) * (level - 2.5) + world.confidence_noise * doubt

    def by_variant(table, usual):
        return np.array([[table.get((model, s), usual) for s in step] for model in models])[:, :, None]

    perceived = np.rint(latent["difficulty", "word"]).clip(1, 5)
    thought, spent = resampled(rng, [world.tokens_of or model for model in models], step, count)
    budget = by_effort(BUDGETS)[..., None]
    points, growth = by_variant(CUE_POINTS, (0.0, 0.0)), by_variant(CUE_TOKENS, 0.054) * world.cue_tokens
    give = 100 * (expit(logit) * expit(-logit)).mean(axis=2, keepdims=True)
    drawn = {}
    for ask in sorted(asks):
        # A generator for each ask, so that leaving one out does not change the others.
        own = np.random.default_rng([seed, 1 + ALL_ASKS.index(ask)])
        if ask.probe != "solve":
            noise = own.standard_normal((*shape, 8), dtype="f4")
            votes = np.rint(latent[ask.probe, ask.scale][..., None].astype("f4") + 0.3 * noise).clip(1, 5)
            thinking = np.broadcast_to(by_effort((0, 300, 400))[..., None], votes.shape)
            drawn[ask] = {
                "rating": votes,
                "thinking_tokens": thinking,
                "answer_tokens": np.full_like(votes, 3),
            }
            continue
        gap = (ask.cue - perceived) * (ask.cue > 0)
        shift = (points[..., 0] + points[..., 1] * gap + world.cue_points) * (ask.cue > 0) / give
        correct = own.random((*shape, 4)) < expit(logit + shift)[..., None]
        scaled = np.exp(world.level_tokens * (perceived - 3) + growth * gap)[..., None]
        tokens = np.ceil(scaled * spent[..., ask.cue, :])
        thinking = np.minimum(np.rint(scaled * thought[..., ask.cue, :]), np.minimum(budget, tokens - 1))
        strict = (by_dataset(list(DATASETS)) == "e2h-codeforces") & (np.arange(count) % 5 == 0)
        drawn[ask] = {
            "correct": correct,
            "correct_authors": correct & ~strict[:, None],
            "thinking_tokens": thinking,
            "answer_tokens": tokens - thinking,
            "cut": (thinking >= budget - 1) & (budget > 0),  # one model counts its cut a token early
        }
    listed = {
        "dataset": by_dataset(list(DATASETS)),
        "problem_id": [f"p{number}" for number in range(count)],
        "rating": np.where(by_dataset(world.rating_agreement) > 0, expit(rating), np.nan),
    }
    return pd.DataFrame(listed), drawn


def _interleaved(count):
    """Each problem's data set, so that every prefix has the paper's proportions."""
    due = np.concatenate([(np.arange(count) + 0.5) / size for size in PAPER_SIZES.values()])
    return np.argsort(due, kind="stable")[:count] // count


def _table(listed, drawn: dict[Ask, dict], models, efforts):
    sizes = [columns["answer_tokens"].size for columns in drawn.values()]
    model, effort, problem, trial = np.concatenate(
        [np.indices(columns["answer_tokens"].shape, dtype="i4").reshape(4, -1) for columns in drawn.values()],
        axis=1,
    )
    ask = np.repeat(np.arange(len(drawn), dtype="i1"), sizes)

    def named(values, at):
        return pd.Categorical(list(values)).take(at)

    def numbers(name):
        parts = (
            c.get(name, np.full(size, np.nan, "f4")) for c, size in zip(drawn.values(), sizes, strict=True)
        )
        return np.concatenate([part.astype("f4").ravel() for part in parts])

    measures = ("rating", "correct", "correct_authors", "thinking_tokens", "answer_tokens")
    columns = {
        "sample_id": np.arange(1, len(ask) + 1),
        "model": named(models, model),
        "effort": named(efforts, effort),
        "dataset": named(listed["dataset"], problem),
        "problem_id": named(listed["problem_id"], problem),
        "probe": named((a.probe for a in drawn), ask),
        "scale": named((a.scale for a in drawn), ask),
        "cue": np.array([a.cue for a in drawn], "i1")[ask],
        "trial": trial.copy(),
        **{name: numbers(name) for name in measures},
        "cut": numbers("cut") == 1,
        "truncated": np.zeros(len(ask), bool),
    }
    return pd.DataFrame(columns, copy=False)
