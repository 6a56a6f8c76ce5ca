"""A run measures its servers' speed, and the plan of that run follows it."""

import re

import pytest

import repro
from repro.backends.opening import EngineOptions
from repro.cost.cards import named_machine
from repro.cost.measured import Pace, Stretch, read_pace, save_pace
from repro.protocol.profile import load_profile
from repro.run import pacing
from repro.run.pipeline import RunOptions, plan_study, run_study
from repro.store.database import read_run, write_run
from tests.instant_server import instant_server

DELAY = 0.05


def test_a_run_stores_its_pace_and_its_plan_takes_it(tmp_path, tokenizer_folder, sums, monkeypatch, capsys):
    monkeypatch.setattr(pacing, "WARM_UP_SECONDS", 0.2)
    monkeypatch.setattr(pacing, "FIRST_STRETCH_SECONDS", 1.0)
    settings = {"models": tokenizer_folder, "problems": sums(10), "budgets": "0", "trials": 1, "ratings": 1}
    with instant_server(tokenizer_folder, DELAY) as server:
        engines = EngineOptions(servers=(server,), concurrency=1)

        def planned():
            more = settings | {"problems": sums(400), "trials": 4}
            return repro.plan("takeaway3", run=tmp_path / "run", servers=server, **more)

        assert planned()["gpu_hours"] is None  # the folder has no config.json
        study = plan_study(["takeaway3"], load_profile("own", **settings | {"problems": sums(10)}), engines)
        run_study(study, tmp_path / "run", RunOptions(engines))
    assert re.search(r"generates \d+ tokens a second\. At that pace", capsys.readouterr().err)
    with read_run(tmp_path / "run") as store:
        [stretch] = read_pace(store).stretches.values()
    made, tokens = planned(), repro.load_run(tmp_path / "run")["answer_tokens"].mean()
    samples_a_second = stretch.tokens / tokens / stretch.seconds
    assert samples_a_second < 1.2 / DELAY
    assert made["generated_tokens"] == pytest.approx(made["to_draw"] * tokens, rel=0.2)
    assert made["gpu_hours"] * 3600 == pytest.approx(made["to_draw"] / samples_a_second, rel=0.35)


def test_weights_that_have_not_run_are_corrected_like_those_that_have(tmp_path):
    def hours():
        return [line["gpu_hours"] for line in repro.plan(profile="reviewer", run=tmp_path)["models"]]

    def measure(**stretches):
        with write_run(tmp_path) as store:
            save_pace(store, Pace(named_machine("L4"), stretches))

    measure()
    before = hours()
    measure(**{"Qwen/Qwen3-8B": Stretch(seconds=300, tokens=9000, expected=100)})
    assert hours() == pytest.approx([3 * each for each in before], rel=0.01)
