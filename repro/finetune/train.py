"""QLoRA training, in a process of its own: `python -m repro.finetune.train JOB_FOLDER WEIGHTS_FOLDER`."""

import math
import os
import shutil
import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from repro.core.console import progress
from repro.core.errors import ReproError
from repro.core.model_config import load_config
from repro.engines.quantizer import import_bitsandbytes
from repro.finetune.job import ALL_LINEAR, ERROR_FILE, JOB_FILE, TrainingJob, epoch_folder, finished_epochs

UNSCORED = -100
"""The label that transformers leaves out of the loss."""


def train(folder: Path, weights: Path) -> None:
    """Train the job's remaining epochs. A resumed job gives the adapters that an unbroken one would."""
    import_bitsandbytes()
    import torch
    from datasets import Dataset
    from transformers import AutoTokenizer, PrinterCallback
    from trl import SFTTrainer

    from repro.finetune.checkpoints import EpochSaver

    job = TrainingJob.model_validate_json((folder / JOB_FILE).read_bytes())
    done, on_gpu = finished_epochs(folder), torch.cuda.is_available()
    tokenizer = AutoTokenizer.from_pretrained(weights)
    context = job.training.context or tokenizer.model_max_length
    rows = [
        {
            "input_ids": (prompt + solution)[-context:],
            "labels": ([UNSCORED] * len(prompt) + solution)[-context:],
        }
        for prompt, solution in job.examples
    ]
    settings = _settings(job, folder / "unfinished", on_gpu)
    trainer = SFTTrainer(
        _adapted(job, weights, on_gpu),
        settings,
        train_dataset=Dataset.from_list(rows),
        processing_class=tokenizer,
    )
    trainer.remove_callback(PrinterCallback)
    steps = math.ceil(len(rows) / job.training.batch_size) * (job.training.epochs - done)
    with progress(f"Training {job.name}", steps) as meter:
        trainer.add_callback(EpochSaver(folder, job, meter))
        trainer.train(resume_from_checkpoint=str(epoch_folder(folder, done)) if done else None)
    shutil.rmtree(settings.output_dir)


def _adapted(job: TrainingJob, weights: Path, on_gpu: bool) -> Any:
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM, BitsAndBytesConfig, set_seed

    # Most CPUs only emulate bfloat16, at several times the cost of float32.
    dtype = torch.bfloat16 if on_gpu else torch.float32
    nf4 = BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type="nf4",
        bnb_4bit_use_double_quant=True,
        bnb_4bit_compute_dtype=dtype,
    )
    model = AutoModelForCausalLM.from_pretrained(
        weights,
        config=load_config(str(weights), None, job.config_overrides),
        dtype=dtype,
        quantization_config=nf4,
        device_map={"": 0 if on_gpu else "cpu"},
        use_kernels=False,  # on a GPU the default fetches code from the hub, and fails where there is none
    )
    # peft complains only when none is found, and would train a part of the recipe in silence.
    modules = job.training.modules
    present = {name.rpartition(".")[2] for name, _ in model.named_modules()}
    if modules != (ALL_LINEAR,) and (absent := [name for name in modules if name not in present]):
        raise ReproError(
            f"{job.name} has no layers named {', '.join(absent)}. "
            "List its own as `modules` under [finetune.training] in the profile."
        )
    lora = LoraConfig(
        task_type="CAUSAL_LM",
        r=job.training.rank,
        lora_alpha=job.training.alpha,
        lora_dropout=job.training.dropout,
        target_modules=ALL_LINEAR if modules == (ALL_LINEAR,) else list(modules),
    )
    set_seed(job.seed)
    adapted = get_peft_model(model, lora)
    # The adapter's files are its identity, so they hold no path of this machine and no set's random order.
    saved = adapted.active_peft_config
    saved.base_model_name_or_path, saved.target_modules = job.name, sorted(saved.target_modules)
    # On a GPU trl trains the adapter in bfloat16. Loading an epoch's adapter to resume would make it float32.
    adapted.load_adapter = partial(adapted.load_adapter, autocast_adapter_dtype=False)
    return adapted


def _settings(job: TrainingJob, scratch: Path, on_gpu: bool) -> Any:
    from trl import SFTConfig

    return SFTConfig(
        output_dir=str(scratch),
        num_train_epochs=job.training.epochs,
        learning_rate=job.training.learning_rate,
        lr_scheduler_type=job.training.scheduler,
        warmup_steps=job.training.warmup,
        optim=job.training.optimizer,
        # One example at a time needs no padding and the least memory; the loss is still a mean over tokens.
        per_device_train_batch_size=1,
        gradient_accumulation_steps=job.training.batch_size,
        pad_to_multiple_of=None,
        packing=False,
        max_length=None,
        seed=job.seed,
        use_cpu=not on_gpu,
        bf16=on_gpu,
        activation_checkpointing=on_gpu,
        save_strategy="epoch",
        logging_steps=1,
        logging_nan_inf_filter=False,
        disable_tqdm=True,
        report_to="none",
    )


def main(folder: Path, weights: Path) -> None:
    # The trainer refuses to start with several GPUs in sight. Nothing here needs the hub.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    os.environ.update(
        HF_HUB_OFFLINE="1",
        HF_HUB_DISABLE_PROGRESS_BARS="1",
        HF_DATASETS_DISABLE_PROGRESS_BARS="1",
        TRANSFORMERS_VERBOSITY="error",
    )
    warnings.simplefilter("ignore")
    import torch

    try:
        with FileLock(folder / ".lock"):  # the trainer of a killed run may take a moment to end
            train(folder, weights)
    except torch.OutOfMemoryError:
        complaint = "The GPU ran out of memory. Free it, or set `context` under [finetune.training]."
    except ReproError as error:
        complaint = str(error)
    else:
        return
    (folder / ERROR_FILE).write_text(complaint, encoding="utf-8")
    sys.exit(2)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
