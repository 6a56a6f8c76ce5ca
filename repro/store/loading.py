"""A stored run, as the analysis takes it."""

import json
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from repro.core.datasets import DATASETS
from repro.core.run_data import RunData
from repro.grading.thinking import CLOSING
from repro.store.database import Store
from repro.store.provenance import Setup, read_setup
from repro.store.status import unfinished_samples

_NUMBERS = np.dtype(
    [("sample_id", "i8"), ("variant", "i4"), ("prompt", "i4"), ("trial", "i4")]
    + [(name, "f4") for name in ("rating", "correct", "correct_authors", "correct_published")]
    + [(name, "f4") for name in ("thinking_tokens", "answer_tokens")]
    + [("cut", "?"), ("truncated", "?")]
)
_DRAWS = np.dtype([("sample", "i8"), ("label_mass", "f4"), ("redrawn", "i2")])
_NUMBERS_SQL = """
    SELECT s.id, s.variant, s.prompt, s.trial, s.rating, ours.correct, theirs.correct, published.correct,
           s.thinking_tokens, s.answer_tokens, s.cut IS 1, s.finish IS 'length'
    FROM samples s
    LEFT JOIN grades ours ON ours.sample = s.id AND ours.grading = 'default'
    LEFT JOIN grades theirs ON theirs.sample = s.id AND theirs.grading = 'authors'
    LEFT JOIN grades published ON published.sample = s.id AND published.grading = 'published'
"""
_UNANSWERED_SQL = """
    SELECT sample FROM grades
    WHERE grading = 'default' AND iif(verdict = 'imported', reason, verdict) IN ('no_answer', 'no_program')
"""
_LENGTHS_SQL = """
    SELECT dataset, problem_id, length(json_extract(body, '$.question'))
           + (SELECT total(length(json_extract(value, '$[1]'))) FROM json_each(body, '$.preamble'))
    FROM problems
"""


def load_run_data(store: Store) -> RunData:
    """The functions on the result read from the store, so they work only while that is open."""
    setup = read_setup(store) or Setup()
    samples = _samples(store, setup)
    variants = [json.loads(s) for (s,) in store.query("SELECT settings FROM variants WHERE current") if s]
    problems = store.query(
        """SELECT dataset, problem_id, rating
           FROM (SELECT dataset, problem_id, min(id) AS first FROM prompts WHERE current GROUP BY 1, 2)
           LEFT JOIN problems USING (dataset, problem_id) ORDER BY position, first"""
    )

    def texts(ids: Sequence[int]) -> Iterator[tuple[int, str | None, str | None]]:
        wanted = json.dumps([int(i) for i in ids])
        return store.db.execute(
            "SELECT * FROM texts WHERE sample IN (SELECT value FROM json_each(?))", (wanted,)
        )

    @cache
    def overran() -> list[int]:
        sql = """SELECT id, response FROM samples JOIN texts ON sample = id
                 WHERE rating IS NULL AND (cut OR thinking_tokens = 0) AND response NOT NULL"""
        return [id_ for id_, response in store.db.execute(sql) if CLOSING.search(response)]

    return RunData(
        samples=samples,
        problems=pd.DataFrame(problems, columns=["dataset", "problem_id", "rating"]).astype(
            {"rating": float}
        ),
        paper_datasets=frozenset(key for key in DATASETS if setup.origins.get(key) not in ("mini", "user")),
        imported=setup.imported,
        paper_protocol=setup.paper_protocol,
        substitutes=setup.substitutes | {v["model"]: v["stands_for"] for v in variants if v["stands_for"]},
        rehearsal=setup.rehearsal or any(v["rehearsal"] for v in variants),
        demonstration=setup.demonstration,
        training=store.get("run", "training") or {},
        unfinished=unfinished_samples(store, setup),
        texts=texts,
        trials=setup.trials,
        ratings=setup.ratings,
        budgets={(v["model"], v["effort"]): v["budget"] for v in variants},
        unanswered=cache(lambda: [sample for (sample,) in store.query(_UNANSWERED_SQL)]),
        overran=overran,
        lengths=lambda: {(dataset, id_): size for dataset, id_, size in store.query(_LENGTHS_SQL) if size},
    )


def _samples(store: Store, setup: Setup) -> pd.DataFrame:
    """Names are joined on here, since SQL would make a Python string for each of millions of cells."""
    numbers = np.fromiter(store.db.execute(_NUMBERS_SQL), _NUMBERS)
    variants = _lookup(store, "variants", ["model", "effort"])
    prompts = _lookup(store, "prompts", ["dataset", "problem_id", "probe", "scale", "cue"])
    at_variant, at_prompt = (
        variants.index.get_indexer(pd.Index(numbers["variant"])),
        prompts.index.get_indexer(pd.Index(numbers["prompt"])),
    )
    keep = (at_variant >= 0) & (at_prompt >= 0)
    if setup.trials and setup.ratings and keep.any():
        limits = np.where(prompts["probe"] == "solve", setup.trials, setup.ratings)
        keep &= numbers["trial"] < limits[at_prompt]
    columns: dict[Hashable, Any] = {
        "sample_id": numbers["sample_id"][keep],
        **{name: column.array.take(at_variant[keep]) for name, column in variants.items()},
        **{name: column.array.take(at_prompt[keep]) for name, column in prompts.items()},
        **{name: numbers[name][keep] for name in (_NUMBERS.names or ())[3:]},
    }
    return pd.DataFrame(columns | _draws(store, columns["sample_id"]), copy=False)


def _draws(store: Store, ids: np.ndarray) -> dict[Hashable, np.ndarray]:
    """Few samples have a row, so a join would cost more than it gives."""
    rows = np.fromiter(store.db.execute("SELECT * FROM draws"), _DRAWS)
    at = pd.Index(rows["sample"]).get_indexer(pd.Index(ids))
    padded = np.append(rows, np.array((0, np.nan, 0), _DRAWS))  # which is where -1 points
    return {name: padded[name][at] for name in ("label_mass", "redrawn")}


def _lookup(store: Store, table: str, columns: list[str]) -> pd.DataFrame:
    rows = store.query(f"SELECT id, {', '.join(columns)} FROM {table} WHERE current")
    frame = pd.DataFrame(rows, columns=["id", *columns]).set_index("id")
    return frame.astype({name: "int8" if name == "cue" else "category" for name in columns})
