import hashlib
import json
import sqlite3
import zipfile
from contextlib import closing

import pytest

from repro.core.errors import ReproError
from repro.report.build import build_report
from repro.report.sharing import make_bundle, open_bundle
from repro.store.database import write_run


@pytest.fixture
def archive(small_run):
    make_bundle(small_run, small_run.with_suffix(".zip"))
    return small_run.with_suffix(".zip")


def repack(archive, changes, *, sign=True):
    """With `sign`, the manifest is made to fit, as anyone who alters a bundle could do."""
    with zipfile.ZipFile(archive) as packed:
        files = {name: packed.read(name) for name in packed.namelist()}
    manifest = json.loads(files["manifest.json"])
    for name, change in changes.items():
        files[name] = change(files.get(name))
        manifest["files"][name] = {
            "bytes": len(files[name]),
            "sha256": hashlib.sha256(files[name]).hexdigest(),
        }
    with zipfile.ZipFile(archive, "w") as packed:
        for name, content in (files | ({"manifest.json": json.dumps(manifest)} if sign else {})).items():
            packed.writestr(name, content)


def after(script):
    def change(content):
        with closing(sqlite3.connect(":memory:")) as db:
            db.deserialize(content)
            db.executescript(script)
            return db.serialize()

    return change


def test_another_person_gets_identical_values(small_run, tmp_path, cli, command):
    with write_run(small_run):
        digest, archive = command("bundle", small_run).stdout.split()
    done = cli("unbundle", archive, "--run", "theirs", "--sha256", digest.upper(), cwd=tmp_path, check=True)
    assert "are identical to the sender's" in done.stdout
    ours = (build_report(small_run).folder / "values.csv").read_bytes()
    assert (tmp_path / "theirs/report/values.csv").read_bytes() == ours
    assert sorted(path.name for path in (tmp_path / "theirs").iterdir()) == ["report", "run.sqlite"]


def test_values_that_the_samples_do_not_give_are_named(archive, tmp_path, command):
    repack(
        archive,
        {"values.csv": lambda old: old.replace(b"table1,difficulty.low,", b"table1,difficulty.low,9")},
    )
    done = command("unbundle", archive, "--run", tmp_path / "theirs")
    assert done.exit_code == 1
    assert "\n1 of " in done.stdout and "table1/difficulty.low: sent 9" in done.stdout


@pytest.mark.parametrize(
    ("changes", "sign", "cause"),
    [
        ({"run.sqlite": lambda old: old[:-1] + b"\xff"}, False, "checksum"),
        ({"run.sqlite": lambda old: old + b"more"}, False, "not those that"),
        ({"../outside": lambda _: b"x"}, True, "not those that"),
        ({"manifest.json": lambda _: b"[]"}, False, "manifest.json"),
        (
            {"manifest.json": lambda old: old.replace(b'"format": 1', b'"format": 2')},
            False,
            "Upgrade the kit",
        ),
        ({"run.sqlite": lambda _: b"no database" * 99}, True, "not a database"),
        (
            {"run.sqlite": after("CREATE TRIGGER t AFTER INSERT ON grades BEGIN SELECT 1; END")},
            True,
            "triggers",
        ),
        ({"run.sqlite": after("DROP TABLE texts; CREATE VIEW texts AS SELECT 1")}, True, "views"),
        ({"run.sqlite": after("DROP TABLE texts")}, True, "tables"),
        ({"run.sqlite": after("PRAGMA user_version = 99")}, True, "Upgrade the kit"),
    ],
)
def test_a_bad_bundle_is_refused_and_leaves_nothing(archive, tmp_path, changes, sign, cause):
    repack(archive, changes, sign=sign)
    with pytest.raises(ReproError, match=cause):
        open_bundle(archive, tmp_path / "theirs")
    assert list((tmp_path / "theirs").iterdir()) == []


def test_a_wrong_checksum_and_a_cut_off_download_are_refused(archive, tmp_path):
    with pytest.raises(ReproError, match="not the one given"):
        open_bundle(archive, tmp_path / "theirs", "0" * 64)
    archive.write_bytes(archive.read_bytes()[:-100])
    with pytest.raises(ReproError, match="damaged"):
        open_bundle(archive, tmp_path / "theirs")


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA, zipfile.ZIP_ZSTANDARD])
def test_a_member_that_another_codec_cannot_read_is_refused(tmp_path, method):
    with zipfile.ZipFile(tmp_path / "odd.zip", "w") as packed:
        packed.writestr("manifest.json", b"\x09\x04\x05\x00" + b"\xff" * 99)
        packed.infolist()[0].compress_type = method
    with pytest.raises(ReproError, match="deflate"):
        open_bundle(tmp_path / "odd.zip", tmp_path / "theirs")


def test_neither_command_overwrites_a_run(archive, small_run):
    before = (small_run / "run.sqlite").read_bytes()
    with pytest.raises(ReproError, match="not empty"):
        open_bundle(archive, small_run)
    with pytest.raises(ReproError, match=r"ends in \.zip"):
        make_bundle(small_run, small_run / "run.sqlite")
    assert (small_run / "run.sqlite").read_bytes() == before
