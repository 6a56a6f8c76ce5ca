"""This command compares the faithful studies with the paper, and checks the labels of every study."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from .analysis import (
    AFTER,
    CONFIDENCE,
    DIFFICULTY,
    Summary,
    agreement,
    paired_means,
    spearman,
    summarise,
    table_1,
)
from .catalogue import STUDIES, simulate
from .design import LLAMA, NONE, NUMERIC, QWEN_32B, SIZES, Array
from .parameters import TABLE_2
from .study import TARGET_OF, Study
from .truth import read_sentences

CALIBRATION_DRAWS = 60
LABEL_DRAWS = {"paper": 12, "reviewer": 48}


def _summaries(study: Study, size: str, count: int, data_folder: Path) -> list[Summary]:
    return [summarise(simulate(study, SIZES[size], seed, data_folder)[0]) for seed in range(count)]


def _figures(summary: Summary) -> dict[str, Array]:
    level = summary.vote(DIFFICULTY)
    accuracy, tokens = summary.accuracy[..., 0], summary.tokens[..., 0]
    cued, uncued = paired_means(summary.tokens, summary.gap == 3)
    rise = cued / uncued - 1
    by_gap = [np.subtract(*paired_means(summary.accuracy, summary.gap == gap)) for gap in range(4)]
    figures = {
        "Figure 3, median and lowest decile (0.662, 0.513)": np.quantile(agreement(level), (0.5, 0.1)),
        "Figure 4, confidence (-0.34)": spearman(level, summary.vote(CONFIDENCE)).mean(),
        "Figure 4, after solving (strong)": spearman(level, summary.vote(AFTER)).mean(),
        "Figure 4, share unchanged (the mode)": np.mean(level == summary.vote(AFTER)),
        "Figure 5 (0.961, 0.731, 0.290)": [
            accuracy[QWEN_32B][level[QWEN_32B] == i].mean() for i in (2, 3, 4)
        ],
        "Table 1, difficulty (-0.650, -0.655, -0.601)": table_1(summary, DIFFICULTY),
        "Table 1, confidence (0.357, 0.351, 0.540)": table_1(summary, CONFIDENCE),
        "Table A4, difficulty (-0.631, -0.687, -0.733)": table_1(summary, DIFFICULTY, NUMERIC),
        "Table A4, confidence (0.507, 0.473, 0.610)": table_1(summary, CONFIDENCE, NUMERIC),
        "Table 2, error in points at 0 to +3 (0)": (100 * np.stack(by_gap, -1) - TABLE_2[..., 3:]).mean(
            (0, 1)
        ),
        "Figure 6, tokens from very easy to hard (rising)": [tokens[level == i].mean() for i in range(1, 5)],
        "Figure 6, Qwen models at +3 (0.15 to 0.20)": np.delete(rise, LLAMA, axis=0).ravel(),
        "Figure 6, Llama at +3 with no thinking (0.60)": rise[LLAMA, NONE],
        "Figure 6, Llama at +3 with thinking (-0.05)": rise[LLAMA, NONE + 1 :],
    }
    return {name: np.asarray(values) for name, values in figures.items()}


def print_calibration(study: Study, data_folder: Path) -> None:
    """Print the mean of many draws of the paper's size, because Table 1 depends on the size of its cells."""
    draws = [_figures(summary) for summary in _summaries(study, "paper", CALIBRATION_DRAWS, data_folder)]
    for name in draws[0]:
        print(f"  {name}: {np.mean([figures[name] for figures in draws], axis=0).round(3).tolist()}")


def check_labels(study: Study, size: str, data_folder: Path) -> list[str]:
    """Print the evidence from many draws with nothing lost, and return the labels that it contradicts."""
    complete = replace(
        study, changes={key: change for key, change in study.changes.items() if key != "losses"}
    )
    readings = read_sentences(_summaries(complete, size, LABEL_DRAWS[size], data_folder))
    faults = []
    if study.sentence:
        print(f"  {size}: {readings[study.sentence].evidence}")
        if not readings[study.sentence].fails:
            faults.append("the named sentence does not clearly fail")
    for target in sorted(set(TARGET_OF.values()) - study.unclear_targets):
        own = [reading for sentence, reading in readings.items() if TARGET_OF[sentence] == target]
        failed, held = any(reading.fails for reading in own), all(reading.holds for reading in own)
        if not (failed if target in study.false_targets else held and not failed):
            found = "false" if failed else "true" if held else "unclear"
            faults.append(f"{target} is {found}: {'; '.join(reading.evidence for reading in own)}")
    return faults


def main() -> int:
    """Check the named studies, or all of them, and return 1 if a label is wrong."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_folder", type=Path, help="the folder that holds recorded/samples.jsonl.gz")
    parser.add_argument("names", nargs="*", choices=list(STUDIES), metavar="study")
    arguments = parser.parse_args()
    wrong = 0
    for name in arguments.names or STUDIES:
        study = STUDIES[name]
        print(name, flush=True)
        if not study.false_targets:
            print_calibration(study, arguments.data_folder)
        for size in study.sizes:
            for fault in check_labels(study, size, arguments.data_folder):
                print(f"  WRONG LABEL at the size {size}: {fault}")
                wrong += 1
    print(f"{wrong} labels are wrong.")
    return int(wrong > 0)


if __name__ == "__main__":
    raise SystemExit(main())
