import dataclasses
import json
import os

import pytest

from repro.core import hub
from repro.core.errors import ReproError
from repro.core.model_config import load_config
from repro.protocol.models import model_variants
from repro.protocol.profile import load_profile
from repro.protocol.variant import Variant
from repro.store import pinning
from repro.store.database import write_run
from repro.store.pinning import misserved_models, pinned

YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 1024}
PAPER = load_profile("open")


@pytest.fixture
def store(tmp_path):
    with write_run(tmp_path / "run") as opened:
        yield opened


@pytest.fixture
def folder(tmp_path):
    (made := tmp_path / "model").mkdir()
    for name in ("config.json", "tokenizer_config.json", "model.safetensors"):
        (made / name).write_text("{}")
    return made


def variant(source, budget=8, **more):
    return Variant("m", "low" if budget else "none", "vllm", str(source), budget, 100, **more)


def hold(store, held):
    settings = json.dumps(
        {key: value for key, value in dataclasses.asdict(held).items() if value or key == "revision"}
    )
    store.query(
        "INSERT INTO variants VALUES (NULL, ?, ?, ?, ?, '[]', 1)",
        (held.model, held.effort, settings, settings),
    )


def test_only_files_that_an_engine_reads_change_a_folder_s_revision(store, folder):
    def after(name):
        (folder / name).write_text('{"changed": 1}')
        return pinned(variant(folder), store).revision

    first = pinned(variant(folder), store).revision
    idle = "README.md LICENSE notes.txt results.json trainer_state.json training_args.bin train.py ._model.safetensors"
    assert {after(name) for name in idle.split()} == {first}
    read = "config.json generation_config.json tokenizer.json tokenizer.model vocab.json merges.txt model.safetensors"
    read += " pytorch_model-00001-of-00002.bin chat_template.jinja special_tokens_map.json model.safetensors.index.json"
    assert len({first, *map(after, read.split())}) == 1 + len(read.split())


def test_a_run_that_hashed_the_whole_folder_keeps_its_revision_until_the_model_changes(store, folder):
    released = (
        "980a7e815d3d5f35805dc683e05f377e4044bb2f"  # what version 0.3.0 gives this folder with its README
    )
    (folder / "README.md").write_text("Mine.")
    os.utime(folder / "README.md", (0, 0))
    hold(store, variant(folder, revision=released))
    (folder / "LICENSE").write_text("Yours.")
    assert pinned(variant(folder), store, look_up=False).revision == released
    assert pinned(variant(folder), store).revision == released
    (folder / "README.md").write_text("Reworded.")
    assert pinned(variant(folder), store).revision == released
    (folder / "model.safetensors").write_text("trained")
    assert pinned(variant(folder), store).revision != released


def test_an_edit_of_one_matrix_in_large_weights_changes_the_revision_of_a_released_run_too(store, folder):
    with (folder / "model.safetensors").open("wb", buffering=0) as weights:
        weights.truncate(80 << 20)
        released = next(hub.whole_folder_digests(folder))
        hold(store, variant(folder, revision=released))
        assert pinned(variant(folder), store).revision == released
        weights.seek(3 << 19)
        weights.write(b"1" * (1 << 20))
    assert next(hub.whole_folder_digests(folder)) == released
    assert pinned(variant(folder), store).revision != released


def test_all_the_paper_s_weights_are_pinned_without_asking_the_hub(store, monkeypatch):
    monkeypatch.delattr(pinning, "hub_commit")
    variants = [each for name in PAPER.models for each in model_variants(name, PAPER)]
    assert [pinned(each, store) for each in variants] == variants
    assert (
        len({each.source for each in variants})
        == len({(each.source, each.revision) for each in variants})
        == 6
    )
    assert all(pinning.COMMIT.fullmatch(each.revision) for each in variants)
    assert {each.source for each in variants if each.config_overrides} == {
        "deepseek-ai/DeepSeek-R1-0528-Qwen3-8B"
    }


