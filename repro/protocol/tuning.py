"""Appendix C in the protocol: the keys of fine-tuned models, and the problems that they meet."""

import re
from collections.abc import Iterable, Mapping

PAPER_BASES = ("qwen3-8b", "qwen3-14b", "llama-3.1-8b")
"""The weights that three of the paper's open models use at effort `none`."""
PAPER_DATASETS = ("aime", "e2h-codeforces", "coordination")
PAPER_EPOCHS = 3
PAPER_PROBLEMS = 186
PAPER_EXPLAINER = "gpt-4.1"
MOST_RANK = 32
"""The paper's rank. vLLM is started for adapters of up to this."""
CODEFORCES_PROBLEMS = 60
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
    pairs = list(problems)
    codeforces = [pair for pair in pairs if pair[0] == "e2h-codeforces"]
    return set(codeforces[:CODEFORCES_PROBLEMS]) | {
        (dataset, id_)
        for dataset, id_ in pairs
        if dataset not in ("e2h-codeforces", "e2h-arc")
        and (dataset != "coordination" or id_.upper().endswith("-TOM"))
    }
