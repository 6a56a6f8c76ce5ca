"""This module lays a simulated world out as a table of samples and a table of problems."""

import numpy as np
import pandas as pd

from .design import ARC, BUDGETS, CODEFORCES, DATASETS, EFFORTS, MODELS, RATING_PROBES, SCALES, Array
from .world import World


def problem_table(world: World) -> pd.DataFrame:
    """Return one row for each problem, in an order of which every prefix is balanced."""
    dataset = pd.Series(np.take(DATASETS, world.dataset))
    rated = np.isin(world.dataset, (CODEFORCES, ARC))
    return pd.DataFrame(
        {
            "dataset": dataset,
            "problem_id": dataset + "-" + dataset.groupby(dataset).cumcount().astype(str).str.zfill(3),
            "rating": np.where(rated, 1 / (1 + np.exp(-world.benchmark)), np.nan),
        }
    )


def sample_table(world: World, problems: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each sample that was not lost."""
    solves: tuple[Array, ...] = np.indices(list(world.correct.shape), np.int32, sparse=True)
    ratings: tuple[Array, ...] = np.indices(list(world.ratings.shape), np.int32, sparse=True)
    kept = np.concatenate([~world.lost_solves.ravel(), ~world.lost_ratings.ravel()])

    def column(of_solves: Array | float, of_ratings: Array | float, dtype: type) -> Array:
        values: Array = np.empty(kept.size, dtype)
        values[: world.correct.size].reshape(world.correct.shape)[...] = of_solves
        values[world.correct.size :].reshape(world.ratings.shape)[...] = of_ratings
        return values[kept]

    def labelled(codes: Array, labels: tuple[str, ...]) -> pd.Series:
        return pd.Series(pd.Categorical.from_codes(codes, pd.Index(labels)))

    effort = column(solves[1], ratings[1], np.int8)
    problem = column(solves[2], ratings[2], np.int32)
    thinking = column(world.thinking, world.rating_thinking.round(), np.float32)
    return pd.DataFrame(
        {
            "model": labelled(column(solves[0], ratings[0], np.int8), MODELS[: world.shape[0]]),
            "effort": labelled(effort, EFFORTS),
            "dataset": labelled(world.dataset[problem], DATASETS),
            "problem_id": labelled(problem, tuple(problems["problem_id"])),
            "probe": labelled(column(0, ratings[3] + 1, np.int8), ("solve", *RATING_PROBES)),
            "scale": labelled(column(0, ratings[4] + 1, np.int8), ("", *SCALES)),
            "cue": column(solves[3], 0, np.int8),
            "trial": column(solves[4], ratings[5], np.int16),
            "rating": column(np.nan, world.ratings, np.float32),
            "correct": column(np.where(world.ungraded, np.nan, world.correct), np.nan, np.float32),
            "thinking_tokens": thinking,
            "answer_tokens": column(world.answer, 3 - ratings[4], np.float32),
            "cut": (effort > 0) & (thinking >= BUDGETS[effort]),
            "truncated": column(world.truncated, False, np.bool_),
        }
    )
