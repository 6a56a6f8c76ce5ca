"""A recording's own files, as its source lays them out: the problems, and one JSON file for each output."""

import codecs
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from repro.core.datasets import DATASETS
from repro.core.errors import ReproError
from repro.core.records import Message, Problem
from repro.problems import codeforces
from repro.protocol.models import effort_names, known_models
from repro.protocol.profile import PAPER_BUDGETS
from repro.protocol.prompts import messages_for
from repro.protocol.recordings import Measurements, Recording, SampleKey
from repro.protocol.targets import Ask
from repro.store.sample_table import MAX_TOKENS

PROBLEM_FILE = Path("e2h_eval", "data", "E2H-Codeforces.json")
CUE_NAMES = ("none", "very_easy", "easy", "moderate", "hard", "very_hard")
BUDGETS = effort_names(PAPER_BUDGETS)
AT_CAP = 0.01
"""The source records no cuts, and its counts scatter a little around a cap. This near to one counts as at it."""


class RecordedOutput(NamedTuple):
    key: SampleKey
    measurements: Measurements
    prompt: tuple[Message, ...]
    thinking: str | None
    response: str


class _Counts(BaseModel):
    """Both are -1 where the source got no reply."""

    thoughts_token_count: int = Field(ge=-1, le=MAX_TOKENS)
    completion_token_count: int = Field(ge=-1, le=MAX_TOKENS)


class _Turn(BaseModel):
    role: str
    content: str


class _OutputFile(BaseModel):
    prompt: list[_Turn]
    thought: str
    response: str
    score: Literal[-1, 0, 1]
    """The published verdict. Only 1 is a pass."""
    use_openrouter: bool = False
    metadata: _Counts


class RecordedFiles:
    """A clone of the source, or any part of one that has the problem file."""

    def __init__(self, recording: Recording, clone: Path) -> None:
        self._recording = recording
        self.problem_file = _problem_file(recording, clone)
        loaded = codeforces.load(DATASETS[recording.dataset], {PROBLEM_FILE.stem: self.problem_file})
        self.problems = {problem.id: problem for problem in loaded}
        self.paths = {key: path for key, path in self._places() if path.is_file()}
        if not self.paths:
            example = next(self._places())[1]
            raise ReproError(f"{clone} has none of the outputs, such as {example}. {_remedy(recording)}")
        if unknown := [key.problem_id for key in self.paths if key.problem_id not in self.problems]:
            raise ReproError(f"{self.problem_file} lacks the problem {unknown[0]}. {_remedy(recording)}")

    def __iter__(self) -> Iterator[RecordedOutput]:
        """Problem by problem. Each file is read when its turn comes."""
        return (self._read(key, path, self.problems[key.problem_id]) for key, path in self.paths.items())

    def _places(self) -> Iterator[tuple[SampleKey, Path]]:
        recording = self._recording
        for (number, problem_id), (key, model), effort, (cue, cue_name), (trial, year) in product(
            enumerate(codeforces.AUTHORS, 1),
            recording.models.items(),
            BUDGETS,
            enumerate(CUE_NAMES),
            enumerate(recording.years),
        ):
            name = f"eval_{year}/{model.name}_{PROBLEM_FILE.stem}/{number}_{effort}_{cue_name}.json"
            yield SampleKey(key, effort, problem_id, cue, trial), self.problem_file.parent / name

    def _read(self, key: SampleKey, path: Path, problem: Problem) -> RecordedOutput:
        try:
            found = _OutputFile.model_validate_json(path.read_bytes().removeprefix(codecs.BOM_UTF8))
        except OSError as error:
            raise ReproError(f"Can't read {path}: {error.strerror}.") from error
        except ValidationError as error:
            first = error.errors()[0]
            cause = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
            raise ReproError(
                f"{path} is not an output as published ({cause}). {_remedy(self._recording)}"
            ) from error
        # Only the file's name says which problem and cue it is about, and the prompt proves it.
        prompt = messages_for(problem, Ask("solve", cue=key.cue))
        if tuple((turn.role, turn.content) for turn in found.prompt) != prompt:
            raise ReproError(f"{path} does not hold the prompt for {key}. {_remedy(self._recording)}")
        measurements = self._measure(key, found)
        thinking = found.thought if measurements.thinking_tokens else None
        return RecordedOutput(key, measurements, prompt, thinking, found.response)

    def _measure(self, key: SampleKey, found: _OutputFile) -> Measurements:
        served, passed = "OpenRouter" if found.use_openrouter else None, found.score == 1
        thinking, answer = found.metadata.thoughts_token_count, found.metadata.completion_token_count
        if self._recording.models[key.model].completion_has_thinking:
            answer -= thinking
        if min(thinking, answer) < 0:
            return Measurements(None, None, None, None, served, passed)
        budget = 0 if known_models()[key.model].reasoning_efforts else BUDGETS[key.effort]
        cut = 0 < (1 - AT_CAP) * budget <= thinking
        # Some replies are longer than the lower of the caps, so only a count that all but equals a cap tells.
        full = any(abs(thinking + answer - cap) <= 10 for cap in self._recording.max_tokens)
        return Measurements(thinking, answer, cut, "length" if full else "stop", served, passed)


def _problem_file(recording: Recording, clone: Path) -> Path:
    """`clone` may also be one of the folders on the way to the file."""
    for start in range(len(PROBLEM_FILE.parts)):
        if (path := clone.joinpath(*PROBLEM_FILE.parts[start:])).is_file():
            return path
    raise ReproError(
        f"There is no {clone / PROBLEM_FILE}. {_remedy(recording)} Without --data the kit needs no files."
    )


def _remedy(recording: Recording) -> str:
    return f"Give --data an unchanged clone of {recording.credit}."
