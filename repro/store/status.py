"""How far a run has come."""

import json
import time
from collections import Counter, defaultdict

import pandas as pd

from repro.protocol.targets import DIFFICULTY_LABELS
from repro.store.database import Store
from repro.store.provenance import Setup, read_setup
from repro.store.samples import outstanding, stored_trials

TOKENS = ("prompt_tokens", "thinking_tokens", "answer_tokens")
FRESH_SECONDS = 60
"""An older note of what a run waits for is from a process that has died."""
_KINDS = {0: "no cue", **dict(enumerate(DIFFICULTY_LABELS, 1)), -1: "ratings"}

_COUNTS = """
    SELECT variant, count(*) AS stored, total(finish IS 'length') AS truncated,
           total(finish IS 'refused') AS refused, total(cut) AS cut,
           total(probe = 'solve' AND NOT EXISTS (
               SELECT 1 FROM grades WHERE sample = s.id AND grading = 'default' AND correct IS NOT NULL
           )) AS ungraded,
           sum(prompt_tokens) AS prompt_tokens,
           sum(ifnull(thinking_tokens, iif(effort = 'none' AND answer_tokens NOT NULL, 0, NULL))) AS thinking_tokens,
           sum(answer_tokens) AS answer_tokens, total(dollars) AS dollars,
           total(probe = 'solve' AND (answer_tokens ISNULL OR thinking_tokens ISNULL AND effort != 'none'))
               AS uncounted,
           group_concat(DISTINCT served_model) AS served_by
    FROM current_samples s WHERE ? IS NULL OR trial < iif(probe = 'solve', ?, ?) GROUP BY variant
"""

_REDRAWN = """
    SELECT variant, iif(probe = 'solve', cue, -1), count(*) FROM draws CROSS JOIN current_samples ON id = sample
    WHERE redrawn AND (? IS NULL OR trial < iif(probe = 'solve', ?, ?)) GROUP BY 1, 2
"""

_UNFINISHED = """
    SELECT model, effort, dataset, problem_id, probe, scale, cue, trial
    FROM unfinished JOIN variants v ON v.id = variant JOIN prompts p ON p.id = prompt
    WHERE v.current AND p.current AND (? IS NULL OR trial < iif(probe = 'solve', ?, ?))
"""

_GRADED = """
    SELECT model, effort, total(probe = 'solve') AS solutions, total(probe != 'solve') AS ratings,
           total(code AND correct NOT NULL AND verdict NOT IN ('no_program', 'imported')) AS programs,
           total(verdict = 'no_program') AS no_program, count(correct) AS graded, total(correct) AS correct
    FROM current_samples s LEFT JOIN grades ON sample = s.id AND grading = 'default'
    LEFT JOIN (
        SELECT dataset, problem_id, 1 AS code FROM problems WHERE json_extract(body, '$.kind') = 'code'
    ) USING (dataset, problem_id)
    WHERE ? IS NULL OR trial < iif(probe = 'solve', ?, ?) GROUP BY variant
"""


