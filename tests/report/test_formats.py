import csv
import io
import math
import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from repro.analysis.compare import WIDE
from repro.analysis.results import Row, Table, Value
from repro.report.exports import as_csv, as_latex, as_markdown, latex
from repro.report.text_tables import TextTable, one_line, text_table
from repro.report.transcripts import clip

AWKWARD = '[1] *a_b* 100% $x^2$ \\input{a} | & # ~ <b> `c` "é" 日本 ρ ![i](u) www.a.b\nnext\x1b[2J'
texts = st.text(st.sampled_from(AWKWARD) | st.characters(), max_size=30)


def test_csv_keeps_numbers_as_numbers_and_formulas_as_text():
    text = as_csv(["a", "b", "c", "d", "e", "f"], [[-0.65, math.nan, -1e-9, 100.0, 3, "=1+1"]], ["@a", "b"])
    assert list(csv.reader(io.StringIO(text)))[1] == ["-0.65", "", "0", "100", "3", "'=1+1", "'@a; b"]


@given(texts | st.just(AWKWARD))
def test_markdown_renders_a_cell_as_its_text(text):
    source = as_markdown(TextTable("Title", ["a", "b"], [[text, "last"]]), [])
    inlines = [
        t.children
        for t in MarkdownIt().enable(["table", "strikethrough"]).parse(source)
        if t.children is not None
    ]
    assert [child.type for child in inlines[-2]] in ([], ["text"])
    assert ["".join(c.content for c in cell) for cell in inlines[-2:]] == [one_line(text).strip(), "last"]


@given(texts | st.just(AWKWARD))
def test_latex_leaves_no_command_of_the_texts_own(text):
    ours = r"\\text(backslash|asciicircum|asciitilde)\{\}|\\[&%$#_{}]|\{[][*`]\}|\$([-<>|]|\\(le|ge|rho))\$"
    assert not set(re.sub(ours, "", latex(text))) & set("\\&%$#_{}^~[]\n")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(tmp_path):
    every = "".join(map(chr, [*range(1, 0x180), *range(0x2010, 0x2030), 0x2212, 0x2264, 0x2265]))
    layout = TextTable(
        AWKWARD, ["[a]", "*b"], [[AWKWARD], ["[1, 2]", AWKWARD], ["*", every]], notes=[AWKWARD], prose=True
    )
    body = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{as_latex(layout, [AWKWARD])}"
    (tmp_path / "t.tex").write_text(body + r"\end{document}", encoding="utf-8")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "t"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-1500:]


def test_a_small_table_lists_each_value_beside_the_papers():
    cells = (
        Value("t", "a", -0.6124, -0.7, -0.5, -0.65, 0.1, "match"),
        Value("t", "b", math.nan, expected=0.357, tolerance=0.1, verdict="inconclusive", note="Constant."),
    )
    layout = text_table(Table("t", "Table", "Effort", ("none", "low"), (Row("Difficulty", cells),)))
    assert layout.rows == [
        ["Difficulty", "none", "-0.612", "[-0.700, -0.500]", "-0.650", "0.100", "match"],
        ["", "low", "n/a", "", "0.357", "0.100", "inconclusive"],
    ]
    assert layout.notes == ["b: Constant."]


def test_a_large_table_keeps_the_grid_and_flags_a_weak_match():
    weak, absent = (
        Value("t", "a", 1.04, 0, 2, -0.0, 3, "match", marks=(WIDE,)),
        Value("t", "b", math.nan, expected=2),
    )
    rows = (Row("Here", (weak,) * 13, "Effort: low"), Row("Retired", (absent,) * 13, "Effort: low"))
    layout = text_table(Table("t", "Table", "Gap", ("c",) * 13, rows, digits=1))
    assert [row[:2] for row in layout.rows] == [
        ["Effort: low"],
        ["Here", "1.0 =*"],
        ["", "[0.0, 2.0]"],
        ["  paper", "-0.0"],
        ["Retired (paper)", "2.0"],
    ]
    assert "this match says little" in " ".join(layout.notes)


@given(st.text(), st.integers(0, 50))
def test_a_clipped_text_is_its_two_ends_and_a_true_count(text, room):
    passage = clip(text, room)
    assert text.startswith(passage.head) and text.endswith(passage.tail)
    assert len(passage.head + passage.tail) == min(room, len(text)) == len(text) - passage.omitted
