"""Example transcripts for the page's cells, within a fixed allowance of text."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

from repro.analysis.results import TargetResult
from repro.report.exports import QUOTES
from repro.store.database import Store

MOST_TRANSCRIPTS = 800
PAGE_CHARACTERS = 2_400_000
"""For all transcripts together. The more there are, the more of each one's middle is left out."""
MOST_CHARACTERS = 30_000
CANDIDATES = 96
PER_CELL = 4

_KINDS = """
    SELECT s.id, p.probe, p.scale, p.cue > 0, g.correct
    FROM json_each(?) wanted CROSS JOIN samples s ON s.id = wanted.value JOIN prompts p ON p.id = s.prompt
    LEFT JOIN grades g ON g.sample = s.id AND g.grading = 'default'
    WHERE EXISTS (SELECT 1 FROM texts WHERE sample = s.id) ORDER BY wanted.key
"""
_TRANSCRIPT = """
    SELECT model, effort, dataset, problem_id, probe, scale, cue, trial, s.rating, thinking_tokens, answer_tokens,
           cut, finish, served_model, thinking, response,
           (SELECT messages FROM prompts WHERE id = s.prompt) AS messages
    FROM current_samples s LEFT JOIN texts ON sample = s.id WHERE s.id = ?
"""


@dataclass(frozen=True)
class Passage:
    """A text, or its two ends."""

    head: str
    omitted: int = 0
    tail: str = ""


@dataclass(frozen=True)
class Transcript:
    sample: dict[str, Any]
    """The sample's columns in the store, without its texts."""
    prompt: tuple[tuple[str, Passage], ...]
    """Each message's role and content. An imported sample has none."""
    thinking: Passage | None
    response: Passage | None
    grades: tuple[tuple[str, int | None, str, str], ...]
    """The grading, whether it was correct, the verdict and the judge's reason."""


@dataclass(frozen=True)
class Examples:
    by_cell: dict[tuple[str, str], list[int]]
    """Sample ids, by a value's target and key."""
    transcripts: dict[int, Transcript]


def choose_examples(store: Store, results: Sequence[TargetResult]) -> Examples:
    if not store.query("SELECT 1 FROM texts LIMIT 1"):
        return Examples({}, {})
    by_cell = {(v.target, v.key): _varied(store, v.rests_on()) for result in results for v in result.values}
    quoted = [
        int(i) for result in results if QUOTES in result.frames for i in result.frames[QUOTES].sample_id
    ]
    # Every cell gets its first example before any gets a second.
    ranked = chain(quoted, *zip_longest(*by_cell.values()))
    kept = [sample for sample in dict.fromkeys(ranked) if sample is not None][:MOST_TRANSCRIPTS]
    room = min(MOST_CHARACTERS, PAGE_CHARACTERS // max(len(kept), 1))
    transcripts = {sample: _transcript(store, sample, room) for sample in kept}
    return Examples(
        {cell: [i for i in ids if i in transcripts] for cell, ids in by_cell.items()}, transcripts
    )


def _varied(store: Store, ids: Sequence[int]) -> list[int]:
    """The first sample of each kind, which share a problem, and then one that was graded the other way."""
    rows = store.query(_KINDS, (json.dumps([int(i) for i in ids[:CANDIDATES]]),))
    firsts: dict[tuple[Any, ...], tuple[int, int | None]] = {}
    for sample, *kind, correct in rows:
        firsts.setdefault(tuple(kind), (sample, correct))
    # Solutions come first, since a rating's transcript is often one word.
    chosen = sorted(firsts.values(), key=lambda pair: pair[1] is None)
    seen = {None, *(correct for _, correct in chosen)}
    contrast = [sample for sample, *_, correct in rows if correct not in seen][:1]
    return [*(sample for sample, _ in chosen), *contrast][:PER_CELL]


def _transcript(store: Store, sample: int, room: int) -> Transcript:
    cursor = store.db.execute(_TRANSCRIPT, (sample,))
    fields = dict(zip((column[0] for column in cursor.description), cursor.fetchone(), strict=True))
    messages = json.loads(fields.pop("messages") or "[]")
    thinking, response = fields.pop("thinking"), fields.pop("response")
    each = room // (1 + bool(thinking) + bool(messages))
    grades = (
        "SELECT grading, correct, verdict, reason FROM grades WHERE sample = ? ORDER BY grading != 'default'"
    )
    return Transcript(
        sample=fields,
        prompt=tuple((role, clip(content, each // len(messages))) for role, content in messages),
        thinking=clip(thinking, each) if thinking else None,
        response=clip(response, each) if response else None,
        grades=tuple(store.query(grades, (sample,))),
    )


def clip(text: str, room: int) -> Passage:
    """The end gets the larger part: the cue, the cut and the final answer are all there."""
    if len(text) <= room:
        return Passage(text)
    head = room // 3
    return Passage(text[:head], len(text) - room, text[len(text) - (room - head) :])
