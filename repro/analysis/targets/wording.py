"""Table A5: the difficulty words that a cue brings into a model's thinking, or takes out of it.

A pair is a cued trial and the uncued trial of the same number. A term is introduced when only the cued thinking
uses it, and removed when only the uncued thinking does.
"""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from repro.analysis.arrays import Mask, ratio
from repro.analysis.grid import Grid
from repro.analysis.measure import Measure
from repro.analysis.registry import analysis
from repro.analysis.results import Row, Table, TargetResult, Value
from repro.protocol.models import label
from repro.protocol.targets import LEVELS, SOLVE, Ask, Target

# Each starts with plain letters, which `re` finds many times faster than a word boundary. They meet lower case.
TERMS = {
    "easy": re.compile(r"eas(?<!\weas)(?:y|ier|iest|ily)\b"),
    "hard": re.compile(
        r"hard(?<![\w-]hard)(?<!np hard)(?:er|est)?\b(?![- ]cod)|difficult(?<!\wdifficult)(?:y|ies)?\b"
    ),
}
SENTENCE_END = re.compile(r"[.!?]+[\"'”)]*\s+|\n")
SENTENCE_REACH = 160
EXAMPLES, QUOTE_LENGTH = 2, 40
_PLACE = ["model", "effort", "dataset", "problem_id", "trial"]
NOTE = (
    "A pair is a cued trial and the uncued trial of the same number. A term is introduced when only the cued "
    'thinking uses it, and removed when only the uncued thinking does. "Easy" covers easier, easiest and easily; '
    '"hard" covers harder, hardest and difficult, but not NP-hard or hard-coded. Sentences that repeat the cue '
    "count too. Two uncued trials show how much changes by chance."
)


class Condition(NamedTuple):
    key: str
    title: str
    cells: dict[int, Mask]
    """For each cue, the (variant, problem) cells at which it belongs to the condition."""


@analysis("table_a5")
def table_a5(grid: Grid, target: Target) -> TargetResult:
    if set(target.datasets or ()) & set(grid.datasets):
        grid = grid.where(datasets=target.datasets)
    level = grid.level("difficulty", "word")
    by_gap = [
        Condition(
            f"gap{gap:+}", f"{words} ({gap:+})", {c: level == c - gap for c in LEVELS if c - gap in LEVELS}
        )
        for gap, words in ((3, "Overstating"), (-3, "Understating"))
    ]
    by_cue = [
        Condition(f"cue{cue}", f"Cue: {words}", {cue: np.ones(level.shape, bool)})
        for cue, words in ((5, "very hard"), (1, "very easy"))
    ]
    for conditions in (by_gap, by_cue):
        pairs = _pairs(grid, conditions)
        if len(pairs):
            break
    else:
        return TargetResult(target, reason="The run holds no thinking text both with and without a cue.")
    rows = [
        Row(f'"{term}"', _cells(grid, part, term, f"{key}.{term}", target.name), str(title))
        for (key, title), part in pairs.groupby(["key", "condition"], sort=False)
        for term in TERMS
    ]
    columns = ("Pairs", "Introduced", "Removed", "Net, per 1,000 pairs")
    models, datasets = (", ".join(map(label, pairs[name].unique())) for name in ("model", "dataset"))
    title, note = f"{target.title}: difficulty words", f"From the thinking of {models}, on {datasets}. {NOTE}"
    table = Table(target.name, title, "Term", columns, tuple(rows), 0, note)
    changes = _changes(pairs[pairs["key"] != "uncued"])
    fallback = "No stored thinking has a cue three levels from a rating, so this goes by the cue alone."
    frames = {"sentences": _examples(changes), "changes": changes.drop(columns="sample_id")}
    return TargetResult(target, (table,), frames=frames, notes=() if conditions is by_gap else (fallback,))


def sentences_in(thinking: str) -> dict[str, str]:
    """For each term that the text uses, the first sentence that does."""
    lowered = thinking.replace(
        "İ", "I"
    ).lower()  # the one letter that grows in lower case, which would shift places
    found = {term: pattern.search(lowered) for term, pattern in TERMS.items()}
    return {term: _sentence(thinking, *match.span()) for term, match in found.items() if match}


def _sentence(text: str, start: int, end: int) -> str:
    first, last = max(0, start - SENTENCE_REACH), end + SENTENCE_REACH
    before = [mark.end() for mark in SENTENCE_END.finditer(text, first, start)]
    after = SENTENCE_END.search(text, end, last)
    words = text[before[-1] if before else first : after.end() if after else last].split()
    return "…" * bool(first and not before) + " ".join(words) + "…" * (not after and last < len(text))


