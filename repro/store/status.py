"""How far a run has come."""

import json

import pandas as pd

from repro.store.database import Store
from repro.store.provenance import Setup, read_setup
from repro.store.samples import outstanding, stored_trials

_COUNTS = """
    SELECT variant, count(*) AS stored, total(finish IS 'length') AS truncated,
           total(finish IS 'refused') AS refused, total(cut) AS cut,
           total(probe = 'solve' AND NOT EXISTS (
               SELECT 1 FROM grades WHERE sample = s.id AND grading = 'default' AND correct IS NOT NULL
           )) AS ungraded,
           total(prompt_tokens) AS prompt_tokens, total(thinking_tokens) AS thinking_tokens,
           total(answer_tokens) AS answer_tokens, total(dollars) AS dollars,
           group_concat(DISTINCT served_model) AS served_by
    FROM current_samples s WHERE ? IS NULL OR trial < iif(probe = 'solve', ?, ?) GROUP BY variant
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

    `stored`, `missing` (asked for and not yet drawn; a decided vote lacks nothing), `truncated`, `refused`,
    `cut` and `ungraded` count samples. Then come `prompt_tokens`, `thinking_tokens`, `answer_tokens`, `dollars`,
    and `served_by`, the models that answered.
    """
    setup = read_setup(store) or Setup()
    variants = store.query("SELECT id, model, effort, asked FROM variants WHERE current ORDER BY id")
    probes = dict(store.query("SELECT id, probe FROM prompts WHERE current"))
    planned = pd.DataFrame(
        [
            (id_, model, effort, _missing(store, setup, id_, asked, probes))
            for id_, model, effort, asked in variants
        ],
        columns=["variant", "model", "effort", "missing"],
    )
    counts = pd.read_sql_query(_COUNTS, store.db, params=(setup.trials, setup.trials, setup.ratings))
    table = planned.merge(counts, how="left", on="variant").drop(columns="variant")
    whole = [name for name in table.columns if name not in ("model", "effort", "dollars", "served_by")]
    types = dict.fromkeys(whole, "int64") | {"dollars": "float64"}
    return table.fillna(dict.fromkeys(types, 0) | {"served_by": ""}).astype(types)


def grading_status(store: Store) -> pd.DataFrame:
    """For each `model` and `effort` with samples: how many `solutions` and `ratings` it has, how many `programs`
    the judge took, how many replies held `no_program`, and how many solutions are `graded` and `correct`."""
    setup = read_setup(store) or Setup()
    return pd.read_sql_query(_GRADED, store.db, params=(setup.trials, setup.trials, setup.ratings))


def failure_reasons(store: Store) -> dict[str, int]:
    """Why samples that were tried are still missing, commonest first."""
    return dict(
        store.query(
            """SELECT reason, count(*) FROM failures JOIN variants v ON v.id = variant JOIN prompts p ON p.id = prompt
               WHERE v.current AND p.current GROUP BY 1 ORDER BY 2 DESC LIMIT 10"""
        )
    )


def _missing(store: Store, setup: Setup, variant: int, asked: str, probes: dict[int, str]) -> int:
    if not (setup.trials and setup.ratings):
        return 0  # an imported table has no plan to fall short of
    held = stored_trials(store, variant)
    solves = ((prompt, probes[prompt] == "solve") for prompt in json.loads(asked) if prompt in probes)
    return sum(
        outstanding(held.get(prompt, {}), setup.trials if solve else setup.ratings, whole=solve)
        for prompt, solve in solves
    )