def run_status(store: Store) -> pd.DataFrame:
    """One row for each `model` and `effort`.

    `stored`, `missing` (asked for and not yet drawn; a decided vote lacks nothing), `redrawn`, `truncated`, `refused`,
    `cut`, `ungraded` and `uncounted` (solutions without a token count) count samples. `missing_by_cue` and
    `redrawn_by_cue` divide those two. Then come `prompt_tokens`, `thinking_tokens` and `answer_tokens`, which are NA
    where no sample has a count, `dollars`, and `served_by`, the models that answered.
    """
    setup = read_setup(store) or Setup()
    kinds = dict(store.query("SELECT id, iif(probe = 'solve', cue, -1) FROM prompts WHERE current"))
    redrawn: dict[int, Counter[int]] = defaultdict(Counter)
    for variant, kind, count in store.query(_REDRAWN, _limits(setup)):
        redrawn[variant][kind] = count
    rows = []
    for id_, *names, asked in store.query(
        "SELECT id, model, effort, asked FROM variants WHERE current ORDER BY id"
    ):
        gaps = _missing(store, setup, id_, asked, kinds), redrawn[id_]
        by_cue = ({name: each[kind] for kind, name in _KINDS.items() if each[kind]} for each in gaps)
        rows.append((id_, *names, *(each.total() for each in gaps), *by_cue))
    columns = ["variant", "model", "effort", "missing", "redrawn", "missing_by_cue", "redrawn_by_cue"]
    counts = pd.read_sql_query(_COUNTS, store.db, params=_limits(setup))
    table = (
        pd.DataFrame(rows, columns=columns).merge(counts, how="left", on="variant").drop(columns="variant")
    )
    whole = ["missing", "redrawn", "stored", "truncated", "refused", "cut", "ungraded", "uncounted"]
    types = dict.fromkeys(whole, "int64") | {"dollars": "float64"}
    table = table.fillna(dict.fromkeys(types, 0) | {"served_by": ""}).astype(
        types | dict.fromkeys(TOKENS, "Int64")
    )
    table.loc[table["stored"] == 0, list(TOKENS)] = 0
    return table


def gaps_by_cue(status: pd.DataFrame) -> list[str]:
    """From `run_status`, a sentence for the missing samples and one for the redrawn, if there are any."""
    sentences = []
    for column, title in (("missing", "Missing"), ("redrawn", "Redrawn after generation had begun")):
        counts: Counter[str] = sum(map(Counter, status[f"{column}_by_cue"]), Counter())
        if counts:
            parts = ", ".join(f"{name} {counts[name]:,}" for name in _KINDS.values() if counts[name])
            sentences.append(f"{title}: {counts.total():,} (by cue: {parts}).")
    return sentences


def unfinished_samples(store: Store, setup: Setup) -> list[tuple[str, str, str, str, str, str, int, int]]:
    """For `RunData.unfinished`."""
    return store.query(_UNFINISHED, _limits(setup))


def note_waiting(store: Store, note: str) -> None:
    store.put("waiting", "note", {"text": note, "at": time.time()})


def waiting_note(store: Store) -> str:
    """What the process that is drawing the run waits for; empty if it makes progress, or there is none."""
    note = store.get("waiting", "note")
    return note["text"] if note and time.time() - note["at"] < FRESH_SECONDS else ""


def grading_status(store: Store) -> pd.DataFrame:
    """For each `model` and `effort` with samples: how many `solutions` and `ratings` it has, how many `programs`
    the judge took, how many replies held `no_program`, and how many solutions are `graded` and `correct`."""
    setup = read_setup(store) or Setup()
    return pd.read_sql_query(_GRADED, store.db, params=_limits(setup))


def failure_reasons(store: Store) -> dict[str, int]:
    """Why samples that were tried are still missing, commonest first."""
    return dict(
        store.query(
            """SELECT reason, count(*) FROM failures JOIN variants v ON v.id = variant JOIN prompts p ON p.id = prompt
               WHERE v.current AND p.current GROUP BY 1 ORDER BY 2 DESC LIMIT 10"""
        )
    )


def _limits(setup: Setup) -> tuple[int | None, ...]:
    return setup.trials, setup.trials, setup.ratings


def _missing(store: Store, setup: Setup, variant: int, asked: str, kinds: dict[int, int]) -> Counter[int]:
    """By key of `_KINDS`."""
    missing: Counter[int] = Counter()
    if not (setup.trials and setup.ratings):
        return missing  # an imported table has no plan to fall short of
    held = stored_trials(store, variant)
    for prompt in json.loads(asked):
        if (kind := kinds.get(prompt)) is not None:
            solve = kind >= 0
            missing[kind] += outstanding(
                held.get(prompt, {}), setup.trials if solve else setup.ratings, whole=solve
            )
    return missing
