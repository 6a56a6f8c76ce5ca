"""Appendix C in the protocol: the keys of fine-tuned models, and the problems that they meet."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from repro.core.datasets import DATASETS, TRAINING_PARTS

PAPER_EPOCHS = 3
PAPER_PROBLEMS = 186
PAPER_EXPLAINER = "gpt-4.1"
MOST_RANK = 32
"""The paper's rank. vLLM is started for adapters of up to this."""
ALTERED = "-altered"
"""Follows the key of one of the paper's models that was run or trained otherwise than in the paper."""

_KEY = re.compile(r"(.+)@epoch(0|[1-9][0-9]{0,2})")


def tuned_key(base: str, epoch: int) -> str:
    """Such as `qwen3-8b@epoch2`. Epoch 0 is the model before training."""
    return f"{base}@epoch{epoch}"


def split_tuned(key: str) -> tuple[str, int] | None:
    """The base model's key and the epoch; None for a model that is no part of Appendix C."""
    found = _KEY.fullmatch(key)
    return (found[1], int(found[2])) if found else None


def is_tuned(key: str) -> bool:
    return split_tuned(key) is not None


def explainer_name(finetune: Mapping[str, object]) -> str:
    """The model that explains CoordinationQA's answers under a profile's [finetune] table; C.2's by default."""
    return next((str(name) for key, name in finetune.items() if key.lower() == "explainer"), PAPER_EXPLAINER)


def tuning_subset(problems: Iterable[tuple[str, str]]) -> set[tuple[str, str]]:
    """Which (data set, problem id) pairs, given in a run's order, Appendix C trains on and rates.

    C.2 names all of AIME, 60 Codeforces problems and CoordinationQA's theory-of-mind questions: 186 in all.
    Problems from outside the paper's data sets all take part.
    """
    subset = set()
    taken: Counter[str] = Counter()
    for dataset, id_ in problems:
        part = TRAINING_PARTS.get(dataset)
        if dataset not in DATASETS or (
            part and id_.upper().endswith(part.id_suffix) and taken[dataset] != part.most
        ):
            subset.add((dataset, id_))
            taken[dataset] += 1
    return subset
