"""The settings with which a server starts, and what the kit tries when vLLM can't meet them."""

import json
import re
from dataclasses import replace

import pytest

from repro.backends.opening import engine_groups
from repro.core.errors import ReproError
from repro.core.resources import ROOT
from repro.protocol.variant import Adapter
from repro.serving.gpus import find_gpus, parse_gpus
from repro.serving.speculation import (
    DRAFT_TOKENS,
    STEP_TOKENS,
    Outcome,
    remember,
    remembered,
    speculative_config,
)
from tests.serving.rig import listing, save_hollow_model, value_of, variant


async def fleet_of(backend, _):
    return backend._fleet


def speculating(rig):
    return ["--speculative-config" in start["words"] for start in rig.lines("starts")]


def test_config_overrides_reach_vllm_and_get_a_server_of_their_own(rig, serving):
    overrides = json.dumps({"rope_scaling": {"attention_factor": 1.0}})
    serving(fleet_of, config_overrides=overrides)
    assert value_of(rig.lines("starts")[0], "--hf-overrides") == overrides
    plain = variant("org/model")
    mended = replace(plain, config_overrides=overrides)
    assert engine_groups([plain, mended, replace(plain, budget=0)])[1:] == [[mended]]


def test_gpus_speculate_and_tell_the_size_of_their_caches(rig, serving, tmp_path, capfd):
    rig.install("4090", "4090")
    fleet = serving(fleet_of, adapter=Adapter(str(tmp_path), "abc123"))
    assert (fleet.speculates, fleet.cache_tokens) == (True, 2 * 36_000)
    assert "with speculation and a cache of 72,000 tokens" in capfd.readouterr().err
    start = rig.lines("starts")[0]
    assert json.loads(value_of(start, "--speculative-config")) == speculative_config(STEP_TOKENS)
    assert int(value_of(start, "--max-num-seqs")) * (DRAFT_TOKENS + 1) <= 2048  # or vLLM refuses LoRA


@pytest.mark.parametrize(("card", "step"), [("4090", 160), ("H100", 320)])
def test_drafts_shorten_so_that_no_step_checks_more_than_it_can_for_free(rig, serving, card, step):
    rig.install(card)
    serving(fleet_of)
    ranges = json.loads(value_of(rig.lines("starts")[0], "--speculative-config"))[
        "num_speculative_tokens_per_batch_size"
    ]
    assert [first for first, _, _ in ranges] == [1, *(last + 1 for _, last, _ in ranges[:-1])]
    assert (ranges[0][2], ranges[-1][2]) == (DRAFT_TOKENS, 0)
    assert all(last * (length + 1) <= step for _, last, length in ranges)
    assert ranges[-2][1] == step // 2


@pytest.mark.parametrize("file", ["docs/run-on-gpus.md", "docker/compose.yaml"])
def test_a_server_of_ones_own_is_given_the_kits_settings(file):
    [written] = re.findall(r'{"method".*?}', (ROOT / file).read_text(), re.DOTALL)
    assert json.loads(written) == speculative_config(STEP_TOKENS)


@pytest.mark.parametrize(
    ("environment", "helps", "wanted"),
    [
        ({"VLLM_TARGET_DEVICE": "cpu"}, None, False),
        ({"REPRO_SPECULATION": " Off"}, True, False),
        ({"REPRO_SPECULATION": "on"}, False, True),
        ({}, False, False),
    ],
)
def test_who_decides_on_speculation(rig, serving, hollow_model, monkeypatch, environment, helps, wanted):
    if helps is not None:
        remember(str(hollow_model), find_gpus(), Outcome(helps=helps, evidence="it was timed"))
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert serving(fleet_of).speculates == wanted


def test_an_outcome_holds_for_one_model_on_one_kind_of_replica(rig):
    one, other, small = parse_gpus(listing("4090", "4090", "L4"))
    outcome = Outcome(helps=False, evidence="it was timed")
    remember("org/model", [one], outcome)
    assert remembered("org/model", [other]) == outcome
    assert not any(remembered("org/model", gpus) for gpus in ([small], [one, other], []))
    assert not remembered("org/other", [one])
    next((rig.folder / "cache" / "speculation").iterdir()).write_text('{"helps"')
    assert not remembered("org/model", [one])


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [("crash", "ValueError: no such method", "did not start with it"), ("context", "900", "only 900 tokens")],
)
def test_a_server_that_cannot_speculate_runs_without_and_is_not_asked_again(
    rig, serving, monkeypatch, capfd, file, text, words
):
    monkeypatch.setenv("REPRO_VLLM_ARGS", "--max-model-len auto")
    (rig.folder / f"speculating {file}").write_text(text)
    assert not serving(fleet_of).speculates
    capfd.readouterr()
    serving(fleet_of)
    assert speculating(rig) == [True, False, False]
    assert words in capfd.readouterr().err


def test_speculation_is_not_blamed_for_a_server_that_starts_neither_way(rig, serving, hollow_model):
    (rig.folder / "crash").write_text("ValueError: bad weights")
    with pytest.raises(ReproError, match="bad weights"):
        serving(fleet_of)
    assert not remembered(str(hollow_model), find_gpus())


class TestHybrid:
    @pytest.fixture
    def hollow_model(self, tmp_path):
        config = save_hollow_model(tmp_path / "hybrid") / "config.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | {"text_config": {"mamba_d_state": 16}}))
        return config.parent

    def test_it_gets_as_many_sequences_as_vllm_finds_room_for(self, rig, serving):
        (rig.folder / "state blocks").write_text("50")
        serving(fleet_of)
        assert [value_of(start, "--max-num-seqs") for start in rig.lines("starts")] == ["256", "45"]
        assert speculating(rig) == [False, False]

    def test_a_limit_of_the_users_that_is_too_high_is_named(self, rig, serving, monkeypatch):
        monkeypatch.setenv("REPRO_VLLM_ARGS", "--max-num-seqs 99")
        (rig.folder / "state blocks").write_text("50")
        with pytest.raises(ReproError, match="lower --max-num-seqs in REPRO_VLLM_ARGS"):
            serving(fleet_of)
