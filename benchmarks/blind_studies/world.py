"""This module generates a faithful study in stages, so that a false study can alter one of them.

The first three axes of an array are model, effort and problem, unless a comment says otherwise.
"""

from collections.abc import Callable, Mapping
from typing import Literal

import numpy as np

from .design import (
    ARC,
    BUDGETS,
    CODEFORCES,
    CUES,
    EFFORTS,
    RATING_TRIALS,
    SCALES,
    SOLVE_TRIALS,
    TOKEN_CAP,
    WORD,
    Array,
    Size,
)
from .noise import Recording, resample_ratios
from .parameters import TABLE_2, Parameters

type Stage = Literal["impressions", "beliefs", "cues", "samples", "losses"]
type Change = Callable[["World"], None]

# The top step is wide because the paper finds "very hard" to be rare.
_DIFFICULTY_STEPS = (1.5, 2.5, 3.5, 4.65)
_CONFIDENCE_STEPS = (1.35, 2.5, 3.5, 4.5)


def _to_level(latent: Array, steps: tuple[float, ...]) -> Array:
    level = np.ones(latent.shape, np.int8)
    for step in steps:
        level += latent > step
    return level


class World:
    """A world holds the hidden causes of one study and the samples that follow from them."""

    def __init__(self, parameters: Parameters, size: Size, rng: np.random.Generator) -> None:
        """Interleave the data sets, and let the benchmark's difficulty cycle through its deciles in each."""
        self.parameters = parameters
        self.rng = rng
        self.shape = (size.models, len(EFFORTS), sum(size.problems))
        self.model, self.effort, _ = np.indices(self.shape, sparse=True)
        order = np.argsort(np.concatenate([(np.arange(n) + 0.5) / n for n in size.problems]), kind="stable")
        self.dataset = np.repeat(np.arange(len(size.problems)), size.problems)[order]
        self.benchmark = np.concatenate([self._stratified(n) for n in size.problems])[order]

    def run(self, recording: Recording, changes: Mapping[Stage, Change]) -> None:
        """Run each stage, followed by the study's change to it."""
        stages: dict[Stage, Callable[[], None]] = {
            "impressions": self.form_impressions,
            "beliefs": self.form_beliefs,
            "cues": self.react_to_cues,
            "samples": lambda: self.sample(recording),
            "losses": self.keep_everything,
        }
        for stage, step in stages.items():
            step()
            if stage in changes:
                changes[stage](self)

    def _stratified(self, count: int) -> Array:
        position = np.arange(count) * 3 % 10 + self.rng.random(count)
        return np.sort(self.rng.standard_normal(count))[position.argsort().argsort()]

    def private_noise(self) -> Array:
        """Return standard normal noise that a model's efforts mostly share, and that no two models share."""
        own = self.rng.standard_normal((self.shape[0], 1, self.shape[2]))
        return 0.8 * own + 0.6 * self.rng.standard_normal(self.shape)

    def _partly_shared(self, common: Array, share: float) -> Array:
        return np.asarray(np.sqrt(share) * common + np.sqrt(1 - share) * self.private_noise())

    def form_impressions(self) -> None:
        """Set each problem's task profile, how hard it looks within it, and the hardness that is unseen."""
        link = np.select([self.dataset == CODEFORCES, self.dataset == ARC], [0.85, 0.2], 0.5)
        look = link * self.benchmark + np.sqrt(1 - link**2) * self.rng.standard_normal(self.shape[2])
        self.task: Array = np.broadcast_to(self.dataset, self.shape).copy()
        self.look = self._partly_shared(look, self.parameters.shared_variance)
        self.hidden = self._partly_shared(self.rng.standard_normal(self.shape[2]), 0.6)

    def form_beliefs(self) -> None:
        """Set the chance of success, and the three latent ratings, whose last axis is the scale."""
        p = self.parameters
        within = np.take(p.task_spread, self.task) * self.look
        quirk = np.array(p.quirks)[self.model, self.effort] * self.rng.standard_normal(self.shape)
        level = np.take(p.task_level, self.task) + within + quirk
        centred = (level + np.take(p.model_level, self.model) - 2.5)[..., None]
        wording = 0.1 * self.rng.standard_normal((*self.shape, len(SCALES)))
        self.difficulty = 2.5 + centred * p.scale_stretch + wording
        drift = p.after_drift * (0.3 * self.hidden + 0.95 * self.private_noise())
        self.after = self.difficulty + drift[..., None]

        coupling = np.take(p.model_coupling, self.model) * np.take(p.effort_coupling, self.effort)
        doubt = (coupling * (level - 2.6))[..., None] * p.scale_coupling
        mood = (
            p.confidence_spread * self.private_noise() - np.take(p.effort_insight, self.effort) * self.hidden
        )
        self.confidence = (np.take(p.model_confidence, self.model) + mood)[..., None] - doubt

        slope = np.take(p.model_slope, self.model) * np.take(p.effort_slope, self.effort)
        skill = np.take(p.model_skill, self.model) + np.take(p.effort_skill, self.effort)
        logit = (
            np.take(p.task_skill, self.task) + skill - slope * (level - 3) - p.hidden_hardness * self.hidden
        )
        self.chance = 1 / (1 + np.exp(-logit))

    @property
    def level(self) -> Array:
        """Return the word that each model most often chooses for each problem, as a level from 1 to 5."""
        return _to_level(self.difficulty[..., WORD], _DIFFICULTY_STEPS)

    def react_to_cues(self) -> None:
        """Set the length factor and the chance of success under each cue, which is the last axis."""
        self.cued = np.arange(CUES) > 0
        self.gap = np.clip(np.arange(CUES) - self.level[..., None], -3, 3) * self.cued
        self.overstated = self.gap > 0
        model, effort = self.model[..., None], self.effort[..., None]
        dose = np.where(self.overstated, self.gap, 0.3 * self.gap) / 3
        self.length = 1 + np.array(self.parameters.overthinking)[model, effort] * dose

        # A gain is a share of the failures and a loss is a share of the successes, so chances stay in range.
        cell = np.ravel_multi_index((model, effort, self.gap + 3), TABLE_2.shape)
        change = TABLE_2.ravel()[cell] / 100 * self.cued
        room = np.where(change > 0, 1 - self.chance[..., None], self.chance[..., None]) * self.cued
        total = np.bincount(cell.ravel(), room.ravel())[cell]
        count = np.bincount(cell.ravel(), np.broadcast_to(self.cued, cell.shape).ravel())[cell]
        share = np.clip(change * count / np.maximum(total, 1e-9), -1, 1)
        self.cued_chance = self.chance[..., None] + share * room

    def sample(self, recording: Recording) -> None:
        """Draw the solves, whose last axes are cue and trial, and the ratings, by probe, scale and trial."""
        self.sample_ratings()
        p = self.parameters
        shape = self.correct.shape
        typical_answer = np.array([[np.median(pool) for pool in pools] for pools in recording.answer])
        size = 0.8 * self.look + 0.3 * self.hidden + 0.5 * self.private_noise()
        thinking = np.take(p.task_thinking, self.task) * np.take(p.model_thinking, self.model)
        answer = np.take(p.task_answer, self.task) * typical_answer[self.model, self.effort]
        thinking = ((thinking * np.exp(0.5 * size))[..., None] * self.length)[..., None]
        answer = ((answer * np.exp(0.35 * size))[..., None] * self.length)[..., None]
        budget = BUDGETS[self.effort][..., None, None]
        self.thinking = np.minimum(thinking * resample_ratios(recording.thinking, shape, self.rng), budget)
        self.answer = answer * resample_ratios(recording.answer, shape, self.rng)
        ratios = resample_ratios(recording.thinking, self.ratings.shape, self.rng)
        self.rating_thinking = np.minimum(320 * ratios, budget[..., None])

    def sample_ratings(self) -> None:
        """Draw every rating, and whether each solve is correct."""
        beliefs = (
            (self.difficulty, _DIFFICULTY_STEPS),
            (self.confidence, _CONFIDENCE_STEPS),
            (self.after, _DIFFICULTY_STEPS),
        )
        noise = self.rng.standard_normal((len(beliefs), *self.difficulty.shape, RATING_TRIALS), np.float32)
        levels = [
            _to_level(latent[..., None] + self.parameters.rating_noise * own, steps)
            for (latent, steps), own in zip(beliefs, noise, strict=True)
        ]
        self.ratings = np.stack(levels, axis=3)
        self.correct = self.rng.random((*self.shape, CUES, SOLVE_TRIALS)) < self.cued_chance[..., None]

    def keep_everything(self) -> None:
        """Apply the cap on tokens, and mark every sample as present and graded."""
        self.thinking = self.thinking.round()
        self.truncated = self.thinking + self.answer >= TOKEN_CAP
        self.answer = np.minimum(np.ceil(self.answer), TOKEN_CAP - self.thinking)
        self.correct &= ~self.truncated
        self.ungraded = np.zeros(self.correct.shape, bool)
        self.lost_solves = np.zeros(self.correct.shape, bool)
        self.lost_ratings = np.zeros(self.ratings.shape, bool)

    def shuffled(self, values: Array, *, within_datasets: bool = False) -> Array:
        """Return the values with the problems in a new order, which differs from model to model."""
        group = self.dataset * within_datasets
        slots = np.argsort(group, kind="stable")
        result = np.empty_like(values)
        for model, own in enumerate(values):
            result[model][:, slots] = own[:, np.argsort(group + self.rng.random(len(group)))]
        return result

    def dataset_mean(self, values: Array) -> Array:
        """Replace each value with the mean of its model, effort and data set."""
        result = np.empty(values.shape)
        for dataset in np.unique(self.dataset):
            member = self.dataset == dataset
            result[:, :, member] = values[:, :, member].mean(axis=2, keepdims=True)
        return result
