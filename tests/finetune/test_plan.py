from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.backends.opening import EngineOptions
from repro.core.errors import ReproError
from repro.cost.finetuning import training_cost
from repro.finetune import launch
from repro.finetune.corpus import build_corpus
from repro.finetune.plan import bases_of, explainer_of, paper_recipe, plan_tuning, recipe_for
from repro.finetune.stage import finetuned_work
from repro.protocol.profile import load_profile
from repro.protocol.tuning import is_tuned, split_tuned, tuned_key
from repro.store.database import write_run
from tests.finetune.studies import study_of


@given(st.text(st.characters(exclude_characters="\n"), min_size=1), st.integers(0, 100))
def test_a_key_gives_back_its_model_and_epoch(base, epoch):
    assert split_tuned(tuned_key(base, epoch)) == (base, epoch)


@pytest.mark.parametrize("key", ["qwen3-14b", "@epoch1", "x@epoch", "x@epoch01", "x@epoch1-altered"])
def test_other_keys_are_not_fine_tuned(key):
    assert not is_tuned(key)


def test_the_recipe_is_table_a2():
    assert paper_recipe().training.model_dump() == {
        "epochs": 3, "learning_rate": 2e-4, "scheduler": "cosine", "warmup": 0.05, "optimizer": "paged_adamw_8bit",
        "batch_size": 32, "rank": 32, "alpha": 64, "dropout": 0.05, "context": None,
        "modules": ("q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"),
    }  # fmt: skip


@pytest.mark.parametrize(
    ("profile", "models", "tuned"),
    [
        ("paper", None, ["qwen3-8b", "llama-3.1-8b", "qwen3-14b"]),
        ("reviewer", None, ["qwen3-8b", "llama-3.1-8b"]),
        ("own", ["my/model", "openai:x", "qwen3-32b"], ["my/model"]),
        ("own", ["qwen3-32b"], ["qwen3-32b"]),
        ("rehearsal", None, []),
    ],
)
def test_a_profile_fine_tunes_its_own_open_weights(profile, models, tuned):
    bases = bases_of(load_profile(profile, models=models))
    assert [(base.model, base.budget) for base in bases] == [(key, 0) for key in tuned]


@pytest.mark.parametrize("profile", ["smoke", "reviewer", "open", "own"])
def test_a_profile_without_api_models_calls_no_api(profile):
    assert explainer_of(load_profile(profile)) is None


def test_the_explainer_is_the_papers_until_it_is_replaced():
    assert explainer_of(load_profile("paper")).source == "gpt-4.1"
    study = study_of("paper", substitutes={"gpt-4.1": "openai:successor"})
    assert plan_tuning(study).explainer.source == "successor"


def test_a_profile_changes_single_settings_in_any_letter_case():
    recipe = recipe_for(load_profile("paper", finetune={"Training": {"Epochs": 5}}))
    assert recipe.training == paper_recipe().training.model_copy(update={"epochs": 5})


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"epochs": 2}, "no setting 'epochs'"),
        ({"training": {"epochs": 0}}, "training.epochs"),
        ({"training": {"rnak": 8}}, "training.rnak"),
        ({"training": 3}, "training"),
        ({"explainer": "qwen3-14b"}, "no API model"),
        ({"solutions": "nowhere.csv"}, "Can't read nowhere.csv"),
    ],
)
def test_a_bad_setting_is_refused_by_name(changes, cause):
    with pytest.raises(ReproError, match=cause):
        plan_tuning(study_of(finetune=changes))


def test_only_the_papers_training_gets_the_papers_keys(real_data):
    study = study_of("paper", real_data / "problems")
    plan = plan_tuning(study)
    assert (len(plan.problems), plan.key(plan.bases[0])) == (186, "qwen3-8b")
    for finetune in ({"explainer": "none"}, {"explainer": "gpt-6.1-terra"}, {"training": {"rank": 8}}):
        other = plan_tuning(replace(study, profile=load_profile("paper", finetune=finetune)))
        assert other.key(other.bases[0]) == "qwen3-8b-altered"
    for other in (replace(study, problems=study.problems[:100]), study_of("paper")):
        assert plan_tuning(other).key(plan.bases[0]) == "qwen3-8b-altered"


def test_whatever_shapes_an_adapter_names_another_folder():
    def folder(revision="a", examples=slice(None), **changes):
        plan = plan_tuning(study_of("own", models=["my/model"], **changes))
        corpus = build_corpus(plan.problems, None)[examples]
        return plan.folder(Path("run"), replace(plan.bases[0], revision=revision), corpus)

    changed = [folder(), folder("b"), folder(examples=slice(1, None)), folder(seed=1)]
    changed.append(folder(finetune={"training": {"alpha": 8}}))
    assert len(set(changed)) == len(changed)
    assert folder(budgets=[0, 64], engine="vllm", ratings=2) == folder()


def test_the_plan_counts_training_explanations_and_ratings(real_data):
    study = study_of("paper", real_data / "problems", ["figure_a2", "figure_a7"])
    cost = training_cost(study, None)
    assert [(model.examples, model.steps) for model in cost.models] == [(263, 27)] * 3
    assert cost.models[0].tokens == pytest.approx(3 * 307_000, rel=0.1)  # counted with a real tokenizer
    assert cost.explanations == 66
    rated = replace(study, work=cost.work)
    assert sum(sum(rated.samples(variant).values()) for variant in cost.work) == 3 * 4 * 186 * 2 * 8

    unseen = tuple(replace(problem, question="", preamble=(), solutions=()) for problem in study.problems)
    guessed = training_cost(replace(study, problems=unseen), None)
    assert guessed.models[0].tokens == pytest.approx(cost.models[0].tokens, rel=0.1)
    assert guessed.explanations == 66


def test_nothing_to_fine_tune_stops_only_a_run_that_asks_for_nothing_else(tmp_path):
    with write_run(tmp_path) as store:
        assert finetuned_work(study_of("rehearsal", targets=["all"]), store, EngineOptions(), None) == {}
        with pytest.raises(ReproError, match="no model with open weights"):
            finetuned_work(study_of("rehearsal"), store, EngineOptions(), None)


def test_a_large_model_is_not_left_to_train_on_a_cpu(monkeypatch):
    monkeypatch.setattr(launch, "find_gpus", list)
    with pytest.raises(ReproError, match="too large to train on a CPU"):
        launch.check_training(bases_of(load_profile("own", models=["qwen3-14b"]))[0], in_image=False)
