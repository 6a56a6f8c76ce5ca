import csv
import gzip
import io
import json
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.core.errors import ReproError
from repro.core.files import replacing
from repro.core.tables import cells
from repro.core.tables.cells import guarded, unguarded
from repro.core.tables.reading import read_rows
from repro.core.tables.shape import Shape

SHAPE = Shape("a test table", ("item_id", "note"), ("count",), max_rows=2_000, max_bytes=1 << 30)
ROWS = [("a", "one, two", 1), ("b", '  say "hi";\nbye', None)]
CLEAN = 'item_id,note,count\na,"one, two",1\nb,"  say ""hi"";\nbye",\n'


def read(path, shape=SHAPE):
    return [
        (
            row.need("item_id", cells.name),
            row.get("note", cells.text),
            row.get("count", cells.whole(0, 10**6)),
        )
        for row in read_rows(path, shape)
    ]


def saved(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def as_csv(rows, **features):
    out = io.StringIO()
    csv.writer(out, **features).writerows([("item_id", "note", "count"), *rows])
    return out.getvalue()


def as_jsonl(*keys):
    return "\n".join(json.dumps(dict(zip(keys, row, strict=True))) for row in ROWS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", CLEAN),
        ("T.CSV", "\ufeff" + CLEAN),
        ("t.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)),
        ("t.csv", as_csv(ROWS, delimiter=";")),
        ("t.csv", "sep=|\r\n" + as_csv(ROWS, delimiter="|", quoting=csv.QUOTE_ALL)),
        ("t.tsv", as_csv(ROWS, delimiter="\t", lineterminator="\r")),
        ("t.csv", 'A 5" title; with a note\n,,\n\n' + CLEAN + "\n , ,\n"),
        ("t.csv", CLEAN.replace("item_id,note,count", "Item ID,NOTE , Count").replace('a,"', 'a, "')),
        ("t.csv", CLEAN.replace("1\nb", "1.0\n\ufeffitem_id,note,count\nb")),
        ("t.csv", ',note,other,itemId,count,count,\n0,"one, two",x,a,1,1,\n1,"  say ""hi"";\nbye",y,b,,\n'),
        ("t.jsonl", as_jsonl("item_id", "note", "count")),
        ("t.jsonl", "\ufeff" + as_jsonl("Item-ID", "Note", "COUNT").replace("}\n", "}\r\n\r\n{}\n")),
        ("t.json", json.dumps([dict(zip(SHAPE.columns, row, strict=True)) for row in ROWS], indent=2)),
        ("t.ndjson", as_jsonl("item_id", "note", "count").replace("null", "NaN")),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_files_as_people_save_them(tmp_path, name, content):
    assert read(saved(tmp_path, name, content)) == ROWS


def test_parquet_as_pandas_saves_it(tmp_path):
    ids, notes, _ = zip(*ROWS, strict=True)
    table = pa.table(
        {"Item_ID": pa.array(ids).dictionary_encode(), "note": notes, "count": [1.0, float("nan")]}
    )
    pq.write_table(table, tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet") == ROWS


def test_half_an_emoji_is_replaced(tmp_path):
    assert read(saved(tmp_path, "t.jsonl", json.dumps({"item_id": 7, "note": "cut \ud83d"}))) == [
        ("7", "cut ?", None)
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "has no rows"),
        ("t.csv", "item_id,note\n", "has no rows"),
        ("t.csv", "item_id,remark\na,b\n", "has no column 'note'"),
        ("t.csv", CLEAN[:-5], "row 3: a quoted cell is cut off"),
        ("t.csv", "title\n\n" + CLEAN + "c,cut", "row 6: it has 2 cells where the header has 3"),
        ("t.csv", CLEAN + "c,one, two,3\n", "row 4: it has 4 cells"),
        ("t.csv", CLEAN + "a,b,1\n" * 600 + "c,d,many\n", "row 604: count is 'many'"),
        ("t.csv", CLEAN + ",d,1\n", "row 4: item_id is missing"),
        ("t.csv", "item_id,note,Note\na,b,c\n", "row 2: two columns named 'note' differ"),
        ("t.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("t.csv", CLEAN + "a,b,1\n" * 2_000, "limit of 2,000 rows"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-9], "cut off or is not gzip"),
        ("t.jsonl", '{"item_id": "a"}\n\n{"item_id": "b", "no', "row 3: it is cut off"),
        ("t.json", '[\n{"item_id": "a"},\n{"item_id" "b"}]', "row 3: it is cut off or is not JSON"),
        ("t.jsonl", "[1]", "row 1: it is not a JSON object"),
        ("t.jsonl", "[" * 100_000, "row 1: it is nested too deeply"),
        ("t.jsonl", '{"item_id": "a", "count": true}', "row 1: count is 'true'"),
        ("t.jsonl", '{"item_id": 123456789012345678901234567890}', "put so long a number in quotes"),
        ("t.parquet", CLEAN, "is not Parquet"),
        ("t.xlsx", CLEAN, "Save a spreadsheet as"),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_refusals_name_the_file_the_row_and_the_cause(tmp_path, name, content, message):
    with pytest.raises(ReproError, match=f"{name}.*{message}"):
        read(saved(tmp_path, name, content))


def test_a_missing_file_or_a_folder(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(ReproError, match="Can't read"):
            read(path)


def test_size_limits_hold_for_the_file_its_unpacked_text_and_a_line(tmp_path, monkeypatch):
    text = "item_id,note\n" + f"a,{'x' * 500}\n" * 10
    for path in (saved(tmp_path, "t.csv", text), saved(tmp_path, "t.csv.gz", gzip.compress(text.encode()))):
        with pytest.raises(ReproError, match=r"past the limit of .* GiB"):
            read(path, replace(SHAPE, max_bytes=1_000))
    monkeypatch.setattr("repro.core.tables.text.MAX_LINE", 400)
    with pytest.raises(ReproError, match="MiB a line"):
        read(tmp_path / "t.csv")


@given(
    st.text(st.sampled_from("a,;|\t\"'=@-\r\n \0é"), min_size=1).filter(str.strip), st.sampled_from(",;\t|")
)
def test_any_text_comes_back_from_a_guarded_cell(tmp_path_factory, note, separator):
    content = as_csv([("a", guarded(note), 1)], delimiter=separator)
    assert read(saved(tmp_path_factory.getbasetemp(), "any.csv", content)) == [("a", note, 1)]
    assert guarded(note).lstrip()[0] not in "=@-"
    assert unguarded(guarded(note)) == note


@pytest.mark.parametrize(
    "cell", [1024, 1024.0, "1024", " +1024 ", "1024.0", "1024,00", "1,024", "1 024", "1,024.00", "1.024E+03"]
)
def test_spellings_of_a_count(cell):
    assert cells.whole(0, 10**6)(cell) == 1024


@pytest.mark.parametrize("cell", ["1.024", "2.000", "1,5", 1.5, "-1", "1e99", "12 tokens", "9" * 5_000])
def test_counts_that_are_ambiguous_or_not_whole(cell):
    with pytest.raises(cells.CellError):
        cells.whole(0, 10**6)(cell)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = saved(tmp_path, "t.csv", "old")
    with pytest.raises(ReproError, match="No space"), replacing(path) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
