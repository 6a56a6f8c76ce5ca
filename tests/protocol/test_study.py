import dataclasses
from collections import Counter

import pytest

from repro.core.datasets import PAPER_SIZES
from repro.core.errors import ReproError
from repro.core.records import Dataset, Message, Problem
from repro.protocol.allocation import looks, turns
from repro.protocol.models import Model, effort_names, known_models, variants_of
from repro.protocol.profile import load_profile
from repro.protocol.study import design_study
from repro.protocol.targets import SOLVE, find_targets
from repro.protocol.variant import (
    Adapter,
    Variant,
    prompt_fingerprint,
    sample_key,
    seed_of,
    variant_fingerprint,
)

FULL = [
    Dataset(key, "upstream", tuple(Problem(key, str(n), "math", "Q") for n in range(size)), {})
    for key, size in PAPER_SIZES.items()
]


def study(target, profile="paper", **changes):
    return design_study(find_targets([target]), load_profile(profile, **changes), FULL)


@pytest.mark.parametrize(("target", "samples"), [("all", 852_768), ("table1", 236_880)])
def test_the_literal_study_has_the_papers_size(target, samples):
    whole = study(target)
    assert sum(sum(whole.samples(variant).values()) for variant in whole.work) == samples


def test_a_figure_of_one_model_draws_that_model_or_else_those_that_the_profile_has():
    assert {variant.model for variant in study("figure5").work} == {"qwen3-32b"}
    assert {variant.model for variant in study("figure5", "reviewer").work} == set(
        load_profile("reviewer").models
    )


def test_every_prefix_of_the_problems_is_balanced_and_keeps_each_data_sets_order():
    problems = study("table1").problems
    for count in range(1, len(problems)):
        taken = Counter(problem.dataset for problem in problems[:count])
        assert all(abs(taken[key] - count * size / 658) < 2 for key, size in PAPER_SIZES.items())
    assert tuple(problem for problem in problems if problem.dataset == "aime") == FULL[0].problems
    assert len(study("table1", "reviewer").problems) == 15 + 50 + 50 + 50


def test_rounds():
    assert (turns(658), turns(165), turns(12)) == ([40, 160, 658], [40, 165], [12])
    assert looks(165) == [40, 60, 80, 100, 125, 165]


def test_the_papers_models_have_the_papers_settings():
    found = {(v.model, v.effort): v for v in variants_of(load_profile("paper"))}
    assert len(found) == 18

    def settings(*key):
        v = found[key]
        return v.source, v.budget, v.temperature, v.top_p, v.top_k, v.reasoning_effort

    assert settings("deepseek-llama-8b", "none") == (
        "meta-llama/Llama-3.1-8B-Instruct",
        0,
        0.7,
        0.8,
        20,
        None,
    )
    assert settings("deepseek-qwen3-8b", "low") == (
        "deepseek-ai/DeepSeek-R1-0528-Qwen3-8B",
        1024,
        0.6,
        0.95,
        20,
        None,
    )
    assert settings("gemini-2.5-flash", "medium") == ("gemini-2.5-flash", 8192, 0.6, 0.95, 20, None)
    assert settings("gpt-5-mini", "none") == ("gpt-5-mini", 0, None, None, None, "minimal")


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"budgets": [0, 1024]}, "gpt-5-mini"),
        ({"budgets": [0, 8192]}, "gpt-5-mini-altered"),
        ({"max_tokens": 9000}, "gpt-5-mini-altered"),
        ({"rehearsal": True}, "rehearsal-gpt-5-mini"),
        ({"substitutes": {"GPT-5-mini": "gpt-7"}}, "openai:gpt-7"),
    ],
)
def test_only_the_papers_model_under_its_settings_gets_its_key(changes, key):
    assert {v.model for v in variants_of(load_profile("own", models=["gpt-5-mini"], **changes))} == {key}


