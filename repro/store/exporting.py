"""A run's current samples as a sample table, in a file or a DataFrame."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from repro.core.errors import ReproError
from repro.core.tables.cells import guarded
from repro.core.tables.reading import format_of
from repro.core.tables.writing import write_table
from repro.store.database import Store, read_run
from repro.store.provenance import Setup, read_setup
from repro.store.sample_details import SampleDetails
from repro.store.sample_table import COLUMNS, DETAILS, UNKNOWN, standing_of

if TYPE_CHECKING:
    import pandas as pd

type Escape = Callable[[str], str | None]

_NUMBERS = {
    "trial": "trial", "rating": "rating", "correct": "ours.correct", "correct_authors": "theirs.correct",
    "thinking_tokens": "thinking_tokens", "answer_tokens": "answer_tokens", "cut": "cut",
    "correct_published": "published.correct", "redrawn": "nullif(redrawn, 0)",
}  # fmt: skip
_FLAGS = ("correct", "correct_authors", "correct_published", "cut")
_WORDS = {
    "served_model": "served_model", "finish": "finish",
    "verdict": "iif(ours.verdict = 'imported', nullif(ours.reason, ''), ours.verdict)",
    "reason": "iif(ours.verdict = 'imported', NULL, nullif(ours.reason, ''))",
}  # fmt: skip
_TEXTS = ("thinking", "response", "prompt", "extracted")
_TYPES = dict.fromkeys((*_NUMBERS, "cue"), pa.int32()) | dict.fromkeys(_FLAGS, pa.bool_())
_TYPES["label_mass"] = pa.float64()
SCHEMA = pa.schema((name, _TYPES.get(name, pa.large_string())) for name in (*COLUMNS, *DETAILS))
_RECORD = np.dtype(
    [(name, "i8") for name in ("id", "variant", "prompt", *_NUMBERS)]
    + [("label_mass", "f8"), *((name, "O") for name in _WORDS)]
)
# CROSS JOIN fixes the order of the joins, so that samples are read by their id and never sorted.
_SQL = f"""
    SELECT s.id, variant, prompt, {", ".join(f"ifnull({sql}, {UNKNOWN})" for sql in _NUMBERS.values())},
           label_mass, {", ".join(_WORDS.values())}
    FROM samples s CROSS JOIN variants v ON v.id = variant CROSS JOIN prompts p ON p.id = prompt
    LEFT JOIN grades ours ON ours.sample = s.id AND ours.grading = 'default'
    LEFT JOIN grades theirs ON theirs.sample = s.id AND theirs.grading = 'authors'
    LEFT JOIN grades published ON published.sample = s.id AND published.grading = 'published'
    LEFT JOIN draws ON draws.sample = s.id
    WHERE v.current AND p.current AND ifnull(trial < iif(probe = 'solve', ?, ?), 1) ORDER BY s.id
"""


def export_table(folder: Path, file: Path) -> int:
    """The file's name gives its format. Returns the number of rows."""
    escape: Escape = _csv_cell if format_of(file) == "csv" else str
    with read_run(folder) as store:
        if not store.query("SELECT 1 FROM current_samples LIMIT 1"):
            raise ReproError(f"The run in {folder} has no samples yet. `repro reproduce` draws them.")
        return write_table(file, SCHEMA, _batches(store, text=True, escape=escape))


def sample_table(store: Store, text: bool) -> pd.DataFrame:
    """The columns of an export, with `_TEXTS` only if `text`. An empty cell is NA."""
    import pandas as pd

    table = pa.Table.from_batches(_batches(store, text, str), SCHEMA)
    nullable = {pa.bool_(): pd.BooleanDtype(), pa.int32(): pd.Int32Dtype()}
    frame: pd.DataFrame = table.drop_columns([] if text else list(_TEXTS)).to_pandas(
        types_mapper=nullable.get
    )
    return frame


def _csv_cell(text: str) -> str | None:
    """Empty text is written like no text, since that is how it reads back."""
    return guarded(text) or None


