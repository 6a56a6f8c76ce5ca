from dataclasses import replace

import pytest
from typer.testing import CliRunner

from repro.cli.main import app
from repro.protocol.models import OPEN_MODELS
from tests.report.runs import made_up_texts, store_run
from tests.simulation import simulate


@pytest.fixture(scope="session")
def open_study():
    """Table 1 from the four open models at the paper's size, with three ratings a vote to store it sooner."""
    run_data = simulate(models=OPEN_MODELS, targets=["table1"])
    return replace(run_data, samples=run_data.samples.query("probe == 'solve' or trial < 3"))


@pytest.fixture(scope="session")
def command():
    """Runs a command in this process, which spares a second of imports."""
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def small_run(tmp_path):
    run_data = simulate(problems=8, models=["qwen3-14b"], targets=["table1", "table2"])
    return store_run(tmp_path / "run", run_data, ["table1"], made_up_texts)
