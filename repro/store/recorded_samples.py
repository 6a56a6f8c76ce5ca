"""A recording's samples in a run, and how they compare with the table that the kit ships."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from repro.protocol.recordings import Measurements, Recording, SampleKey, shipped_measurements
from repro.store.database import Store
from repro.store.importing import ImportedIds
from repro.store.provenance import Setup
from repro.store.recorded_files import RecordedOutput

TIMED_OUT = "time_limit"

_HELD = """
    SELECT s.id, t.response NOT NULL AND ours.correct NOT NULL AND ours.verdict != 'imported',
           model, effort, problem_id, cue, trial,
           thinking_tokens, answer_tokens, cut, finish, served_model, published.correct, ours.correct, ours.verdict
    FROM current_samples s LEFT JOIN texts t ON t.sample = s.id
    LEFT JOIN grades ours ON ours.sample = s.id AND ours.grading = 'default'
    LEFT JOIN grades published ON published.sample = s.id AND published.grading = 'published'
"""


class _Held(NamedTuple):
    id: int
    judged_here: bool
    """The run has its text, and judged it."""
    measurements: Measurements


def _held(store: Store) -> dict[SampleKey, _Held]:
    return {
        SampleKey(*row[2:7]): _Held(row[0], bool(row[1]), Measurements(*row[7:]))
        for row in store.query(_HELD)
    }


class RecordedWriter:
    """Use it inside a transaction. What the run has judged itself is never given up for the shipped table."""

    def __init__(self, store: Store, recording: Recording, setup: Setup) -> None:
        self._db, self._held = store.db, _held(store)
        ids = ImportedIds(store, setup)
        self._variant = cache(lambda model, effort: ids.variant(model, effort, recording.dataset, None))
        self._prompt = cache(
            lambda problem_id, cue: ids.prompt(recording.dataset, problem_id, None, None, cue)
        )

    def add_measurements(self, table: Mapping[SampleKey, Measurements]) -> int:
        """Returns how many samples were new or changed."""
        changed = 0
        for key, measurements in table.items():
            held = self._held.get(key)
            if not (held and (held.judged_here or held.measurements == measurements)):
                self._replace(key, measurements)
                changed += 1
        return changed

    def add_outputs(self, outputs: Iterable[RecordedOutput]) -> None:
        """An output that the run already holds keeps its verdict, so that judging resumes."""
        for output in outputs:
            if not self._holds(output):
                sample = self._replace(output.key, output.measurements)
                self._db.execute(
                    "INSERT INTO texts VALUES (?, ?, ?)", (sample, output.thinking, output.response)
                )
                self._db.execute(
                    "UPDATE prompts SET messages = ? WHERE id = ?",
                    (json.dumps(output.prompt), self._prompt(output.key.problem_id, output.key.cue)),
                )

    def _holds(self, output: RecordedOutput) -> bool:
        held = self._held.get(output.key)
        if not held or held.measurements._replace(correct=None, verdict=None) != output.measurements:
            return False
        texts = self._db.execute("SELECT thinking, response FROM texts WHERE sample = ?", (held.id,))
        return bool(texts.fetchone() == (output.thinking, output.response))

    def _replace(self, key: SampleKey, found: Measurements) -> int:
        if held := self._held.get(key):
            for table, column in (("grades", "sample"), ("texts", "sample"), ("samples", "id")):
                self._db.execute(f"DELETE FROM {table} WHERE {column} = ?", (held.id,))
        identity = (self._variant(key.model, key.effort), self._prompt(key.problem_id, key.cue), key.trial)
        [sample] = self._db.execute(
            """INSERT INTO samples (variant, prompt, trial, thinking_tokens, answer_tokens, cut, finish, served_model)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING id""",
            (
                *identity,
                found.thinking_tokens,
                found.answer_tokens,
                found.cut,
                found.finish,
                found.served_model,
            ),
        ).fetchone()
        grades = (
            ("published", found.correct_published, "imported"),
            ("default", found.correct, found.verdict),
        )
        self._db.executemany(
            "INSERT INTO grades (sample, grading, correct, verdict) VALUES (?, ?, ?, ?)",
            [(sample, *grade) for grade in grades if grade[1] is not None],
        )
        return int(sample)


@dataclass(frozen=True)
class TableCheck:
    """A run's samples against the shipped table."""

    shipped: int
    judged_here: int
    unjudged: int
    """Samples with no verdict to compare."""
    timing: tuple[str, ...]
    """Programs that pass on one side and run out of time on the other, which a processor's speed can decide."""
    differing: tuple[str, ...]
    """Every other sample that differs."""


def check_table(store: Store, recording: Recording) -> TableCheck:
    shipped, held = shipped_measurements(recording), _held(store)
    timing: list[str] = []
    differing: list[str] = []
    for key, (_, _, ours) in held.items():
        if key not in shipped:
            differing.append(f"{key}: the table has no such sample")
        elif changed := _changed(ours, theirs := shipped[key]):
            slow = changed == ["correct"] and TIMED_OUT in (ours.verdict, theirs.verdict)
            words = (
                f"{name} is {_shown(ours, name)} here and {_shown(theirs, name)} there" for name in changed
            )
            (timing if slow else differing).append(f"{key}: {', '.join(words)}")
    return TableCheck(
        shipped=len(shipped),
        judged_here=sum(sample.judged_here for sample in held.values()),
        unjudged=sum(
            None in (held[key].measurements.correct, shipped[key].correct) for key in held.keys() & shipped
        ),
        timing=tuple(timing),
        differing=tuple(differing),
    )


def _changed(ours: Measurements, theirs: Measurements) -> list[str]:
    """A program with two faults can be reported under either, so only whether it passes is compared."""
    if ours == theirs:
        return []
    skipped = ("verdict", "correct") if None in (ours.correct, theirs.correct) else ("verdict",)
    return [
        name for name, a, b in zip(ours._fields, ours, theirs, strict=True) if a != b and name not in skipped
    ]


def _shown(measurements: Measurements, name: str) -> str:
    value = getattr(measurements, name)
    if value is None:
        return "unknown"
    text = str(bool(value)).lower() if name == "cut" or name.startswith("correct") else str(value)
    return f"{text} ({measurements.verdict})" if name == "correct" else text