def _batches(store: Store, text: bool, escape: Escape) -> Iterator[pa.RecordBatch]:
    setup = read_setup(store) or Setup()
    details = SampleDetails(store, setup.trials)
    names = _Names(store, setup, details, escape)
    text = text and bool(store.query("SELECT 1 FROM texts LIMIT 1"))
    cursor = store.db.execute(_SQL, (setup.trials, setup.ratings))
    while rows := cursor.fetchmany(1_000 if text else 20_000):
        found = np.array(rows, _RECORD)
        columns = names.of(found["variant"], found["prompt"])
        columns |= {name: pa.array(found[name], mask=found[name] == UNKNOWN) for name in _NUMBERS}
        columns |= {name: _strings(found[name].tolist(), escape) for name in _WORDS}
        columns["label_mass"] = pa.array(found["label_mass"], from_pandas=True)
        columns |= (
            _texts(store, details, found, escape) if text else dict.fromkeys(_TEXTS, pa.nulls(len(rows)))
        )
        yield pa.record_batch([columns[field.name].cast(field.type) for field in SCHEMA], schema=SCHEMA)


def _texts(store: Store, details: SampleDetails, found: np.ndarray, escape: Escape) -> dict[str, pa.Array]:
    # A left join keeps the order of `ids`. ORDER BY would copy every text through a sorter.
    sql = "SELECT thinking, response FROM json_each(?) LEFT JOIN texts ON sample = value"
    ids, variants, prompts, trials = (found[name].tolist() for name in ("id", "variant", "prompt", "trial"))
    thinking, responses = zip(*store.query(sql, (json.dumps(ids),)), strict=True)
    extracted = list(map(details.extracted, prompts, responses, strict=True))
    columns = (thinking, responses, details.prompts(variants, prompts, trials), extracted)
    return {name: _strings(column, escape) for name, column in zip(_TEXTS, columns, strict=True)}


def _strings(column: Sequence[str | None], escape: Escape) -> pa.Array:
    written = {cell: cell if cell is None else escape(cell) for cell in set(column)}
    return pa.array(list(map(written.__getitem__, column)), pa.large_string())


class _Names:
    """The columns that follow from a sample's variant and prompt. SQL would make a string for every cell."""

    def __init__(self, store: Store, setup: Setup, details: SampleDetails, escape: Escape) -> None:
        variants = store.query("SELECT id, model, effort, settings FROM variants ORDER BY id")
        prompts = store.query(
            "SELECT id, dataset, problem_id, probe, nullif(scale, ''), nullif(cue, 0) FROM prompts ORDER BY id"
        )
        self._variant_ids, self._prompt_ids = (
            np.array([row[0] for row in rows]) for rows in (variants, prompts)
        )
        self._by_variant = {
            name: _strings([row[at] for row in variants], escape)
            for at, name in enumerate(("model", "effort"), 1)
        }
        self._by_prompt = {
            name: _strings([row[at] for row in prompts], escape)
            for at, name in enumerate(("dataset", "problem_id", "probe", "scale"), 1)
        } | {"cue": pa.array([row[5] for row in prompts], pa.int32())}
        self._by_prompt["gold"] = _strings([details.gold(row[0]) for row in prompts], escape)
        self._datasets, self._dataset_of = np.unique([row[1] for row in prompts], return_inverse=True)
        standings = [
            standing_of(setup, model, json.loads(settings or "{}"), dataset)
            for _, model, _, settings in variants
            for dataset in self._datasets
        ]
        self._standings = _strings(standings, escape)

    def of(self, variant_ids: np.ndarray, prompt_ids: np.ndarray) -> dict[str, pa.Array]:
        variants, prompts = (
            self._variant_ids.searchsorted(variant_ids),
            self._prompt_ids.searchsorted(prompt_ids),
        )
        return {
            **{name: column.take(variants) for name, column in self._by_variant.items()},
            **{name: column.take(prompts) for name, column in self._by_prompt.items()},
            "standing": self._standings.take(variants * len(self._datasets) + self._dataset_of[prompts]),
        }
