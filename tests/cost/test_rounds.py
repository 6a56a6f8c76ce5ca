import re

import pytest

from repro.backends.opening import EngineOptions
from repro.core.errors import ReproError
from repro.cost.estimate import estimate
from repro.cost.plan import outline_study
from repro.cost.rounds import within_few_rounds
from repro.protocol.profile import load_profile
from repro.store.database import write_run


@pytest.fixture(scope="module")
def batching(tmp_path_factory):
    """What becomes of `batch` under a cap, which is given in dollars or as a multiple of the estimate."""
    study = outline_study(
        ["table1"], load_profile("own", models=["gpt-5-mini"], share=0.2), EngineOptions(), None
    )
    usual = estimate(study, None, None, False).dollars
    with write_run(tmp_path_factory.mktemp("run")) as store:

        def batching(times=0, dollars=None, batch=None):
            options = EngineOptions(batch=batch, max_dollars=dollars or times * usual)
            return within_few_rounds(study, store, options, literal=False).batch

        yield batching


def test_a_tight_cap_sends_requests_singly_and_names_the_cap_that_keeps_batches(batching, capsys):
    assert batching(3) is False
    wide = int(re.search(r"--max-dollars (\d+)", capsys.readouterr().err)[1])
    assert batching(dollars=wide) is None and not capsys.readouterr().err
    assert batching(dollars=wide - 1) is False


def test_a_cap_too_tight_for_either_way_is_refused_unless_one_is_chosen(batching, capsys):
    with pytest.raises(ReproError, match=r"(?s)Nothing was sent.*--max-dollars.*--no-batch.*--batch"):
        batching(1.5)
    assert batching(1.5, batch=False) is False and not capsys.readouterr().err
    assert batching(1.5, batch=True) is True and "rounds of up to a day" in capsys.readouterr().err
