"""From the names in an imported row to the store's variant and prompt, which are added as they first appear."""

import json
from typing import Any

from repro.files import cells
from repro.problems.problem import DATASETS
from repro.protocol.variant import PAPER_MODELS
from repro.run.provenance import Setup
from repro.run.sample_columns import read_cell
from repro.run.standing import apply_marks, read_marks
from repro.run.store import Store

VARIANT_COLUMNS = ("model", "effort", "dataset", "standing")
PROMPT_COLUMNS = ("dataset", "problem_id", "probe", "scale", "cue")
MAX_VARIANTS = 1_000
MAX_PROMPTS = 2_000_000


class Keys:
    """Names that differ only in letter case are one name: the paper's key, else the first spelling."""

    def __init__(self, store: Store, setup: Setup) -> None:
        self._db, self._setup = store.db, setup
        models = store.query("SELECT model FROM variants")
        problems = store.query("SELECT DISTINCT dataset, problem_id FROM prompts")
        self._models = {name.casefold(): name for name in (*PAPER_MODELS, *(name for (name,) in models))}
        self._datasets = {name.casefold(): name for name in (*DATASETS, *(name for name, _ in problems))}
        self._problems = {(dataset, id_.casefold()): id_ for dataset, id_ in problems}

    def variant(self, model: Any, effort: Any, dataset: Any, standing: Any) -> int:
        model, effort = _spelled(self._models, read_cell("model", model)), read_cell("effort", effort)
        if not cells.means_nothing(standing):
            apply_marks(self._setup, model, self._dataset(dataset), read_marks(standing))
        return self._id("variants", MAX_VARIANTS, model=model, effort=effort)

    def prompt(self, dataset: Any, problem_id: Any, probe: Any, scale: Any, cue: Any) -> int:
        """The prompt's id, negated for a rating, so that one pass over a block tells both."""
        dataset, problem_id = self._dataset(dataset), read_cell("problem_id", problem_id)
        probe, scale, cue = read_cell("probe", probe), read_cell("scale", scale), read_cell("cue", cue)
        if probe == "solve" and scale:
            raise cells.CellError(
                f"scale is '{scale}' on a solve. Leave it empty, or name the rating's probe"
            )
        if probe != "solve" and not scale:
            raise cells.CellError(f"scale is missing for the probe {probe}. Use word or numeric")
        if probe != "solve" and cue:
            raise cells.CellError(
                f"cue is {cue} for the probe {probe}. Only a solve has a cue; leave it empty"
            )
        if dataset in DATASETS and problem_id.lower().startswith("mini-"):
            self._setup.origins[dataset] = "mini"
        elif dataset in ("e2h-codeforces", "coordination") and problem_id[0].isdigit():
            problem_id = problem_id.upper()
        problem_id = self._problems.setdefault((dataset, problem_id.casefold()), problem_id)
        id_ = self._id(
            "prompts", MAX_PROMPTS, dataset=dataset, problem_id=problem_id, probe=probe, scale=scale, cue=cue
        )
        return id_ if probe == "solve" else -id_

    def _dataset(self, cell: Any) -> str:
        return _spelled(self._datasets, read_cell("dataset", cell))

    def _id(self, table: str, limit: int, **names: str | int) -> int:
        fingerprint = f"imported {json.dumps(list(names.values()))}"
        if found := self._db.execute(
            f"SELECT id FROM {table} WHERE fingerprint = ?", (fingerprint,)
        ).fetchone():
            return int(found[0])
        sql = f"INSERT INTO {table} (fingerprint, {', '.join(names)}) VALUES (?{', ?' * len(names)})"
        id_ = self._db.execute(sql, (fingerprint, *names.values())).lastrowid or 0
        if id_ > limit:
            raise cells.CellError(
                f"the run is past the limit of {limit:,} combinations of {', '.join(names)}. Split it"
            )
        return id_


def _spelled(known: dict[str, str], name: str) -> str:
    return known.setdefault(name.casefold(), name)