def _pairs(grid: Grid, conditions: list[Condition]) -> pd.DataFrame:
    """A row for each pair with thinking on both sides: each term's sentence, and the same with `_before`."""
    cued = {
        c.key: grid.sample_ids({Ask("solve", cue=cue): at for cue, at in c.cells.items()}) for c in conditions
    }
    plain = grid.sample_ids(
        {SOLVE: np.logical_or.reduce([at for c in conditions for at in c.cells.values()])}
    )
    read = _read(grid, [*plain, *(sample for ids in cued.values() for sample in ids)])
    before = read[read["sample_id"].isin(plain)]
    parts = [
        read[read["sample_id"].isin(cued[c.key])].assign(key=c.key, condition=c.title) for c in conditions
    ]
    pairs = pd.concat(parts).merge(before, on=_PLACE, suffixes=("", "_before"))
    odd = before[before["trial"] % 2 == 1]
    chance = odd.assign(trial=odd["trial"] - 1, key="uncued", condition="No cue: one trial against another")
    return (
        pd.concat([pairs, chance.merge(before, on=_PLACE, suffixes=("", "_before"))]) if len(pairs) else pairs
    )


def _read(grid: Grid, ids: list[int]) -> pd.DataFrame:
    """Those of the samples that have thinking, in an order that depends on names alone."""
    samples = grid.run_data.samples
    chosen = samples[samples["sample_id"].isin(ids) & (samples["thinking_tokens"] != 0)]
    texts = grid.run_data.texts(chosen["sample_id"].tolist())
    found = {sample: sentences_in(thinking) for sample, thinking, _ in texts if thinking}
    chosen = chosen.loc[chosen["sample_id"].isin(list(found)), ["sample_id", "cue", *_PLACE]]
    terms = {term: [found[sample].get(term, "") for sample in chosen["sample_id"]] for term in TERMS}
    return chosen.assign(**terms).astype(dict.fromkeys(_PLACE[:-1], "str")).sort_values([*_PLACE, "cue"])


def _cells(grid: Grid, pairs: pd.DataFrame, term: str, key: str, target: str) -> tuple[Value, ...]:
    now, before = (np.array(pairs[column] != "") for column in (term, f"{term}_before"))
    problems = pd.MultiIndex.from_frame(grid.problems[["dataset", "problem_id"]])
    at = problems.get_indexer(pd.MultiIndex.from_frame(pairs[["dataset", "problem_id"]]))
    counts, nets = (np.bincount(at, weights, len(problems)) for weights in (None, now.astype(int) - before))
    top, bottom = (grid.resampling.sums(np.zeros(len(problems), int), 1, sums)[0] for sums in (nets, counts))
    rate = Measure(
        grid,
        1000 * ratio(top, bottom),
        {SOLVE: counts[None] > 0},
        bounds=(-1000, 1000),
        least_noise=1000 / len(at),
    )
    net = rate.estimate()

    def count(name: str, among: Mask) -> Value:
        ids = pairs.loc[among, ["sample_id", "sample_id_before"]].to_numpy().ravel().tolist()
        return Value(
            target, f"{key}.{name}", float(among.sum()), problems=len(set(at[among])), rests_on=ids.copy
        )

    every = count("pairs", np.ones(len(at), bool))
    return (
        every,
        count("introduced", now & ~before),
        count("removed", before & ~now),
        replace(every, key=f"{key}.net", value=net.value, low=net.low, high=net.high),
    )


def _changes(pairs: pd.DataFrame) -> pd.DataFrame:
    """Every sentence that was introduced or removed."""
    parts = []
    for mode, side, other in (("introduced", "", "_before"), ("removed", "_before", "")):
        for term in TERMS:
            rows = pairs[(pairs[term + side] != "") & (pairs[term + other] == "")]
            parts.append(
                rows.assign(
                    mode=mode, term=term, sentence=rows[term + side], sample_id=rows["sample_id" + side]
                )
            )
    changes = pd.concat(parts).sort_values("condition", kind="stable", ignore_index=True)
    return changes[["condition", "mode", "term", *_PLACE, "cue", "sentence", "sample_id"]]


def _examples(changes: pd.DataFrame) -> pd.DataFrame:
    """Of each kind, sentences from different problems that are about as long as those the paper quotes."""
    kind = ["condition", "mode", "term"]
    short = changes.sort_values(
        "sentence", key=lambda column: (column.str.len() - QUOTE_LENGTH).abs(), kind="stable"
    )
    chosen = short.drop_duplicates([*kind, "problem_id"]).drop_duplicates([*kind, "sentence"])
    chosen = chosen.groupby(kind).head(EXAMPLES).sort_index()
    return chosen.assign(model=chosen["model"].map(label))[
        [*kind, "model", "problem_id", "sentence", "sample_id"]
    ]
