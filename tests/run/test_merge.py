import shutil
import zipfile
from pathlib import Path

import pytest

import repro
from repro.backends.opening import EngineOptions
from repro.core.errors import ReproError
from repro.core.files import digest
from repro.engines.api.spending import spent
from repro.protocol.profile import load_profile
from repro.report.sharing import make_bundle
from repro.run.merging import merge_runs
from repro.run.pipeline import RunOptions, run_profile
from repro.store.database import read_run, write_run
from repro.store.importing import import_table
from repro.store.provenance import read_steps, record_step
from repro.store.status import run_status

RELEASED = Path(__file__).parents[1] / "released/format1.zip"
ORDER = ["model", "effort", "dataset", "problem_id", "probe", "cue", "trial"]


@pytest.fixture
def draw(tmp_path, tokenizer_folder, server, sums):
    """Draws into a folder of this name. Gives the folder, and keeps the number drawn in `draw.count`."""

    def run(name, **changes):
        settings = {"models": [tokenizer_folder], "budgets": [0], "trials": 1, "ratings": 1} | changes
        profile = load_profile(None, **settings | {"problems": changes.get("problems") or sums()})
        options = RunOptions(EngineOptions(servers=(server,)))
        run.count = run_profile(["model_report"], profile, tmp_path / name, options)[1]
        return tmp_path / name

    return run


def samples(run):
    return repro.load_run(run, text=True).astype(str).sort_values(ORDER, ignore_index=True)


def sql(run, statement):
    with write_run(run) as store:
        return store.query(statement)


def test_parts_drawn_apart_make_the_run_that_one_machine_draws(draw, tmp_path):
    parts = [draw("a", per_dataset=2), draw("b", budgets=[8]), draw("c")]
    make_bundle(parts[1], tmp_path / "b.zip")
    inputs, before = [parts[0], tmp_path / "b.zip", parts[2]], [digest(part / "run.sqlite") for part in parts]
    merged = merge_runs(inputs, tmp_path / "merged")
    assert (merged.samples, merged.repeated, merged.unlike) == (2 * 3 * 7, 2 * 7, 0)
    assert [digest(part / "run.sqlite") for part in parts] == before
    assert samples(merged.run).equals(samples(draw("whole", budgets=[0, 8])))
    with read_run(merged.run) as store:
        assert [step["step"] for step in read_steps(store).values()] == [*["reproduce"] * 3, "merge"]
        assert run_status(store)["missing"].sum() == 0
    draw("merged", budgets=[0, 8])
    assert draw.count == 0


def test_the_first_runs_sample_stands_and_a_failure_lasts_only_while_nobody_has_the_sample(draw, tmp_path):
    first = draw("first")
    second = shutil.copytree(first, tmp_path / "second")
    for run, lost in ((first, "1, 2"), (second, "2")):
        sql(
            run,
            f"INSERT INTO failures SELECT variant, prompt, trial, 'lost' FROM samples WHERE id IN ({lost})",
        )
        sql(run, f"DELETE FROM samples WHERE id IN ({lost})")
    sql(second, "UPDATE samples SET answer_tokens = 999 WHERE id = 3")
    sql(second, "INSERT OR REPLACE INTO draws VALUES (1, NULL, 2), (3, NULL, 5)")
    merged = merge_runs([first, second], tmp_path / "merged")
    assert (merged.samples, merged.repeated, merged.unlike) == (20, 19, 1)
    assert sql(merged.run, "SELECT count(*) FROM failures") == [(1,)]
    assert sql(
        merged.run, "SELECT count(*), max(answer_tokens) < 999 FROM samples JOIN texts ON sample = id"
    ) == [(20, 1)]
    assert sql(merged.run, "SELECT redrawn FROM draws WHERE redrawn") == [(2,)]


