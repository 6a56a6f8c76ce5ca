"""Matching a study to the store: which rows are its variants and prompts, and which samples it already has."""

import dataclasses
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from repro.core.errors import ReproError
from repro.core.records import Problem, Reply
from repro.protocol.prompts import labels_for, messages_for
from repro.protocol.study import Study
from repro.protocol.targets import NEEDS, Ask
from repro.protocol.tuning import ALTERED, is_tuned
from repro.protocol.variant import Variant, prompt_fingerprint, variant_fingerprint
from repro.protocol.vote import next_trials
from repro.store.carrying import Carried, find_carried, follow_renames
from repro.store.database import Store
from repro.store.pinning import pinned
from repro.store.provenance import Setup, read_setup, record_step, save_problems, save_setup

ALL_ASKS = sorted({ask for asks in NEEDS.values() for ask in asks})

type Trials = Mapping[int, int]
"""The stored trials of one prompt, each with its rating (0 for a solve)."""


class StoredRow(NamedTuple):
    id: int
    """-1 if the store doesn't have it."""
    fingerprint: str


class StoredSamples:
    def __init__(self, store: Store, study: Study) -> None:
        self._store, self._study = store, study
        profile, words = study.profile, study.wording
        self._prompts = {
            (problem.dataset, problem.id, ask): prompt_fingerprint(
                problem, ask, messages_for(problem, ask, words), profile.trials, labels_for(ask, words)
            )
            for problem in study.problems
            for ask in ALL_ASKS
        }
        self._variants = {variant: variant_fingerprint(variant, profile.seed) for variant in study.work}
        self.refresh()

    def variant(self, variant: Variant) -> StoredRow:
        return self._row(self._variants[variant])

    def prompt(self, problem: Problem, ask: Ask) -> StoredRow:
        return self._row(self._prompts[problem.dataset, problem.id, ask])

    def held(self, variant: Variant, problem: Problem, ask: Ask) -> Trials:
        """As the store was at the last `refresh`."""
        return self._held[variant].get(self.prompt(problem, ask).id, {})

    def owed(self, variant: Variant, problem: Problem, ask: Ask, literal: bool) -> int:
        held = self.held(variant, problem, ask)
        return outstanding(held, self._study.trials(ask), whole=literal or ask.probe == "solve")

    def response(self, variant: Variant, problem: Problem, ask: Ask, trial: int) -> str | None:
        rows = self._store.query(
            "SELECT response FROM samples JOIN texts ON sample = id WHERE variant = ? AND prompt = ? AND trial = ?",
            (self.variant(variant).id, self.prompt(problem, ask).id, trial),
        )
        return rows[0][0] if rows else None

    def start(self, variant: Variant, problem: Problem, ask: Ask, trial: int) -> Reply | None:
        """The solution to continue, if a lower cap cut this one off."""
        carried = self._carried.get(variant)
        return carried.start(self.prompt(problem, ask).id, trial) if carried else None

    def enter(self, *, keep_other_models: bool) -> None:
        """Make this study the run's current one. Rows that it replaces keep their samples, unread."""
        study = self._study
        wanted = {(v, p.dataset, p.id): study.asks(v, p) for v in study.work for p in study.problems}
        with self._store.transaction() as db:
            for problem in study.problems:
                for ask in sorted(
                    {ask for v in study.work for ask in wanted[v, problem.dataset, problem.id]}
                ):
                    if (row := self.prompt(problem, ask)).id < 0:
                        messages = json.dumps(messages_for(problem, ask, study.wording))
                        values = (problem.dataset, problem.id, *ask, row.fingerprint, messages)
                        inserted = db.execute(
                            "INSERT INTO prompts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 1)", values
                        )
                        self._ids[row.fingerprint] = inserted.lastrowid
            ours = set(self._prompts.values())
            for id_, fingerprint, current in db.execute(
                "SELECT id, fingerprint, current FROM prompts"
            ).fetchall():
                if current != (fingerprint in ours):
                    db.execute("UPDATE prompts SET current = NOT current WHERE id = ?", (id_,))

            models = {variant.model.removesuffix(ALTERED) for variant in study.work}
            retuned = any(map(is_tuned, models))
            for (model,) in db.execute("SELECT DISTINCT model FROM variants").fetchall():
                if (
                    model.removesuffix(ALTERED) in models
                    or not keep_other_models
                    or (retuned and is_tuned(model))
                ):
                    db.execute("UPDATE variants SET current = 0 WHERE model = ?", (model,))
            for variant in study.work:
                asked = (
                    self.prompt(p, ask).id for p in study.problems for ask in wanted[variant, p.dataset, p.id]
                )
                self._enter_variant(variant, asked)
                if variant in self._carried:
                    self._carried[variant].copy_to(self.variant(variant).id)

    def _enter_variant(self, variant: Variant, asked: Iterable[int]) -> None:
        fingerprint = self._variants[variant]
        before = self._store.query("SELECT asked FROM variants WHERE fingerprint = ?", (fingerprint,))
        every = sorted({*asked, *(json.loads(before[0][0]) if before else ())})
        [(self._ids[fingerprint],)] = self._store.query(
            """INSERT INTO variants VALUES (NULL, ?, ?, ?, ?, ?, 1) ON CONFLICT (fingerprint)
               DO UPDATE SET settings = excluded.settings, asked = excluded.asked, current = 1 RETURNING id""",
            (
                variant.model,
                variant.effort,
                fingerprint,
                json.dumps(dataclasses.asdict(variant)),
                json.dumps(every),
            ),
        )

    def _row(self, fingerprint: str) -> StoredRow:
        return StoredRow(self._ids.get(fingerprint, -1), fingerprint)

    def refresh(self) -> None:
        rows = self._store.query(
            "SELECT fingerprint, id FROM variants UNION ALL SELECT fingerprint, id FROM prompts"
        )
        self._ids = dict(rows)
        profile = self._study.profile
        self._carried = {
            variant: carried
            for variant in self._variants
            if (carried := find_carried(self._store, variant, self.variant(variant).id, profile))
        }
        self._held = {
            variant: stored_trials(self._store, self.variant(variant).id, self._carried.get(variant))
            for variant in self._variants
        }


