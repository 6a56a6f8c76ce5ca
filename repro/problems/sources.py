"""Where each file of a data folder comes from."""

from dataclasses import dataclass

from repro.files.shape import Shape
from repro.problems import aime, arc, codeforces


@dataclass(frozen=True)
class HubSource:
    dataset: str
    file: str
    repository: str
    revision: str
    config: str
    splits: tuple[str, ...]
    shape: Shape
    """The columns that are kept."""


@dataclass(frozen=True)
class GitHubSource:
    dataset: str
    file: str
    repository: str
    revision: str
    path: str
    sha256: str


_E2H = "furonghuang-lab/Easy2Hard-Bench", "55bc0d2fb10954151e669d2026b87fa896f2fa26"
_AIME_2024 = "HuggingFaceH4/aime_2024", "2fe88a2f1091d5048c0f36abc874fb997b3dd99a"
_AIME_2025 = "yentinglin/aime_2025", "6f71d77b0b89b9dabe07ab466c51df33f514df7f"

SOURCES: tuple[HubSource | GitHubSource, ...] = (
    HubSource("aime", "aime_2024.jsonl", *_AIME_2024, "default", ("train",), aime.SHAPE),
    HubSource("aime", "aime_2025.jsonl", *_AIME_2025, "default", ("train",), aime.SHAPE),
    HubSource(
        "e2h-codeforces", "e2h_codeforces.jsonl", *_E2H, "E2H-Codeforces", ("train", "eval"), codeforces.SHAPE
    ),
    HubSource("e2h-arc", "e2h_arc.jsonl", *_E2H, "E2H-ARC", ("eval",), arc.SHAPE),
    GitHubSource(
        "coordination",
        "single_turn_trials.csv",
        repository="eric-ai-lab/llm_coordination",
        revision="586733a37d240b9592645bb0d7d10f73c1103f7f",
        path="src/reasoning_evals/data/single_turn_trials.csv",
        sha256="ac86ab2a2c1212d4bbdc1eef08b750a1e7322eeb34ba0842a71258ab95f667c4",
    ),
)