def test_any_budgets_get_names():
    assert effort_names((0, 5, 6, 7, 8)) == {"none": 0, "low": 5, "medium": 6, "high": 7, "budget-8": 8}


def test_a_profile_as_windows_saves_it_equals_the_clean_one(tmp_path):
    (tmp_path / "p.toml").write_text(
        'models = ["qwen3-14b"]\nengine = "vllm"\ndatasets = ["aime"]\ndata = "d"\n'
    )
    clean = load_profile(str(tmp_path / "p.toml"))
    saved = '\ufeff# Mine\r\n\r\nModels = ["Qwen3-14B"]\r\nENGINE = "vLLM"\r\nDatasets = ["AIME"]\r\nData = "d"\r\n'
    (tmp_path / "p.toml").write_bytes(saved.encode())
    messy = load_profile(str(tmp_path / "p.toml"))
    assert variants_of(messy) == variants_of(clean)
    assert (messy.datasets, messy.data) == (("aime",), str(tmp_path / "d"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("trails = 4", "no setting 'trails'"),
        ("trials = 0", "trials: Input should be greater"),
        ('cues = ["a"]', "cues: .* at least 5"),
        ('datasets = ["gsm8k"]', "no data set 'gsm8k'"),
        ("models = [", "can't be read as TOML"),
    ],
)
def test_a_bad_profile_is_refused_with_its_file_and_cause(tmp_path, text, cause):
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(ReproError, match=f"p.toml.*{cause}"):
        load_profile(str(tmp_path / "p.toml"))


VARIANT = Variant("m", "low", "vllm", "org/m", 1024, 40_000, 0.6, 0.95, 20, revision="abc")


def test_every_setting_is_part_of_a_samples_identity():
    changes = {
        "engine": "embedded", "source": "org/n", "budget": 512, "max_tokens": 9000, "temperature": 0.7, "top_p": 0.9,
        "top_k": 5, "reasoning_effort": "low", "revision": "abd", "endpoint": "http://127.0.0.1",
        "adapter": Adapter("a", "1"), "rehearsal": True,
    }  # fmt: skip
    prints = {variant_fingerprint(dataclasses.replace(VARIANT, **{k: v}), 0) for k, v in changes.items()}
    assert (
        len(prints | {variant_fingerprint(VARIANT, 0), variant_fingerprint(VARIANT, 1)}) == len(changes) + 2
    )
    moved = [dataclasses.replace(VARIANT, adapter=Adapter(path, "1")) for path in "ab"]
    assert variant_fingerprint(moved[0], 0) == variant_fingerprint(moved[1], 0)


def test_identities_are_those_that_stored_runs_have():
    prompt = prompt_fingerprint(FULL[0].problems[0], SOLVE, (Message("user", "Q"),), 4)
    keys = [sample_key(variant_fingerprint(VARIANT, 0), prompt, trial) for trial in range(2)]
    assert [seed_of(key) for key in keys] == [391125466, 431736858]


def test_a_folder_is_one_model_however_it_is_named_and_never_the_papers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("work/step", "qwen3-14b"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "work/mine.toml").write_text('models = ["step", "org/name"]')

    def keys(profile):
        return {variant.model for variant in variants_of(profile)}

    assert keys(load_profile("work/mine.toml")) == {"work/step", "org/name"}
    assert keys(load_profile("own", models=["work/step/", "./work/step"])) == {"work/step"}
    assert keys(load_profile("own", models=["qwen3-14b/"])) == {"./qwen3-14b"}


def test_a_revision_pins_only_the_weights_that_it_belongs_to(monkeypatch):
    model = Model(key="m", name="M", source="org/name", source_without_thinking="org/plain", revision="abc")
    monkeypatch.setitem(known_models(), "m", model)
    variants = variants_of(load_profile("own", models=["m"], budgets=[0, 8]))
    assert [(v.source, v.revision) for v in variants] == [("org/plain", None), ("org/name", "abc")]
