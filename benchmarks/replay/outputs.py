"""One model's recorded solutions as token ids, which are kept between replays since tokenizing is slow."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from benchmarks.replay.drafter import Ids
from repro.core.records import Problem
from repro.protocol.recordings import SampleKey, all_recordings
from repro.store.recorded_files import RecordedFiles

TOKENIZER = "HuggingFaceTB/SmolLM3-3B"
"""It has Llama 3's vocabulary, as DeepSeek Llama 8B does. Qwen's is built on the same first 100,000 tokens."""


@cache
def _tokenizer() -> Tokenizer:
    return Tokenizer.from_file(hf_hub_download(TOKENIZER, "tokenizer.json"))


def encode(text: str) -> Ids:
    return np.array(_tokenizer().encode_batch_fast([text], add_special_tokens=False)[0].ids, np.int32)


@dataclass(frozen=True)
class Solution:
    thinking: Ids
    answer: Ids
    cut: bool


@dataclass(frozen=True)
class Outputs:
    model: str
    problems: list[Problem]
    solutions: dict[SampleKey, Solution]


def load_outputs(clone: Path, model: str, places: Collection[int], kept: Path) -> Outputs:
    """For the problems at these places among the 60."""
    files = RecordedFiles(all_recordings()["author-2025"], clone)
    every, paths = list(files.problems.values()), files.paths
    problems, solutions = [every[place] for place in places], {}
    kept.mkdir(parents=True, exist_ok=True)
    for problem in problems:
        files.paths = {k: path for k, path in paths.items() if (k.model, k.problem_id) == (model, problem.id)}
        if not (file := kept / f"{model}-{problem.id}.npz").exists():
            read = list(files)
            texts = [encode(text) for one in read for text in (one.thinking or "", one.response)]
            cut = [bool(one.measurements.cut) for one in read]
            np.savez(file, ids=np.concatenate(texts), ends=np.cumsum(list(map(len, texts))), cut=cut)
        with np.load(file) as saved:
            texts = np.split(saved["ids"], saved["ends"][:-1])
            solutions |= zip(
                files.paths, map(Solution, texts[::2], texts[1::2], saved["cut"], strict=True), strict=True
            )
    return Outputs(model, problems, solutions)
