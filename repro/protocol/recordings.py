"""Outputs that somebody else generated and published, one record each in `paper_targets/recordings/`."""

import csv
import gzip
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, TypeAdapter

from repro.core.records import Finish
from repro.core.resources import ROOT
from repro.core.settings import read_settings

FOLDER = ROOT / "paper_targets" / "recordings"


class SampleKey(NamedTuple):
    model: str
    effort: str
    problem_id: str
    cue: int
    """1 to 5, or 0 for none."""
    trial: int

    def __str__(self) -> str:
        cue = f"cue {self.cue}" if self.cue else "no cue"
        return f"{self.model}, effort {self.effort}, problem {self.problem_id}, {cue}, trial {self.trial}"


class Measurements(NamedTuple):
    """What is known of a solution apart from its text, under a sample table's names. None is unknown."""

    thinking_tokens: int | None
    answer_tokens: int | None
    cut: bool | None
    finish: Finish | None
    served_model: str | None
    correct_published: bool | None
    correct: bool | None = None
    verdict: str | None = None
    """With `correct`, what the kit's judge found."""


class RecordedModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    """As the source's folders spell it."""
    completion_has_thinking: bool = False
    """The source's count of completion tokens includes the thinking."""


class Recording(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    key: str
    source: str
    commit: str
    dataset: str
    mark: str
    """A few words that go on every table and figure."""
    summary: str
    """A sentence that goes with every outcome."""
    notes: tuple[str, ...] = ()
    """What else a reader should know of how the outputs were made."""
    targets: tuple[str, ...] = ()
    """Shown beside whichever targets are asked for."""
    years: tuple[int, ...]
    """The source names its runs like years. The first is trial 0."""
    max_tokens: tuple[int, ...]
    """The caps on a whole reply that were used. The source doesn't say which reply reached one."""
    models: dict[str, RecordedModel]
    """By the kit's key."""

    @property
    def credit(self) -> str:
        return f"{self.source} at {self.commit[:7]}"

    @property
    def table(self) -> Path:
        """The kit's measurements of every output, as a sample table without text."""
        return FOLDER / f"{self.key}.csv.gz"


@cache
def all_recordings() -> dict[str, Recording]:
    return {
        file.stem: read_settings(file, Recording, key=file.stem) for file in sorted(FOLDER.glob("*.toml"))
    }


def shipped_measurements(recording: Recording) -> dict[SampleKey, Measurements]:
    """The recording's table, problem by problem."""
    with gzip.open(recording.table, "rt", encoding="utf-8", newline="") as file:
        rows = [
            (
                [row[name] or 0 for name in SampleKey._fields],
                [row[name] or None for name in Measurements._fields],
            )
            for row in csv.DictReader(file)
        ]
    return dict(TypeAdapter(list[tuple[SampleKey, Measurements]]).validate_python(rows))
