"""Starting the trainer: in the GPU image, or in a child process, whose end frees the memory for serving."""

import sys
import tempfile
from collections.abc import Sequence
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from repro.core.errors import ReproError
from repro.core.files import replacing
from repro.engines.chat_format import chat_format
from repro.finetune.corpus import Example
from repro.finetune.job import ERROR_FILE, JOB_FILE, Encoded, Training, TrainingJob
from repro.protocol.variant import Variant
from repro.serving.container import run_in_image
from repro.serving.gpus import find_gpus
from repro.serving.process import LocalProcess, ProcessSpec, explain_failure, follow
from repro.serving.weights import download_weights, weights_of

TRAINER = "repro.finetune.train"
LIBRARIES = ("torch", "trl", "peft", "bitsandbytes")
MOST_CPU_BYTES = 4 << 30
"""About two billion parameters. The paper's models would keep a CPU busy for days."""


def check_training(base: Variant, in_image: bool) -> None:
    if not in_image and (absent := [name for name in LIBRARIES if not find_spec(name)]):
        raise ReproError(f"Fine-tuning needs {', '.join(absent)}. Install the kit with the extra `finetune`.")
    if not find_gpus():
        remedy = "Fine-tune it on a machine with an NVIDIA GPU."
    elif not in_image and metadata.version("torch").endswith("+cpu"):
        remedy = (
            "Install a CUDA build of torch, or train in the GPU image with --engine vllm --launcher docker."
        )
    else:
        return
    if weights_of(base.source, base.revision).size > MOST_CPU_BYTES:
        raise ReproError(f"{base.source} is too large to train on a CPU. {remedy}")


def run_training(
    folder: Path,
    base: Variant,
    examples: Sequence[Example],
    training: Training,
    seed: int,
    in_image: bool,
) -> None:
    folder, weights = folder.resolve(), download_weights(base.source, base.revision)
    job = TrainingJob(
        name=base.model,
        training=training,
        seed=seed % 2**32,
        examples=encoded(base, examples),
        config_overrides=base.config_overrides,
    )
    with replacing(folder / JOB_FILE) as draft:
        draft.write_text(job.model_dump_json(), encoding="utf-8")
    complaint = folder / ERROR_FILE
    complaint.unlink(missing_ok=True)
    try:
        if in_image:
            run_in_image(TRAINER, [str(folder), str(weights)], read=[weights], write=[folder])
        else:
            _run_on_host([sys.executable, "-m", TRAINER, str(folder), str(weights)])
    except ReproError:
        if complaint.exists():
            raise ReproError(complaint.read_text(encoding="utf-8")) from None
        raise


def encoded(base: Variant, examples: Sequence[Example]) -> list[Encoded]:
    """The prompts go through the engines' own formatting, so that training and rating see the same tokens."""
    chat = chat_format(base)
    end = chat.tokenizer.eos_token_id
    return [Encoded(chat.prompt(each.messages, False), [*chat.encode(each.reply), end]) for each in examples]


def _run_on_host(command: list[str]) -> None:
    with tempfile.TemporaryDirectory(prefix="repro-") as scratch:
        job = LocalProcess(ProcessSpec(command, Path(scratch)))
        try:
            follow(job)
        finally:
            job.stop()
        if job.status() != 0:
            raise ReproError(explain_failure("Training failed", job))
