"""Turning the trainer's checkpoint at the end of each epoch into that epoch's adapter."""

import math
import os
import shutil
from pathlib import Path
from statistics import fmean
from typing import Any

from transformers import TrainerCallback

from repro.core.console import Meter, say
from repro.core.errors import ReproError
from repro.finetune.job import ADAPTER_FILES, RECORD_FILE, Epoch, TrainingJob, epoch_folder

STATE_FILES = ("optimizer.pt", "scheduler.pt", "rng_state.pth", "trainer_state.json")
"""What resuming needs. Only the latest epoch keeps them, as they take half an adapter's space or more."""


class EpochSaver(TrainerCallback):
    def __init__(self, folder: Path, job: TrainingJob, meter: Meter) -> None:
        self._folder, self._job, self._meter = folder, job, meter
        self._losses: list[float] = []

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **_: Any) -> None:
        if "loss" not in logs:
            return
        if not (math.isfinite(logs["loss"]) and math.isfinite(logs["grad_norm"])):
            raise ReproError(
                f"Training {self._job.name} diverged at step {state.global_step}. "
                "Lower learning_rate under [finetune.training] in the profile."
            )
        self._losses.append(logs["loss"])
        self._meter.advance()

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        epoch, epochs = round(state.epoch), self._job.training.epochs
        checkpoint = Path(args.output_dir) / f"checkpoint-{state.global_step}"
        precision = "bfloat16" if args.bf16 else "float32"
        record = Epoch(loss=fmean(self._losses), device=args.device.type, precision=precision)
        (checkpoint / RECORD_FILE).write_text(record.model_dump_json(), encoding="utf-8")
        _trim(checkpoint, resumable=epoch < epochs)
        shutil.copymode(
            checkpoint / RECORD_FILE, checkpoint / ADAPTER_FILES[1]
        )  # it is saved for its owner alone
        for file in checkpoint.iterdir():
            with file.open("rb") as stream:
                os.fsync(stream.fileno())
        checkpoint.rename(epoch_folder(self._folder, epoch))
        for earlier in range(1, epoch):
            _trim(epoch_folder(self._folder, earlier), resumable=False)
        say(f"{self._job.name}: epoch {epoch} of {epochs} saved, mean loss {record.loss:.3f}")
        self._losses = []


def _trim(checkpoint: Path, *, resumable: bool) -> None:
    """The trainer also leaves a copy of the tokenizer, and a model card with this machine's paths."""
    kept = {*ADAPTER_FILES, RECORD_FILE, *(STATE_FILES if resumable else ())}
    for file in checkpoint.iterdir():
        if file.name not in kept:
            file.unlink()
