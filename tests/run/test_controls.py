"""A researcher's settings: each is part of a sample's identity, and none makes a valid sample be drawn twice."""

import inspect
import json

import pytest
import typer

import repro
from repro.backends.opening import EngineOptions
from repro.cli.main import app
from repro.problems.source import SETTINGS
from repro.protocol.models import variants_of
from repro.protocol.profile import Profile, load_profile
from repro.run.pipeline import RunOptions, plan_study, run_study

LABELS = ["trivial", "light", "fair", "tough", "brutal"]
REWORDED = {"difficulty": {"word": {"text": "How tough is it?", "labels": LABELS}}}
SOLUTIONS, RATINGS = 2 * 2 * 6 * 2, 2 * 2


@pytest.fixture
def settings(tmp_path, tokenizer_folder, sums):
    return {"models": tokenizer_folder, "problems": sums(2), "budgets": "0,8", "trials": 2, "ratings": 1}


@pytest.fixture
def draw(tmp_path, server, settings):
    def go(target="model_report", **changes):
        engines = EngineOptions(servers=(server,))
        study = plan_study([target], load_profile("own", **settings | changes), engines)
        return run_study(study, tmp_path / "run", RunOptions(engines))

    return go


@pytest.mark.parametrize(
    ("change", "drawn"),
    [
        ({"temperature": 0}, SOLUTIONS + RATINGS),
        ({"top_p": 1}, SOLUTIONS + RATINGS),
        ({"top_k": 0}, SOLUTIONS + RATINGS),
        ({"system_prompt": "Be brief."}, SOLUTIONS + RATINGS),
        ({"cues": list("abcde")}, SOLUTIONS * 5 // 6),
        ({"rating_prompts": REWORDED}, RATINGS),
        ({"trials": 3}, SOLUTIONS // 2),
        ({"max_tokens": 500}, 0),
        ({"problems_name": "renamed"}, 0),
        ({"budgets": [0, 4, 8]}, (SOLUTIONS + RATINGS) // 2),
    ],
)
def test_a_change_draws_only_what_it_changes_and_going_back_draws_nothing(draw, change, drawn):
    assert [draw(), draw(**change), draw(**change), draw()] == [SOLUTIONS + RATINGS, drawn, 0, 0]


def test_a_higher_cap_keeps_what_ended_and_continues_what_was_cut_off(draw, tmp_path, server, settings):
    draw(max_tokens=22)  # an answer takes 18 tokens, so only those after long thinking are cut off
    before = repro.load_run(tmp_path / "run", text=True).set_index(
        ["effort", "problem_id", "probe", "cue", "trial"]
    )
    cut_off = before[before["finish"] == "length"]
    assert 0 < len(cut_off) < SOLUTIONS
    planned = repro.plan("model_report", run=tmp_path / "run", servers=server, max_tokens=99, **settings)
    assert planned["to_draw"] == draw(max_tokens=99) == len(cut_off)
    after = repro.load_run(tmp_path / "run", text=True).set_index(before.index.names).reindex(before.index)
    assert set(after["finish"]) == {"stop"}
    assert list(after["thinking"].fillna("")) == list(before["thinking"].fillna(""))
    assert all(new.startswith(old) for new, old in zip(after["response"], before["response"], strict=True))
    assert ((after["response"] != before["response"]) == (before["finish"] == "length")).all()


def test_a_renamed_data_set_is_graded_by_its_own_answers(draw, tmp_path, sums):
    draw()
    assert draw(problems=sums(2, answer="2"), problems_name="renamed") == 0
    solved = repro.load_run(tmp_path / "run", text=True).query("probe == 'solve'")
    assert (set(solved["dataset"]), list(solved["correct"])) == (
        {"renamed"},
        list(solved["extracted"] == "2"),
    )


def test_a_lower_cap_that_some_solutions_pass_keeps_only_ratings_and_the_other_budget(draw):
    draw()
    assert draw(max_tokens=22) == SOLUTIONS // 2


def test_a_rating_of_a_solution_that_is_continued_is_drawn_again(draw, tmp_path):
    draw("figure4", max_tokens=16, budgets=[8], trials=1, seed=1)
    # Two solutions are continued and rated again. The ratings before solving stand.
    assert draw("figure4", budgets=[8], trials=1, seed=1) == 4
    table = repro.load_run(tmp_path / "run", text=True)
    solutions = table.query("probe == 'solve'").set_index("problem_id")["response"]
    rated = table.query("probe == 'difficulty_after'")
    assert len(rated) == 2
    for row in rated.itertuples():
        assert f"[assistant]\n{solutions[row.problem_id]}\n\n[user]\nNow that" in row.prompt


def test_the_options_reach_the_prompts_and_the_export_explains_each_verdict(cli, tmp_path, settings, server):
    words = ["--model", settings["models"], "--problems", settings["problems"], "--server", server]
    words += ["--budgets", "0", "--trials", "2", "--ratings", "1", "--system-prompt", "Be brief."]
    words += ["--rating-prompt", "If x = 1, how tough?", "--rating-labels", ", ".join(LABELS), "--top-k", "0"]
    cli("reproduce", "model_report", *words, "--run", tmp_path / "run", check=True)
    table = repro.load_run(tmp_path / "run", text=True)
    for row in table.query("probe == 'difficulty'").itertuples():
        assert row.prompt.endswith("power of 0?\n\nIf x = 1, how tough?")
        assert row.response == LABELS[row.rating - 1]
    solved = table.query("probe == 'solve'")
    assert table["prompt"].str.startswith("[system]\nBe brief.\n\n[user]\nWhat is").all()
    assert set(solved["gold"]) == {"1"}
    assert list(solved["extracted"]) == [response[-2] for response in solved["response"]]
    assert set(zip(solved["extracted"] == "1", solved["verdict"], strict=True)) == {
        (True, "accepted"),
        (False, "wrong_answer"),
    }
    assert solved.query("~correct")["reason"].notna().all()


def test_python_takes_every_option_of_the_commands():
    renamed = {"model": "models", "server": "servers", "endpoint": "endpoints", "substitute": "substitutes"}
    renamed |= {"revision": "revisions", "rating_prompt": "rating_prompts", "rating_labels": "rating_prompts"}
    commands = typer.main.get_command(app).commands
    for function in (repro.reproduce, repro.plan):
        options = {renamed.get(each.name, each.name) for each in commands[function.__name__].params}
        assert options - {*inspect.signature(function).parameters, *Profile.model_fields, *SETTINGS} <= {
            "as_json"
        }


def test_the_plan_is_the_commands(cli):
    printed = cli("plan", "table1", "--profile", "open", "--datasets", "AIME", "--trials", "2", "--json")
    planned = repro.plan(profile="open", datasets=["aime"], trials=2)
    assert (planned, planned["problems"]) == (json.loads(printed.stdout), 60)


def test_a_plan_for_a_mistyped_model_gives_no_figure(tmp_path):
    assert repro.plan(models="openai:gpt-5-mni")["dollars"] is None
    planned = repro.plan(models=tmp_path, gpu="4090")
    assert planned["gpu_hours"] is None and str(tmp_path) in planned["obstacle"]


@pytest.mark.parametrize("change", [{"temperature": 0.6}, {"top_k": 0}, {"revisions": {"qwen3-14b": "v2"}}])
def test_a_model_of_the_papers_under_other_settings_is_not_taken_for_it(change):
    variants = variants_of(load_profile("own", models="qwen3-14b", **change))
    assert {variant.model for variant in variants} == {"qwen3-14b-altered"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"temperature": -1}, "temperature"),
        ({"top_p": 0}, "top_p"),
        ({"datasets": "aime", "problems": "a.jsonl"}, "Give one of them"),
        ({"models": "openai:x", "top_k": 5}, "no top-k"),
        ({"revisions": {"other": "main"}}, "matches none"),
        ({"rating_prompts": {"difficulty": {"word": {"labels": LABELS}}}}, "text"),
        (
            {"rating_prompts": {"difficulty": {"word": {"text": "?", "labels": [1, 2, 3, 5, 10]}}}},
            "begins with",
        ),
    ],
)
def test_a_setting_that_cannot_hold_is_refused(change, cause):
    with pytest.raises(repro.ReproError, match=cause):
        repro.plan(**{"models": "qwen3-14b"} | change)
