"""What released versions wrote, which every later one must open whole.

`released/format1.zip` is a bundle of `make reproduce-table1` at commit 1a56d84, on Python 3.11.
"""

import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

import repro
from repro.store.database import read_run
from repro.store.provenance import read_steps

BUNDLE = Path(__file__).parent / "released/format1.zip"
SAMPLES, PROGRAMS = 547, 36
"""Three of its problems ask for a program, at three efforts, four times."""
CODE = "sample IN (SELECT id FROM current_samples WHERE dataset = 'e2h-codeforces' AND probe = 'solve')"


@pytest.fixture
def run(tmp_path):
    with zipfile.ZipFile(BUNDLE) as packed:
        packed.extract("run.sqlite", tmp_path / "run")
    return tmp_path / "run"


def sql(run, statement):
    with closing(sqlite3.connect(run / "run.sqlite", autocommit=True)) as db:
        return db.execute(statement).fetchall()


def grade_one_more(cli, words, run, among):
    sql(run, "UPDATE grades SET reason = 'old'")
    sql(run, f"DELETE FROM grades WHERE sample = (SELECT max(sample) FROM grades WHERE {among})")
    return cli(*words, run, "--sandbox", "local", check=True).stderr


def marked(run):
    return dict(sql(run, "SELECT grading, count(*) FROM grades WHERE reason = 'old' GROUP BY 1"))


def test_its_bundle_gives_the_same_values(cli, tmp_path):
    ended = cli("unbundle", BUNDLE, "--run", tmp_path / "theirs")
    assert ended.returncode == 0, ended.stderr
    with zipfile.ZipFile(BUNDLE) as packed:
        values = len(packed.read("values.csv").splitlines()) - 1
    assert f"All {values} measured values are identical to the sender's" in ended.stdout
    assert "Release 0.1.0 of the kit made this bundle" in ended.stdout
    assert "- confidence_never_leads: sent nothing, here untested" in ended.stdout


def test_its_run_opens_whole_and_resumes_with_nothing_drawn_or_judged_again(cli, run):
    # A setting that a later release adds is written as null, which json_patch leaves out.
    variants = (
        "(SELECT id, model, effort, fingerprint, json_patch('{}', settings), asked, current FROM variants)"
    )
    tables = variants, "problems", "prompts", "samples", "texts", "grades"
    before = [sql(run, f"SELECT * FROM {table} ORDER BY 1, 2") for table in tables]
    assert repro.load_run(run, text=True)["response"].count() == SAMPLES
    assert sql(run, "PRAGMA user_version") == [(1,)], "reading leaves the file as it is"
    ended = cli("reproduce", "table1", "--run", run)
    assert (ended.returncode, "Generated 0 samples" in ended.stderr) == (0, True), ended.stderr
    assert [sql(run, f"SELECT * FROM {table} ORDER BY 1, 2") for table in tables] == before
    assert sql(run, "SELECT * FROM pragma_user_version LEFT JOIN draws") == [(2, None, None, None)]


@pytest.mark.parametrize("words", [("reproduce", "table1", "--run"), ("regrade", "--missing")])
def test_once_a_program_is_judged_on_this_python_all_are_and_the_run_records_it(cli, run, words):
    [(solutions,)] = sql(run, "SELECT count(DISTINCT sample) FROM grades")
    assert f"{PROGRAMS - 1} programs were judged on another Python" in grade_one_more(cli, words, run, CODE)
    assert marked(run) == dict.fromkeys(("default", "authors"), solutions - PROGRAMS)
    assert sql(run, "SELECT count(correct) FROM grades") == [(2 * solutions,)]
    with read_run(run) as store:
        assert ", numpy " in list(read_steps(store).values())[-1]["sandbox"]

    assert "another Python" not in grade_one_more(cli, words, run, CODE)
    assert marked(run) == dict.fromkeys(("default", "authors"), solutions - 1)


@pytest.mark.parametrize("words", [("reproduce", "table1", "--run"), ("regrade", "--missing")])
def test_once_an_answer_is_graded_by_this_releases_rules_all_are(cli, run, words):
    [(solutions,)] = sql(run, "SELECT count(DISTINCT sample) FROM grades")
    said = grade_one_more(cli, words, run, f"NOT {CODE}")
    assert f"{solutions - PROGRAMS - 1} solutions were graded by another release's rules" in said
    assert marked(run) == dict.fromkeys(("default", "authors"), PROGRAMS)
    assert sql(run, "SELECT count(correct) FROM grades") == [(2 * solutions,)]
    assert "another release" not in grade_one_more(cli, words, run, f"NOT {CODE}")


def test_regrading_under_one_grading_does_not_leave_the_other_on_the_old_python(cli, run):
    sql(run, f"UPDATE grades SET reason = 'old' WHERE {CODE}")
    cli("regrade", run, "--grading", "authors", "--sandbox", "local", check=True)
    assert marked(run) == {}
    assert sql(run, f"SELECT count(correct) FROM grades WHERE {CODE}") == [(2 * PROGRAMS,)]
