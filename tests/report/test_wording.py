from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.analysis.analyse import analyse
from repro.analysis.targets.wording import SENTENCE_REACH, TERMS, sentences_in
from repro.protocol.targets import find_targets
from repro.report.record import judge_run
from repro.store.importing import import_table
from tests.simulation import simulate

TARGET = find_targets(["table_a5"])


@pytest.mark.parametrize(
    ("thinking", "found"),
    [
        ("Try 3.5 first. Wait, that seems too EASY! Go on.", {"easy": "Wait, that seems too EASY!"}),
        ("a = 1\nBut why is it rated as hard?\nb = 2", {"hard": "But why is it rated as hard?"}),
        ("The easiest way is difficult", dict.fromkeys(TERMS, "The easiest way is difficult")),
        ("It is NP-hard, or NP hard. Hard-code it, hardcoded or hard coded.", {}),
        ("Richard is uneasy; hardly any hardware lies east.", {}),
        ("İİİİ. İİ. So easy. Next.", {"easy": "So easy."}),
    ],
)
def test_terms_and_their_sentences(thinking, found):
    assert sentences_in(thinking) == found


@given(st.text(max_size=600), st.text(max_size=600))
def test_a_sentence_holds_its_term_and_is_bounded(before, after):
    sentence = sentences_in(f"{before} easy {after}")["easy"]
    assert TERMS["easy"].search(sentence.lower())
    assert len(sentence) <= 2 * SENTENCE_REACH + len("…easiest…")


def study(thinking, rating):
    """One model on ten problems, all rated alike, whose thinking depends on the cue and the trial."""
    run_data = simulate(problems=33, models=["qwen3-14b"], efforts=["none", "low"], targets=["table_a5"])
    samples = run_data.samples.assign(rating=lambda s: s["rating"].where(s["rating"].isna(), rating))
    rows = samples.set_index("sample_id")
    assert samples.query("dataset == 'e2h-codeforces'")["problem_id"].nunique() == 10

    def texts(ids):
        return [(i, thinking(rows.at[i, "cue"], rows.at[i, "trial"]), "An easy answer.") for i in ids]

    return analyse(replace(run_data, samples=samples, texts=texts), TARGET)[0]


def test_counts_on_a_study_small_enough_to_check():
    def thinking(cue, trial):
        return {(5, 0): "Too easy.", (4, 1): "Too easy.", (0, 1): "So hard."}.get((cue, trial), "Go on.")

    result = study(thinking, rating=2)  # only cue 5 lies three levels away
    assert {value.key: value.value for value in result.values if value.value} == {
        "gap+3.easy.pairs": 40,
        "gap+3.easy.introduced": 10,
        "gap+3.easy.net": 250,
        "gap+3.hard.pairs": 40,
        "gap+3.hard.removed": 10,
        "gap+3.hard.net": -250,
        "uncued.easy.pairs": 20,
        "uncued.hard.pairs": 20,
        "uncued.hard.introduced": 10,
        "uncued.hard.net": 500,
    }
    quoted = result.frames["sentences"][["mode", "term", "sentence"]].to_numpy().tolist()
    assert quoted == [["introduced", "easy", "Too easy."], ["removed", "hard", "So hard."]]
    assert len(result.frames["changes"]) == 20


def test_it_goes_by_the_cue_where_no_gap_is_three():
    result = study(lambda cue, trial: "Go on.", rating=3)
    assert [row.group for row in result.tables[0].rows[:4:2]] == ["Cue: very hard", "Cue: very easy"]
    assert "by the cue alone" in result.notes[0]
    assert result.frames["sentences"].empty


def test_without_thinking_it_says_so():
    assert "no thinking text" in study(lambda cue, trial: None, rating=2).reason


def test_the_recorded_thinking_holds_a_sentence_like_the_papers(real_data, tmp_path):
    recorded = pd.read_json(real_data / "recorded/samples.jsonl.gz", lines=True, dtype={"problem_id": str})
    recorded[recorded["thinking"].notna()].to_parquet(tmp_path / "thinking.parquet")
    import_table(tmp_path / "thinking.parquet", tmp_path / "run")
    (result,) = judge_run(tmp_path / "run", TARGET).selected
    counts = {value.key: value.value for value in result.values}
    assert [counts[f"cue5.easy.{name}"] for name in ("pairs", "introduced", "removed")] == [120, 7, 9]
    assert "Wait, but this seems too easy." in set(result.frames["changes"]["sentence"])