def stored_trials(store: Store, variant_id: int, carried: Carried | None = None) -> dict[int, Trials]:
    """By prompt id. Equal patterns share one object, which keeps a large run small in memory."""
    sql = """SELECT prompt, group_concat(trial * 8 + ifnull(rating, 0)) FROM samples
             WHERE variant = ? OR id IN (SELECT value FROM json_each(?)) GROUP BY 1"""
    values = (variant_id, json.dumps(carried.valid if carried else []))
    return {prompt: _unpack(packed) for prompt, packed in store.query(sql, values)}


@lru_cache(1 << 16)
def _unpack(packed: str) -> Trials:
    return dict(divmod(int(number), 8) for number in packed.split(","))


def outstanding(held: Trials, total: int, *, whole: bool) -> int:
    """The most samples still to draw. A vote that need not be `whole` is complete once it is decided."""
    if not whole and not next_trials(held, total):
        return 0
    return total - sum(trial < total for trial in held)


def held_samples(
    store: Store, study: Study, literal: bool = False
) -> dict[Variant, dict[tuple[str, Ask], int]]:
    """How much of `Study.samples` the run has settled, drawing or writing nothing."""
    same = {variant: pinned(variant, store, look_up=False) for variant in study.work}
    stored = StoredSamples(
        store, dataclasses.replace(study, work={same[v]: asks for v, asks in study.work.items()})
    )
    held: dict[Variant, Counter[tuple[str, Ask]]] = {variant: Counter() for variant in study.work}
    for variant, counts in held.items():
        for problem in study.problems:
            for ask in study.asks(variant, problem):
                counts[problem.dataset, ask] += study.trials(ask) - stored.owed(
                    same[variant], problem, ask, literal
                )
    return {variant: dict(counts) for variant, counts in held.items()}


def refuse_foreign_samples(store: Store) -> None:
    if (setup := read_setup(store)) and (setup.imported or setup.recording):
        kind = "an imported table" if setup.imported else "recorded samples"
        raise ReproError(f"{store.folder} holds {kind}. Name another folder with --run.")


def register_study(store: Store, study: Study, **details: Any) -> StoredSamples:
    """Enter a study in a run, with JSON `details` of how it is run.

    Under one profile, models add up over invocations. Another profile starts from its own models alone.
    """
    profile, before = study.profile, read_setup(store)
    earlier = before if before and before.profile == profile.name else None
    setup = Setup(
        profile=profile.name,
        imported=False,
        demonstration=profile.demonstration,
        paper_protocol=profile.paper_protocol,
        trials=profile.trials,
        ratings=profile.ratings,
        seed=profile.seed,
        origins={dataset.key: dataset.origin for dataset in study.datasets},
        targets=list(
            dict.fromkeys([*(earlier.targets if earlier else ()), *(t.name for t in study.targets)])
        ),
    )
    with store.transaction():
        follow_renames(store, study)
        stored = StoredSamples(store, study)
        save_problems(store, study.problems)
        stored.enter(keep_other_models=earlier is not None)
        save_setup(store, setup)
        record_step(
            store,
            "reproduce",
            targets=[target.name for target in study.targets],
            profile=profile.model_dump(mode="json"),
            revisions={variant.source: variant.revision for variant in study.work},
            data={dataset.key: dataset.files for dataset in study.datasets},
            **details,
        )
    return stored
