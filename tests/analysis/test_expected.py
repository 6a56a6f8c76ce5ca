import re
from math import sqrt

import pytest

from benchmarks.tolerances import RHO_TABLES, TABLES, TARGETS
from repro.analysis.claims.definitions import all_claims
from repro.analysis.claims.statistics import STATISTICS
from repro.analysis.compare import expectations
from repro.analysis.registry import analyses
from repro.protocol.models import PAPER_MODELS, label
from repro.protocol.targets import all_targets
from repro.protocol.variant import EFFORTS


def printed(target):
    return {
        key: paper.value for key, paper in expectations(target).values.items() if not paper.tolerance_small
    }


@pytest.fixture(scope="module")
def paper(real_data):
    path = real_data.parent / "paper.txt"
    return path.read_text() if path.exists() else pytest.skip("the paper's text is not beside the test data")


def rows_above(paper, caption, count):
    """The last rows of numbers before a caption, as (label, numbers)."""
    rows = re.findall(r"^([^\t\n]+)((?:\t-?\d+\.\d+)+)$", paper[: paper.index(f"\n{caption}:")], re.MULTILINE)
    return [(name, list(map(float, numbers.split()))) for name, numbers in rows[-count:]]


def test_all_272_values_are_the_papers(paper):
    keys = {label(key): key for key in (*PAPER_MODELS, "aime", "e2h-arc", "e2h-codeforces", "coordination")}
    keys |= {"Per. Difficulty": "difficulty", "Verbal. Confidence": "confidence"}
    keys = {name.lower(): key for name, key in keys.items()}
    for target, count, columns in [
        *((target, 2, EFFORTS) for target in ("table1", "table_a4")),
        *((target, 18, range(-3, 4)) for target in ("table2", "table_a1")),
        ("table_a3", 4, ("word", "numeric")),
    ]:
        assert printed(target) == {
            ".".join([keys[name.lower()], *([EFFORTS[row // 6]] if count == 18 else []), str(column)]): number
            for row, (name, numbers) in enumerate(rows_above(paper, all_targets()[target].title, count))
            for column, number in zip(columns, numbers, strict=True)
        }


def test_the_numbers_in_the_text_are_the_papers(paper):
    numbers = printed("cells") | printed("figure3") | printed("figure4") | printed("figure5")
    for words in (
        "{0[word.fewest]:g} to {0[word.most]:g} data points",
        "{0[numeric.fewest]:g} to {0[numeric.most]:g} data points",
        "lying above {0[p10]} and a median of {0[median]}",
        "with the mean of {0[confidence.mean]}",
        "{0[easy]}%, {0[moderate]}%, and {0[hard]}% pass@1",
    ):
        assert words.format(numbers) in paper
    middle = expectations("figure6").values["qwen3-14b.medium.3"]
    assert f"from {middle.value - middle.span:g}% to {middle.value + middle.span:g}% more tokens" in paper


def test_the_tables_hold_272_values():
    assert sum(len(printed(target)) for target in TABLES) == 272


@pytest.mark.parametrize("target", RHO_TABLES)
@pytest.mark.parametrize("probe", ["difficulty", "confidence"])
def test_a_rows_mean_is_that_of_the_papers_cells(target, probe):
    row = [printed(target)[f"{probe}.{effort}"] for effort in EFFORTS]
    assert expectations(target).values[f"{probe}.mean"].value == round(sum(row) / 3, 3)


@pytest.mark.parametrize("target", TARGETS)
def test_each_tolerance_follows_from_its_noise(target):
    table = expectations(target)
    for paper in table.values.values():
        z = 1.96 if paper.tolerance_small else table.z
        assert 1 <= paper.tolerance / (paper.span + z * sqrt(2) * paper.noise) < 1.1
        assert paper.tolerance <= (paper.tolerance_open or paper.tolerance)


def test_every_target_has_an_analysis():
    assert set(analyses()) == set(all_targets())


def test_every_claim_is_measured_on_samples_that_its_targets_draw():
    assert {test.measure for test in all_claims().values()} == set(STATISTICS)
    for test in all_claims().values():
        assert all(set(test.asks) <= all_targets()[target].asks for target in test.targets)
