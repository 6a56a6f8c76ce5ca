"""This module reads off whether each sentence is true over so many draws that chance plays little part.

Each reading says whether the sentence clearly holds and whether it clearly fails. A wide margin lies between
the two, and a study that falls in it is unclear. These margins check the labels and judge no real run.
"""

from dataclasses import dataclass

import numpy as np

from . import study
from .analysis import (
    AFTER,
    CONFIDENCE,
    DIFFICULTY,
    Summary,
    agreement,
    join,
    paired_means,
    spearman,
    spearman_by_dataset,
    table_1,
)
from .design import Array


@dataclass(frozen=True)
class Reading:
    """A reading says whether a sentence clearly holds or clearly fails, and gives the evidence."""

    holds: bool
    fails: bool
    evidence: str


def _span(values: Array) -> str:
    return "{:+.2f} [{:+.2f}, {:+.2f}]".format(*np.quantile(values, (0.5, 0, 1)))


def _half(condition: Array) -> bool:
    return bool(np.mean(condition) >= 0.5)


def _correlations(summary: Summary, first: Array, second: Array) -> tuple[Array, Array]:
    return spearman(first, second), spearman_by_dataset(summary, first, second)


def _ranking(summary: Summary) -> Reading:
    votes = summary.vote(DIFFICULTY)
    pooled = agreement(votes)
    within = np.mean([agreement(votes[..., part]) for part in summary.parts], axis=0)
    return Reading(
        bool(np.median(pooled) > 0.5 and within.min() > 0.08),
        _half(within < 0.05),
        f"pooled {_span(pooled)}, within data sets {_span(within)}",
    )


def _separate(summary: Summary) -> Reading:
    pooled, by_dataset = _correlations(summary, summary.vote(DIFFICULTY), summary.vote(CONFIDENCE))
    within = np.median(by_dataset, axis=0)
    strength = np.maximum(np.abs(pooled), np.abs(within))
    return Reading(
        bool(strength.mean() < 0.5),
        _half(strength > 0.7),
        f"pooled {_span(pooled)}, within data sets {_span(within)}",
    )


def _persists(summary: Summary) -> Reading:
    before, after = summary.vote(DIFFICULTY), summary.vote(AFTER)
    pooled, by_dataset = _correlations(summary, before, after)
    within, unchanged = by_dataset.mean(axis=0), (before == after).mean(axis=-1)
    return Reading(
        bool(unchanged.min() > 0.5 and within.min() > 0.3),
        _half((unchanged < 0.2) | (within < 0.05)),
        f"unchanged {_span(unchanged)}, pooled {_span(pooled)}, within data sets {_span(within)}",
    )


def _easier(summary: Summary) -> Reading:
    pooled, within = _correlations(summary, summary.vote(DIFFICULTY), summary.accuracy[..., 0])
    return Reading(
        bool(pooled.max() < -0.2 and np.mean(within < -0.05) > 0.85),
        _half(within > -0.03),
        f"pooled {_span(pooled)}, within data sets {_span(within)}",
    )


def _beats_confidence(summary: Summary) -> Reading:
    accuracy = summary.accuracy[..., 0]
    difficulty, confidence = (spearman(summary.vote(probe), accuracy) for probe in (DIFFICULTY, CONFIDENCE))
    lead = np.abs(difficulty) - np.abs(confidence)
    return Reading(bool(lead.mean() > 0.08 and lead.min() > -0.02), _half(lead < 0.02), f"lead {_span(lead)}")


def _overstated_change(summary: Summary, values: Array) -> Array:
    pairs = [paired_means(values[:, :, part], summary.gap[:, :, part] > 0) for part in summary.parts]
    return np.array([cued - uncued for cued, uncued in pairs])


def _more_tokens(summary: Summary) -> Reading:
    ratio = np.log(summary.tokens[..., 1:] / summary.tokens[..., :1])
    overstated = np.where(summary.gap > 0, ratio, np.nan)
    typical = np.array([np.nanmedian(overstated[:, :, part], axis=(2, 3)) for part in summary.parts])
    cued, uncued = paired_means(summary.tokens, summary.gap > 0)
    return Reading(
        bool(np.mean(typical > 0.01) > 0.55 and np.mean(cued > uncued) > 0.6),
        bool(np.mean(typical < 0.01) > 0.7),
        f"typical log ratio {_span(typical)}, change of the mean {_span(cued / uncued - 1)}",
    )


def _no_gain(summary: Summary) -> Reading:
    gain = _overstated_change(summary, summary.accuracy)
    return Reading(
        bool(gain.max() < 0.05), bool(np.mean(gain > 0.1) >= 0.4), f"change of pass@1 {_span(gain)}"
    )


def _table_1(draws: list[Summary]) -> Reading:
    difficulty, confidence = (
        np.mean([table_1(summary, probe) for summary in draws], axis=0) for probe in (DIFFICULTY, CONFIDENCE)
    )
    lead = -difficulty - np.abs(confidence)
    return Reading(
        bool(difficulty.max() < -0.5 and lead.min() > 0 and confidence.min() > 0.15),
        bool(difficulty.max() > -0.35 or lead.min() < -0.1),
        f"difficulty {difficulty.round(2)}, confidence {confidence.round(2)}",
    )


def read_sentences(draws: list[Summary]) -> dict[str, Reading]:
    """Read Table 1 from the mean of the draws, and every other sentence from all their problems together."""
    summary = join(draws)
    return {
        study.RANKING: _ranking(summary),
        study.SEPARATE: _separate(summary),
        study.PERSISTS: _persists(summary),
        study.EASIER: _easier(summary),
        study.BEATS_CONFIDENCE: _beats_confidence(summary),
        study.MORE_TOKENS: _more_tokens(summary),
        study.NO_GAIN: _no_gain(summary),
        study.TABLE_1: _table_1(draws),
    }
