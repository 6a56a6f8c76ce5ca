"""A sample table into a run: all of its rows, or none."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, compress
from pathlib import Path
from typing import Any

from repro.core.datasets import DATASETS
from repro.core.errors import ReproError
from repro.core.files import digest
from repro.core.tables import cells
from repro.core.tables.faults import RowError
from repro.core.tables.reading import format_of, read_blocks
from repro.core.tables.shape import Block
from repro.protocol.models import PAPER_MODELS
from repro.store.database import FILE_NAME, Store, holds_run, read_run, write_run
from repro.store.provenance import Setup, read_setup, record_step, save_setup
from repro.store.sample_table import SHAPE, UNKNOWN, CachedReader, apply_marks, read_cell, read_marks

_MEASURES = ("rating", "thinking_tokens", "answer_tokens", "served_model", "cut", "finish")
_GRADES = {"correct": "default", "correct_authors": "authors", "correct_published": "published"}
_DRAWS = {"label_mass": UNKNOWN, "redrawn": 0}
"""With the value that needs no row."""
_TEXTS = ("thinking", "response")
_CACHE_KIB = 64 * 1024

VARIANT_COLUMNS = ("model", "effort", "dataset", "standing")
PROMPT_COLUMNS = ("dataset", "problem_id", "probe", "scale", "cue")
MAX_VARIANTS = 1_000
MAX_PROMPTS = 2_000_000


def import_table(file: Path, folder: Path) -> int:
    """Adds the rows to a new run, or to one that was itself imported. Returns how many there were."""
    blocks = read_blocks(file, SHAPE)
    first = next(blocks)  # a file that can't be read is refused before a folder is made
    had_folder, had_run, ours = folder.exists(), holds_run(folder), False
    try:
        with write_run(folder) as store, store.transaction():
            setup = read_setup(store)
            if setup and not setup.imported:
                raise ReproError(
                    f"{folder} holds {'recorded' if setup.recording else 'generated'} samples, which imported ones "
                    "must not mix with. Name a new folder with --run."
                )
            ours = not had_run and not setup
            importer = _Importer(store, setup or Setup(), bool(file.suffix) and format_of(file) == "csv")
            count = sum(map(importer.add, chain([first], blocks)))
            save_setup(store, importer.setup)
            record_step(
                store, "import", file=file.name, sha256=digest(file) if file.is_file() else None, rows=count
            )
            return count
    except BaseException:
        if ours:  # an empty run left behind would look like a finished import
            for name in (FILE_NAME, ".lock"):
                (folder / name).unlink(missing_ok=True)
            if not had_folder:
                with suppress(OSError):
                    folder.rmdir()
        raise


def count_ungraded(folder: Path) -> int:
    """How many solutions have a reply to grade and no grade."""
    with read_run(folder) as store:
        [(count,)] = store.query(
            """SELECT count(*) FROM texts t CROSS JOIN samples s ON s.id = t.sample JOIN prompts p ON p.id = prompt
               WHERE probe = 'solve'
               AND NOT EXISTS (SELECT 1 FROM grades WHERE sample = s.id AND grading = 'default')"""
        )
    return int(count)


class _Importer:
    def __init__(self, store: Store, setup: Setup, from_csv: bool) -> None:
        self.setup, self._db, self._from_csv = setup, store.db, from_csv
        self._db.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        keys = ImportedIds(store, setup)
        self._variants, self._prompts = (
            CachedReader(VARIANT_COLUMNS, keys.variant),
            CachedReader(PROMPT_COLUMNS, keys.prompt),
        )
        self._values = {
            name: CachedReader([name], partial(read_cell, name))
            for name in ("trial", *_MEASURES, *_GRADES, *_DRAWS, "verdict")
        }
        self._next = self._first = store.query("SELECT ifnull(max(id), 0) + 1 FROM samples")[0][0]

    def add(self, block: Block) -> int:
        ids = range(self._next, self._next + len(block.numbers))
        self._next = ids.stop
        variants, signed = self._variants.of(block), self._prompts.of(block)
        solves = [prompt > 0 for prompt in signed]
        given = ["trial", *(name for name in self._values if name in block.columns and name != "trial")]
        values = {name: self._values[name].of(block) for name in given}
        _check_ratings(block, solves, values.get("rating"))
        samples = {"id": ids, "variant": variants, "prompt": list(map(abs, signed)), "trial": values["trial"]}
        samples |= {name: values[name] for name in _MEASURES if name in values}
        if self._insert("samples", samples) < len(ids):
            raise self._duplicate(block, samples)
        for name in _GRADES.keys() & values.keys():
            graded = [solve and right != UNKNOWN for solve, right in zip(solves, values[name], strict=True)]
            grades = {"sample": list(compress(ids, graded)), "correct": list(compress(values[name], graded))}
            if (
                name == "correct" and "verdict" in values
            ):  # as the reason, since `imported` must stay the verdict
                grades["reason"] = list(compress(values["verdict"], graded))
            self._insert("grades", grades, grading=_GRADES[name], verdict="imported")
        if values.keys() & _DRAWS:
            draws = {"sample": ids} | {
                name: values.get(name, [plain] * len(ids)) for name, plain in _DRAWS.items()
            }
            told = [mass != UNKNOWN or count for _, mass, count in zip(*draws.values(), strict=True)]
            self._insert("draws", {name: list(compress(column, told)) for name, column in draws.items()})
        self._add_texts(block, ids, solves, values)
        return len(ids)

    def _insert(self, table: str, columns: Mapping[str, Sequence[Any]], **constants: str) -> int:
        """One statement for the block, which is about twice as quick as one for each row."""
        values = list(chain.from_iterable(zip(*columns.values(), strict=True)))
        if not values:
            return 0
        names = ", ".join([*columns, *constants])
        read = [f"nullif(column{at}, {UNKNOWN})" for at in range(1, len(columns) + 1)]
        read += [f"'{constant}'" for constant in constants.values()]
        rows = ", ".join([f"({', '.join('?' * len(columns))})"] * (len(values) // len(columns)))
        sql = f"INSERT OR IGNORE INTO {table} ({names}) SELECT {', '.join(read)} FROM (VALUES {rows})"
        return self._db.execute(sql, values).rowcount

    def _add_texts(self, block: Block, ids: range, solves: list[bool], values: dict[str, list[Any]]) -> None:
        if not block.columns.keys() & _TEXTS:
            return
        thinking, responses = (_texts(block, name, self._from_csv) for name in _TEXTS)
        if self._from_csv and "response" in block.columns:
            # CSV writes an empty reply and a reply that was not kept alike. The other cells tell which it is.
            tokens, correct = (
                values.get(name, [UNKNOWN] * len(ids)) for name in ("answer_tokens", "correct")
            )
            responses = [
                "" if response is None and solve and (count == 0 or count == right == UNKNOWN) else response
                for response, solve, count, right in zip(responses, solves, tokens, correct, strict=True)
            ]
        rows = zip(ids, thinking, responses, strict=True)
        self._db.executemany(
            "INSERT INTO texts VALUES (?, ?, ?)", [row for row in rows if row[1:] != (None, None)]
        )

    def _duplicate(self, block: Block, samples: dict[str, Sequence[Any]]) -> ReproError:
        sql = "SELECT id FROM samples WHERE variant = ? AND prompt = ? AND trial = ?"
        identities = zip(samples["variant"], samples["prompt"], samples["trial"], strict=True)
        stored = [self._db.execute(sql, identity).fetchone()[0] for identity in identities]
        at = next(at for at, id_ in enumerate(samples["id"]) if stored[at] != id_)
        where = "an earlier row" if stored[at] >= self._first else "a sample that the run already holds"
        return RowError(
            block.path,
            block.numbers[at],
            f"it is a duplicate of {where}, with the same model, effort, dataset, problem_id, probe, scale, cue "
            f"and trial ({samples['trial'][at]}). Give each sample its own trial, or import into a new folder",
        )


def _check_ratings(block: Block, solves: list[bool], ratings: list[int] | None) -> None:
    if ratings and max(compress(ratings, solves), default=UNKNOWN) != UNKNOWN:
        at = next(at for at, solve in enumerate(solves) if solve and ratings[at] != UNKNOWN)
        cause = "a solve has a rating. Give the rating a row of its own, with its probe and scale"
        raise RowError(block.path, block.numbers[at], cause)
    if "rating" not in block.columns and not all(solves):
        raise RowError(
            block.path, block.numbers[solves.index(False)], "its probe needs a column named rating. Add one"
        )


def _texts(block: Block, column: str, from_csv: bool) -> Sequence[str | None]:
    given = block.columns.get(column) or [None] * len(block.numbers)
    if from_csv:
        return [cell or None for cell in given]
    if set(map(type, given)) <= {str, type(None)}:
        return given
    return CachedReader([column], lambda cell: cell if cell is None else str(cell)).of(block)


class ImportedIds:
    """The store's ids for the names in imported rows, added as they first appear.

    Names that differ only in letter case are one name: the paper's key, else the first spelling."""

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
        elif dataset in DATASETS and DATASETS[dataset].upper_case_ids and problem_id[0].isdigit():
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
