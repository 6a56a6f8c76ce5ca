"""Real QLoRA training of a tiny model with random weights."""

import subprocess
import sys
import time
from unittest.mock import Mock

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, BitsAndBytesConfig

from repro.core.errors import ReproError
from repro.cost.finetuning import training_cost
from repro.engines.base import Completion
from repro.finetune import stage
from repro.finetune.job import JOB_FILE, TrainingJob, adapter_of, epoch_folder, finished_epochs, read_epoch
from repro.finetune.plan import paper_recipe
from repro.finetune.train import _settings, train
from repro.report.build import build_report
from repro.run.pipeline import RunOptions, run_study
from repro.store.database import read_run
from tests.engines.scripted import variant
from tests.engines.test_embedded import complete
from tests.finetune.studies import study_of
from tests.tiny_model import save_tiny_model

pytestmark = pytest.mark.filterwarnings("error:.*will be removed in v:FutureWarning")

EPOCHS = 8
EXAMPLES = [([0, 10 + n, 11, 12], [40, 41, 42 + n % 2, 1]) for n in range(5)]


@pytest.fixture(scope="module", autouse=True)
def offline():
    """As in the trainer's own process. peft would look for the model's name on the hub."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        yield


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("tiny"), "qwen3", hidden_size=64)


def write_job(folder, examples=EXAMPLES, **changes):
    changes = {"epochs": EPOCHS, "batch_size": 2, "learning_rate": 2e-3} | changes
    training = paper_recipe().training.model_copy(update=changes)
    folder.mkdir(exist_ok=True)
    (folder / JOB_FILE).write_text(
        TrainingJob(name="tiny", training=training, seed=0, examples=examples).model_dump_json()
    )
    return folder


def trained_in(folder, weights):
    train(folder, weights)
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory, weights):
    return trained_in(write_job(tmp_path_factory.mktemp("job")), weights)


def test_the_loss_falls(trained):
    losses = [read_epoch(trained, epoch + 1).loss for epoch in range(EPOCHS)]
    assert losses[-1] < losses[2] < losses[0]
    assert losses[-1] < losses[0] / 2


def test_the_adapter_makes_the_embedded_engine_say_what_was_taught(trained, weights):
    def reply(adapter):
        settings = variant(0, source=weights, top_k=1, adapter=adapter)
        return complete([Completion(EXAMPLES[0][0], 2, settings, 0, "group")])[0].ids

    assert reply(adapter_of(trained, EPOCHS)) == [40, 41] != reply(None)


def test_a_killed_training_resumes_to_the_very_adapters_of_an_unbroken_one(trained, weights, tmp_path):
    folder = write_job(tmp_path / "job")
    with subprocess.Popen([sys.executable, "-m", "repro.finetune.train", folder, weights]) as trainer:
        while finished_epochs(folder) < 2 and trainer.poll() is None:
            time.sleep(0.005)
        trainer.kill()
    assert 2 <= finished_epochs(folder) < EPOCHS
    saved = (epoch_folder(folder, 1) / "adapter_model.safetensors").stat().st_mtime_ns
    train(folder, weights)
    assert (epoch_folder(folder, 1) / "adapter_model.safetensors").stat().st_mtime_ns == saved
    for epoch in range(1, EPOCHS + 1):
        assert adapter_of(folder, epoch).digest == adapter_of(trained, epoch).digest
        assert read_epoch(folder, epoch) == read_epoch(trained, epoch)
    assert not list(folder.rglob("optimizer.pt"))


def test_an_adapter_in_bfloat16_as_on_a_gpu_resumes_in_bfloat16(weights, tmp_path, monkeypatch):
    def in_bfloat16(*arguments):
        settings = _settings(*arguments)
        settings.bf16 = True
        return settings

    monkeypatch.setattr("repro.finetune.train._settings", in_bfloat16)
    unbroken, resumed = (write_job(tmp_path / name, epochs=2) for name in ("unbroken", "resumed"))
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr("repro.finetune.checkpoints.say", Mock(side_effect=InterruptedError))
        train(resumed, weights)
    assert finished_epochs(resumed) == 1
    for folder in (unbroken, resumed):
        saved = load_file(epoch_folder(trained_in(folder, weights), 2) / "adapter_model.safetensors")
        assert {tensor.dtype for tensor in saved.values()} == {torch.bfloat16}
    assert adapter_of(resumed, 2).digest == adapter_of(unbroken, 2).digest


def test_the_loss_is_the_nf4_models_mean_over_the_solutions_tokens_alone(weights, tmp_path):
    examples = [(list(range(10, 60)), [200]), ([0, 70], [201, 202, 1])]
    folder = trained_in(write_job(tmp_path, examples, epochs=1), weights)
    nf4 = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True)
    model = AutoModelForCausalLM.from_pretrained(weights, quantization_config=nf4, device_map="cpu").train()
    logits = [
        model(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1] for prompt, reply in examples
    ]
    wanted = torch.nn.functional.cross_entropy(torch.cat(logits), torch.tensor([200, 201, 202, 1]))
    assert read_epoch(folder, 1).loss == pytest.approx(wanted.item(), rel=0.02)


def test_layers_that_the_model_lacks_are_refused(weights, tmp_path):
    with pytest.raises(ReproError, match="no layers named qkv_proj"):
        train(write_job(tmp_path, modules=("o_proj", "qkv_proj")), weights)


def test_a_run_trains_rates_and_reports_once_and_can_be_moved(weights, tmp_path, monkeypatch):
    study = study_of(models=[str(weights)], targets=["figure_a2", "figure_a7"], ratings=1, per_dataset=2)
    assert run_study(study, tmp_path / "run", RunOptions()) == 4 * 5 * 2  # variants, problems, scales

    moved = (tmp_path / "run").move(tmp_path / "moved")
    monkeypatch.setattr(stage, "run_training", None)
    assert run_study(study, moved, RunOptions()) == 0
    with read_run(moved) as store:
        assert [model.tokens for model in training_cost(study, store).models] == [0]
        digests = store.query("SELECT DISTINCT settings ->> '$.adapter.digest' FROM variants WHERE current")
    assert len(digests) == 4

    report = build_report(moved, study.targets)
    assert [sorted(set(result.frames["levels"].epoch)) for result in report.results] == [[0, 1, 2, 3]] * 2
    assert "not public" in (moved / "report" / "index.html").read_text()
    assert (moved / "report" / "figures" / "figure_a7.png").is_file()


def test_importing_the_quantizer_asks_the_hub_for_no_code():
    """Only a CPU with AVX-512 BF16 would ask."""
    program = (
        "import kernels; kernels.get_kernel = lambda *_, **__: print('asked')\n"
        "from repro.engines.quantizer import import_bitsandbytes\n"
        "import_bitsandbytes(); import sys; print('bitsandbytes' in sys.modules, sys.modules['kernels'] is kernels)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True True\n"
