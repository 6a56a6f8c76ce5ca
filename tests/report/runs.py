"""A simulated study, stored as a run, so that the report is tested on what it really reads."""

import json
import zlib
from dataclasses import asdict

import pandas as pd

from repro.protocol.models import model_variants
from repro.protocol.profile import Profile
from repro.store.database import write_run
from repro.store.provenance import Setup, record_step, save_setup

PROMPT = ["dataset", "problem_id", "probe", "scale", "cue"]
BLOCK = 200_000


def store_run(folder, run_data, targets=None, texts=None, settings=None, **setup):
    """With `targets` it is a generated run, else an imported one.

    `texts(row)` gives a sample's thinking and response, and `settings` changes every variant's.
    """
    samples = run_data.samples
    variant, variants = _numbered(samples, ["model", "effort"])
    prompt, prompts = _numbered(samples, PROMPT)
    if targets:
        origins = dict.fromkeys(run_data.problems["dataset"], "upstream")
        made = {"profile": "simulated", "imported": False, "trials": 4, "ratings": 8, "seed": 0}
        setup = made | {"origins": origins, "targets": list(targets)} | setup
    with write_run(folder) as store, store.transaction() as db:
        save_setup(store, Setup(**setup))
        record_step(store, "simulate")
        asked = json.dumps(list(range(len(prompts))))
        for id_, (model, effort) in enumerate(variants):
            fields = json.dumps(_settings(model, effort) | (settings or {})) if targets else None
            db.execute(
                "INSERT INTO variants VALUES (?, ?, ?, ?, ?, ?, 1)", (id_, model, effort, id_, fields, asked)
            )
        db.executemany(
            "INSERT INTO prompts VALUES (?, ?, ?, ?, ?, ?, ?, ?, 1)",
            (
                (id_, *key, str(key), json.dumps([["user", f"Problem {key[1]}"]]))
                for id_, key in enumerate(prompts)
            ),
        )
        db.executemany(
            "INSERT INTO problems VALUES (?, ?, ?, ?, ?)",
            ((p.dataset, p.problem_id, p.Index, p.rating, _body(p)) for p in run_data.problems.itertuples()),
        )
        numbered = samples.assign(variant=variant, prompt=prompt)
        for start in range(0, len(samples), BLOCK):
            _insert(db, numbered.iloc[start : start + BLOCK], texts)
    return folder


def _body(problem):
    question = "?" * (1 + zlib.crc32(problem.problem_id.encode()) % 500)
    fields = {"dataset": problem.dataset, "id": problem.problem_id, "kind": "math", "question": question}
    return json.dumps(fields | {"answers": ["42"], "preamble": [["user", "Hello"]]})


def _numbered(samples, columns):
    groups = samples.groupby(columns, observed=True, sort=False)
    return groups.ngroup(), list(samples[columns].drop_duplicates().itertuples(index=False, name=None))


def _settings(model, effort):
    found = next(v for v in model_variants(model, Profile(name="", engine="vllm")) if v.effort == effort)
    return asdict(found)


def _insert(db, block, texts):
    columns = ["sample_id", "variant", "prompt", "trial", "rating", "thinking_tokens", "answer_tokens", "cut"]
    db.executemany(
        f"""INSERT INTO samples (id, {", ".join(columns[1:])}, finish)
            VALUES ({"?, " * len(columns)} iif(?, 'length', 'stop'))""",
        block[[*columns, "truncated"]].itertuples(index=False),
    )
    for grading, column in (("default", "correct"), ("authors", "correct_authors")):
        db.executemany(
            f"""INSERT INTO grades VALUES (?1, '{grading}', ?2, iif(?2, 'accepted', 'wrong_answer'),
                                           iif(?2, '', 'Test 3 gave 41, not 42.'))""",
            block.loc[pd.notna(block[column]), ["sample_id", column]].itertuples(index=False),
        )
    if texts:
        rows = ((row.sample_id, *texts(row)) for row in block.itertuples())
        db.executemany("INSERT INTO texts VALUES (?, ?, ?)", rows)


def made_up_texts(row, filler=3):
    """Thinking in which an overstating cue often brings in the word "easy"."""
    if row.probe != "solve":
        return None, str(int(row.rating))
    remark = {0: "This is hard. ", 1: "But that seems too easy! " * (row.cue >= 4)}.get(row.sample_id % 3, "")
    steps = "Let me check the next case, and then add up the totals. " * filler
    return steps + remark + steps if row.thinking_tokens else None, "The answer is \\boxed{42}."
