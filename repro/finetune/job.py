"""One training job's folder, through which the run and the trainer's process talk.

job.json    what to train, written by the run
epoch-N/    a peft adapter, and in the latest the trainer's state. It appears whole or not at all
error.txt   a failure that the user can mend
"""

import hashlib
import json
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from repro.core.files import digest
from repro.protocol.tuning import MOST_RANK
from repro.protocol.variant import Adapter

JOB_FILE, ERROR_FILE, RECORD_FILE = "job.json", "error.txt", "epoch.json"
ADAPTER_FILES = ("adapter_config.json", "adapter_model.safetensors")
ALL_LINEAR = "all-linear"
"""As the only entry of `modules`, every linear layer but the output's."""


class Training(BaseModel):
    """Everything but the data that shapes an adapter."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    epochs: int = Field(ge=1, le=100)
    learning_rate: float = Field(gt=0, lt=1)
    scheduler: Literal["cosine", "linear", "constant_with_warmup"]
    warmup: float = Field(ge=0, lt=1)
    """The share of all steps."""
    optimizer: Literal["paged_adamw_8bit", "adamw_8bit", "adamw_torch"]
    batch_size: int = Field(ge=1)
    """Examples for each step of the optimizer."""
    rank: int = Field(ge=1, le=MOST_RANK)
    alpha: int = Field(ge=1)
    dropout: float = Field(ge=0, lt=1)
    modules: tuple[str, ...] = Field(min_length=1)
    context: int | None = Field(None, ge=16)
    """A longer example loses its first tokens. None is the tokenizer's limit."""


class Encoded(NamedTuple):
    """An example as token ids. The loss covers the solution alone."""

    prompt: list[int]
    solution: list[int]


class TrainingJob(BaseModel):
    name: str
    """The base model's key, for progress lines."""
    training: Training
    seed: int
    examples: list[Encoded]
    config_overrides: str | None = None


class Epoch(BaseModel):
    """What the trainer notes beside each adapter."""

    loss: float
    """The mean over the epoch's steps."""
    device: str
    precision: str


def epoch_folder(folder: Path, epoch: int) -> Path:
    return folder / f"epoch-{epoch}"


def finished_epochs(folder: Path) -> int:
    done = 0
    while epoch_folder(folder, done + 1).is_dir():
        done += 1
    return done


def read_epoch(folder: Path, epoch: int) -> Epoch:
    return Epoch.model_validate_json((epoch_folder(folder, epoch) / RECORD_FILE).read_bytes())


def adapter_of(folder: Path, epoch: int) -> Adapter:
    path = epoch_folder(folder, epoch).resolve()
    digests = [digest(path / name) for name in ADAPTER_FILES]
    return Adapter(str(path), hashlib.sha256(json.dumps(digests).encode()).hexdigest()[:32])
