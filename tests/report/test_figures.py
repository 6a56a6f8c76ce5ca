import io
import logging
import pkgutil
import warnings

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.image import imread

from repro.analysis.analyse import analyse
from repro.protocol.targets import all_targets, find_targets
from repro.report.figures import FIGURES, fonts, style
from repro.report.figures.saving import render
from tests.simulation import simulate

MINE = r"my $\model$ _1"
EXAMPLES = {drawing: name for name, drawing in reversed(FIGURES.items()) if drawing != "ratings.finetuning"}


@pytest.fixture(scope="module")
def results():
    run_data = simulate(problems=40, models=["qwen3-32b", MINE], efforts=["none", "low"])
    return {result.target.name: result for result in analyse(run_data, find_targets(list(EXAMPLES.values())))}


def draw(result):
    return pkgutil.resolve_name(f"repro.report.figures.{FIGURES[result.target.name]}")(result)


def test_every_figure_of_the_paper_has_a_drawing():
    assert {name for name in all_targets() if name.startswith("figure")} <= set(FIGURES) <= set(all_targets())


@pytest.mark.parametrize("name", EXAMPLES.values())
def test_each_figure_shows_the_users_model_and_the_marks(name, results, monkeypatch):
    seen, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda self, *a, **k: (seen.append(self), save(self, *a, **k)))
    monkeypatch.setattr("repro.report.figures.saving.DPI", 60)
    with mpl.rc_context({"text.usetex": True}):  # a user's own setting must not reach the figure
        files = render(FIGURES[name], results[name], ["imported"])
    words = " ".join(text.get_text() for text in seen[0].findobj(mpl.text.Text))
    assert MINE in words and ("Qwen3 32B" in words) == (name != "model_report")
    assert files["pdf"].startswith(b"%PDF") and b"/Type3" not in files["pdf"]
    assert "This run: imported." in words
    assert imread(io.BytesIO(files["png"]))[-7:, :, 0].min() < 0.9  # the stamp is inside the picture


def test_the_marks_on_a_figure_are_its_data(results):
    frame = results["figure5"].frames["accuracy"].query("model == 'qwen3-32b' and probe == 'difficulty'")
    bars = {bar.get_height() for bar in draw(results["figure5"]).axes[0].patches}
    assert bars - {0} == set(frame["value"].dropna()) - {0}

    square = np.asarray(draw(results["figure3"]).axes[0].collections[0].get_array())
    assert square.ravel().tolist() == results["figure3"].frames["pairs"]["value"].tolist()

    lines = {line.get_label(): list(line.get_ydata()) for line in draw(results["table2"]).axes[0].lines}
    assert lines["GPT-5 mini"] == [-2.7, -1.6, 0.2, 0.6, 0.4, 1.0, -0.3]


@pytest.mark.parametrize("targets", [None, ["table1"], ["figure2"]])
def test_constant_ratings_and_lacking_samples_still_draw(targets):
    run_data = simulate(problems=5, models=["tiny"], efforts=["none", "low"], targets=targets)
    run_data.samples["rating"] = run_data.samples["rating"].clip(3, 3)
    run_data.samples["correct"] *= 0
    computed = [
        result for result in analyse(run_data, find_targets(list(EXAMPLES.values()))) if not result.reason
    ]
    assert computed and all(draw(result).axes for result in computed)


@pytest.mark.parametrize("count", [16, 17])
def test_too_many_models_are_cut_down_with_a_word(monkeypatch, count):
    seen = []
    monkeypatch.setattr(Figure, "savefig", lambda self, *a, **k: seen.append(self))
    run_data = simulate(
        problems=8, models=[f"m{n}" for n in range(count)], efforts=["none"], targets=["figure2"]
    )
    render("ratings.levels", analyse(run_data, find_targets(["figure2"]))[0], [])
    assert len(seen[0].axes[0].get_yticks()) == 16
    assert ("first 16 of" in seen[0].texts[-1].get_text()) == (count > 16)


@pytest.mark.parametrize("name", ["通义 ジェマ 한국어 🦙", "मॉडल ไทย نموذج דגם", "模" * 200])
def test_a_name_in_any_script_is_drawn_without_a_warning(name, monkeypatch, caplog):
    monkeypatch.setattr("repro.report.figures.saving.DPI", 30)
    run_data = simulate(problems=4, models=[name], efforts=["none"], targets=["figure2"])
    with warnings.catch_warnings(action="error"):
        render("ratings.levels", analyse(run_data, find_targets(["figure2"]))[0], [f"substitute for {name}"])
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_a_name_keeps_the_letters_that_a_font_has_and_is_otherwise_romanised(monkeypatch):
    own = [font for font in fontManager.ttflist if font.fname.startswith(mpl.get_data_path())]
    monkeypatch.setattr(fontManager, "ttflist", own)
    monkeypatch.setattr(fonts, "_family_with", fonts._family_with.__wrapped__)
    assert style.name("通义千问の Модель") == "TongYiQianWenの Модель"
    assert fonts.families_for("の") == ["DejaVu Sans", "STIXGeneral"]  # which comes with matplotlib too
