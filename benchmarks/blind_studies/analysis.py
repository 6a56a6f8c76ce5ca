"""This module measures the paper's statistics in a table of samples, with no significance test."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .design import CUES, EFFORTS, RATING_PROBES, RATING_TRIALS, SCALES, SOLVE_TRIALS, WORD, Array

DIFFICULTY, CONFIDENCE, AFTER = range(3)


@dataclass(frozen=True)
class Summary:
    """A summary holds votes by probe and scale, and means by cue, for each model, effort and problem."""

    dataset: Array
    votes: Array
    accuracy: Array
    tokens: Array

    def vote(self, probe: int, scale: int = WORD) -> Array:
        """Return the majority votes of one probe on one scale."""
        return self.votes[..., probe, scale]

    @property
    def gap(self) -> Array:
        """Return the cue minus the perceived difficulty, for cues 1 to 5."""
        return np.arange(1, CUES) - self.vote(DIFFICULTY)[..., None]

    @property
    def parts(self) -> list[Array]:
        """Return a mask of the problems for each data set."""
        return [self.dataset == dataset for dataset in np.unique(self.dataset)]


def majority(ratings: Array) -> Array:
    """Return the most frequent rating along the last axis, and let the earliest trial break a tie."""
    support = (ratings[..., None] == ratings[..., None, :]).sum(axis=-1, dtype=np.int8)
    return np.take_along_axis(ratings, support.argmax(axis=-1)[..., None], axis=-1)[..., 0]


def summarise(samples: pd.DataFrame) -> Summary:
    """Summarise a table from which no sample is missing."""
    code = {name: samples[name].cat.codes.to_numpy() for name in samples.select_dtypes("category")}
    cell = (code["model"], code["effort"], code["problem_id"])
    shape = (int(cell[0].max()) + 1, len(EFFORTS), int(cell[2].max()) + 1)
    solve = code["probe"] == 0
    cue, trial = samples["cue"].to_numpy(), samples["trial"].to_numpy()

    def mean_by_cue(values: pd.Series) -> Array:
        dense = np.full((*shape, CUES, SOLVE_TRIALS), np.nan)
        dense[tuple(axis[solve] for axis in (*cell, cue, trial))] = values.to_numpy()[solve]
        return np.asarray(dense.mean(axis=-1))

    ratings = np.zeros((*shape, len(RATING_PROBES), len(SCALES), RATING_TRIALS), np.int8)
    place = tuple(axis[~solve] for axis in (*cell, code["probe"] - 1, code["scale"] - 1, trial))
    ratings[place] = samples["rating"].to_numpy()[~solve]
    dataset = np.zeros(shape[2], int)
    dataset[code["problem_id"]] = code["dataset"]
    tokens = mean_by_cue(samples["thinking_tokens"] + samples["answer_tokens"])
    return Summary(dataset, majority(ratings), mean_by_cue(samples["correct"]), tokens)


def join(summaries: list[Summary]) -> Summary:
    """Return one summary with the problems of all the given ones."""
    return Summary(
        np.concatenate([summary.dataset for summary in summaries]),
        np.concatenate([summary.votes for summary in summaries], axis=2),
        np.concatenate([summary.accuracy for summary in summaries], axis=2),
        np.concatenate([summary.tokens for summary in summaries], axis=2),
    )


def _unit_ranks(values: Array) -> Array:
    rows = pd.DataFrame(values.reshape(-1, values.shape[-1]))
    ranks = rows.rank(axis=1).to_numpy().reshape(values.shape) - (values.shape[-1] + 1) / 2
    return np.asarray(ranks / np.maximum(np.linalg.norm(ranks, axis=-1, keepdims=True), 1e-9))


def spearman(first: Array, second: Array) -> Array:
    """Return rank correlations along the last axis, which are zero where one side is constant."""
    return np.asarray((_unit_ranks(first) * _unit_ranks(second)).sum(axis=-1))


def spearman_by_dataset(summary: Summary, first: Array, second: Array) -> Array:
    """Return the rank correlation within each data set, which is the first axis."""
    return np.array([spearman(first[..., part], second[..., part]) for part in summary.parts])


def agreement(votes: Array) -> Array:
    """Return Figure 3's correlations for every pair of settings that belong to different models."""
    ranks = _unit_ranks(votes).reshape(-1, votes.shape[-1])
    model = np.arange(len(ranks)) // len(EFFORTS)
    return np.asarray((ranks @ ranks.T)[model[:, None] < model])


def table_1(summary: Summary, probe: int, scale: int = WORD) -> Array:
    """Return, for each effort, the correlation with pass@1 over the cells of task, model and level."""
    correlations = []
    for effort in range(len(EFFORTS)):
        votes = summary.vote(probe, scale)[:, effort]
        cell = ((np.arange(len(votes))[:, None] * 4 + summary.dataset) * 6 + votes).ravel()
        count = np.bincount(cell)
        seen = np.flatnonzero(count)
        accuracy = np.bincount(cell, summary.accuracy[:, effort, :, 0].ravel())[seen] / count[seen]
        correlations.append(spearman(seen % 6, accuracy))
    return np.array(correlations)


def paired_means(values: Array, chosen: Array) -> tuple[Array, Array]:
    """Return each model and effort's mean over the chosen cues, and over the same problems with no cue."""
    weight = chosen / np.maximum(chosen.sum(axis=(2, 3), keepdims=True), 1)
    return (values[..., 1:] * weight).sum(axis=(2, 3)), (values[..., :1] * weight).sum(axis=(2, 3))