def test_a_sample_that_replaces_another_machines_broken_draw_counts_as_redrawn(draw, tmp_path):
    first, second = draw("first"), draw("second")
    finished = shutil.copytree(first, tmp_path / "finished")
    sql(first, "INSERT INTO unfinished SELECT variant, prompt, trial, 1, NULL FROM samples WHERE id = 1")
    sql(first, "DELETE FROM samples WHERE id = 1")
    for other, redrawn in ((second, 1), (finished, 0)):
        merged = merge_runs([first, other], tmp_path / f"merged{redrawn}").run
        assert sql(merged, "SELECT total(redrawn), (SELECT count(*) FROM unfinished) FROM draws") == [
            (redrawn, 0)
        ]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"temperature": 1.0}, r"temperature \(0.7 against 1.0\)"),
        ({"seed": 1}, r"seed \(0 against 1\)"),
        ({"trials": 2}, r"trials \(1 against 2\)"),
        ({"budgets": [8], "max_tokens": 99}, r"max_tokens \(40000 against 99\)"),
        ({"cues": list("abcde")}, "the wording of their cues"),
        ({"answer": "2"}, "answers or tests of 3 problems with the same id"),
        ({"question": "Why {n}?"}, "answers or tests of 3 problems with the same id"),
        ({"revision": "other"}, r"revision \(\w+.* against other\)"),
    ],
)
def test_runs_that_differ_are_refused_by_cause(draw, sums, tmp_path, changes, cause):
    first = draw("first")
    if "revision" in changes:
        second = shutil.copytree(first, tmp_path / "second")
        sql(
            second,
            "UPDATE variants SET fingerprint = 'x', settings = json_set(settings, '$.revision', 'other')",
        )
    else:
        second = draw(
            "second", **{"problems": sums(**changes)} if changes.keys() & {"answer", "question"} else changes
        )
    with pytest.raises(ReproError, match=cause):
        merge_runs([first, second], tmp_path / "merged")
    assert not (tmp_path / "merged").exists()
    with pytest.raises(ReproError, match="is not empty"):
        merge_runs([first, first], first)


def test_money_adds_up_but_not_for_a_copy_that_was_continued(draw, tmp_path):
    def spend(run, dollars):
        with write_run(run) as store:
            record_step(store, "spend")
            store.put("wallet", "direct", {"spent": dollars, "unconfirmed": 0})
        return run

    first, second = spend(draw("first"), 1), spend(draw("second"), 2)
    continued = spend(shutil.copytree(first, tmp_path / "continued"), 5)
    once = merge_runs([first, second, continued, second], tmp_path / "once").run
    for run in once, merge_runs([second, once], tmp_path / "twice").run:
        with read_run(run) as store:
            assert spent(store) == 7


def test_verdicts_by_different_rules_are_replaced(draw, tmp_path):
    old, new = draw("old"), draw("new", budgets=[8])
    expected = sum(sql(run, "SELECT total(correct) FROM grades")[0][0] for run in (old, new))
    sql(old, "UPDATE journal SET value = '\"0\"' WHERE key = 'rules'")
    sql(old, "UPDATE grades SET correct = 1")
    merged = merge_runs([old, new], tmp_path / "merged").run
    assert sql(merged, "SELECT total(correct), count(correct) FROM grades") == [(expected, 2 * 36)]


def test_a_released_run_and_its_bundle_merge_whole(tmp_path):
    with zipfile.ZipFile(RELEASED) as packed:
        packed.extract("run.sqlite", tmp_path / "old")
    before = digest(tmp_path / "old/run.sqlite")
    merged = merge_runs([tmp_path / "old", RELEASED], tmp_path / "merged")
    assert (merged.samples, merged.repeated, merged.unlike) == (547, 547, 0)
    assert samples(merged.run).equals(samples(tmp_path / "old"))
    assert digest(tmp_path / "old/run.sqlite") == before


def test_imported_tables_merge_only_with_each_other_and_only_if_they_agree(draw, tmp_path):
    def imported(name, *rows):
        header = "model,effort,dataset,problem_id,probe,trial,correct"
        (tmp_path / "t.csv").write_text("\n".join([header, *(f"m,none,d,{p},solve,0,{c}" for p, c in rows)]))
        import_table(tmp_path / "t.csv", tmp_path / name)
        return tmp_path / name

    first = imported("first", ("p", 1), ("q", 0))
    assert merge_runs([first, imported("more", ("q", 0), ("r", 1))], tmp_path / "merged").samples == 3
    with pytest.raises(ReproError, match="same names and trial but other results"):
        merge_runs([first, imported("other", ("q", 1))], tmp_path / "refused")
    with pytest.raises(ReproError, match="whether they were imported"):
        merge_runs([first, draw("drawn")], tmp_path / "refused")
