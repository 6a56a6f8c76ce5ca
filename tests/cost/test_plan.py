import json
import socket

import pytest
from typer.testing import CliRunner

from benchmarks.token_counts import derive
from repro.cli.main import app
from repro.core.resources import PACKAGE
from repro.cost import usage


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """`repro plan`, with no network, no cache and no key."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REPRO_CACHE", str(tmp_path / "cache"))
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "REPRO_ENDPOINT_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a plan used the network"))

    def run(words, table=False):
        result = CliRunner().invoke(app, ["plan", *words.split(), *([] if table else ["--json"])])
        assert result.exit_code == 0, result.exception
        assert not list(tmp_path.iterdir())
        return result.stdout if table else json.loads(result.stdout)

    return run


def test_the_whole_paper_is_planned_offline_beside_its_own_cost(plan):
    made = plan("all --profile paper")
    assert (made["samples"], made["problems"]) == (852_768, 658)
    assert [model["samples"] for model in made["models"]] == [142_128] * 6
    assert [bool(model["dollars"]) for model in made["models"]] == [False] * 4 + [True] * 2
    for cost in ("gpu_hours", "dollars"):
        assert 0.5 < made["literal"][cost] / made["paper"][cost] < 2
        assert made[cost] == pytest.approx(
            sum(m[cost] for m in made["models"] + made["finetuning"]), abs=0.05
        )
    assert "--substitute" in made["obstacle"]


def test_the_table_shows_whole_numbers_and_its_assumptions(plan):
    table = plan("table1 --profile paper", table=True)
    assert "236,880" in table and "39,480" in table and "500.00" in table and "not measured" in table


def test_fine_tuning_counts_training_and_explanations_and_shared_weights_once(plan):
    made = plan("figure_a2 --profile paper")
    *trained, explainer = made["finetuning"]
    assert made["problems"] == 186
    assert made["samples"] == 0 and explainer["samples"] == 66 and made["dollars"] == explainer["dollars"] > 0
    assert all(line["gpu_hours"] > 2 * line["generated_tokens"] / 300 / 3600 for line in trained)
    both = plan("table1 figure_a2 --profile paper")
    assert both["disk_bytes"] < sum(line["disk_bytes"] for line in both["models"] + both["finetuning"]) - 16e9


def test_one_data_sets_dollars_match_a_sum_by_hand(plan, tmp_path_factory):
    profile = tmp_path_factory.mktemp("profile") / "mine.toml"
    profile.write_text('models = ["gpt-5-mini"]\ndatasets = ["e2h-codeforces"]\nbudgets = [0]')
    prompt, answer = round(2221 / 3.15), 526
    by_hand = 200 * (20 * prompt * 0.25 + (4 * answer + 16 * 8) * 2.00) / 1e6
    assert plan(f"table1 --profile {profile} --literal --no-batch")["dollars"] == pytest.approx(by_hand)
    assert plan(f"table1 --profile {profile} --literal")["dollars"] == pytest.approx(by_hand / 2)


def test_a_literal_run_draws_everything_and_shares_no_thinking(plan):
    usual, literal = plan("table1 --profile reviewer"), plan("table1 --profile reviewer --literal")
    assert usual["to_draw"] < literal["to_draw"] == literal["samples"] == usual["samples"]
    assert usual["gpu_hours"] < literal["gpu_hours"] == usual["literal"]["gpu_hours"]


def test_an_unknown_price_is_not_shown_as_free(plan, monkeypatch):
    own = "table1 --model mine --endpoint https://example.invalid/v1"
    assert plan(own)["models"][0]["dollars"] == 0
    monkeypatch.setenv("REPRO_ENDPOINT_KEY", "set")
    assert plan(own)["models"][0]["dollars"] is None
    assert "unknown" in plan("table1 --model openai:unheard-of", table=True)


def test_a_rehearsal_costs_nothing(plan):
    made = plan("table1 --profile rehearsal")
    assert made["dollars"] == 0 and made["obstacle"] is None


def test_a_vote_takes_four_ratings_when_all_agree_and_more_when_not():
    assert 4 == usage.ratings_drawn(8, 1.0) < usage.ratings_drawn(8, 0.9) < usage.ratings_drawn(8, 0.5) < 8


def test_the_calibration_is_what_the_recorded_runs_give(real_data):
    assert derive(real_data) == (PACKAGE / "cost" / "recorded.toml").read_text()


def test_the_plan_says_what_would_stop_the_explainer(plan):
    assert "gpt-4.1" in plan("figure_a2 --profile paper")["obstacle"]


def test_only_the_problems_that_a_target_asks_about_are_counted(plan):
    assert plan("figure_a1 --profile open")["problems"] == 400


@pytest.mark.parametrize("engine", ["vllm", "embedded"])
def test_a_model_that_cannot_be_found_has_unknown_hours(plan, engine):
    words = f"table1 --model qwen3-14b --model no-such/model --engine {engine}"
    made = plan(words)
    assert (made["gpu_hours"], made["models"][1]["gpu_hours"]) == (None, None)
    assert made["models"][0]["gpu_hours"] is not None
    assert "The hours of no-such/model are unknown. Can't load" in plan(words, table=True)


def test_another_model_is_timed_by_its_config(plan, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    shape = {"num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128, "num_hidden_layers": 36}
    (folder / "config.json").write_text(json.dumps(shape | {"max_position_embeddings": 40_960}))
    with (folder / "model.safetensors").open("wb") as sparse:
        sparse.truncate(16_381_470_720)
    ours, known = plan(f"table1 --model {folder} --model qwen3-8b --engine vllm")["models"]
    assert ours["gpu_hours_range"] == known["gpu_hours_range"] != [0, 0]


@pytest.mark.parametrize("fewer", ["--trials 2", "--budgets 0,1024,4096", "--max-tokens 8300"])
def test_the_hours_follow_the_options(plan, fewer):
    usual, less = plan("takeaway3 --profile reviewer"), plan(f"takeaway3 --profile reviewer {fewer}")
    assert less["generated_tokens"] < 0.99 * usual["generated_tokens"]
    assert less["gpu_hours"] < 0.99 * usual["gpu_hours"]