def test_a_run_s_own_commit_outlasts_the_kit_s_pin_but_not_the_user_s_choice(store):
    plain = model_variants("deepseek-qwen3-8b", PAPER)[0]
    store.put("revisions", "Qwen/Qwen3-8B", "a" * 40)
    assert pinned(plain, store).revision == "a" * 40
    assert pinned(dataclasses.replace(plain, revision="b" * 40), store).revision == "b" * 40


@pytest.mark.parametrize("branch", [None, "main", "step-1000"])
def test_a_branch_that_moves_does_not_move_a_run(store, monkeypatch, branch):
    heads = {branch: "a" * 40}
    monkeypatch.setattr(pinning, "hub_commit", lambda source, revision: heads[revision])
    monkeypatch.setattr(hub, "model_file", lambda *_, **__: None)
    monkeypatch.setattr("repro.core.model_config.model_file", hub.model_file)
    assert pinned(variant("lab/m", revision=branch), store).revision == "a" * 40
    heads[branch] = "b" * 40
    assert pinned(variant("lab/m", revision=branch), store).revision == "a" * 40


def test_a_finished_run_needs_no_hub_but_a_new_model_does(store, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    asked = variant("lab/absent", revision="a" * 40)
    assert pinned(asked, store, look_up=False) == asked
    with pytest.raises(ReproError, match="Can't load the model 'lab/absent'"):
        pinned(asked, store)
    hold(store, drawn := dataclasses.replace(asked, markers="gpt-oss"))
    assert pinned(asked, store) == drawn


@pytest.mark.parametrize(
    ("config", "factors"),
    [
        ({"model_type": "qwen3", "rope_scaling": YARN | {"attn_factor": 0.8782488562869419}}, [1.0]),
        ({"model_type": "qwen3", "rope_parameters": YARN | {"attn_factor": 2}}, [2.277258872224]),
        ({"model_type": "llama", "rope_scaling": {"type": "yarn", "factor": 1, "attn_factor": 0.5}}, [0.5]),
        (
            {"model_type": "qwen3_vl", "text_config": {"rope_scaling": YARN | {"attn_factor": 2}}},
            [2.277258872224],
        ),
        ({"model_type": "olmo3", "rope_scaling": YARN | {"attn_factor": 2}}, [2.277258872224]),
        ({"model_type": "qwen3", "rope_scaling": YARN | {"attn_factor": 1.0}}, []),
        ({"model_type": "qwen3", "rope_scaling": YARN | {"attn_factor": 2, "attention_factor": 1}}, []),
        ({"model_type": "qwen3", "rope_scaling": YARN}, []),
    ],
)
def test_any_model_with_attn_factor_gets_the_scale_that_it_stands_for(store, folder, config, factors):
    (folder / "config.json").write_text(json.dumps(config))
    overrides = pinned(variant(folder), store).config_overrides
    assert bool(overrides) == bool(factors)
    if overrides:
        rope = load_config(str(folder), None, overrides).get_text_config().rope_parameters
        rope = rope.get("full_attention", rope)
        assert [rope["attention_factor"]] == factors
        assert rope["rope_theta"] > 1


def test_samples_drawn_without_a_correction_are_set_aside_and_the_run_says_so(store, folder, capsys):
    (folder / "chat_template.jinja").write_text("<|channel>thought\n<channel|>")
    for budget in (0, 8):
        hold(store, variant(folder, budget, revision=hub.folder_digest(folder)))
    assert [pinned(variant(folder, budget), store).markers for budget in (0, 8)] == [None, "gemma-4"]
    [said] = capsys.readouterr().err.splitlines()
    assert "m at effort low were drawn without its own thinking markers" in said


def test_a_run_of_the_paper_s_model_without_its_overrides_is_known(store):
    plain, low, medium = model_variants("deepseek-qwen3-8b", PAPER)
    hold(store, plain)
    hold(store, low)
    assert misserved_models(store) == []
    hold(store, dataclasses.replace(medium, config_overrides=None))
    assert misserved_models(store) == ["deepseek-qwen3-8b"]
