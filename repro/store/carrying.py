"""Samples that stay valid when only the token cap changes, or the name of a budget or of a data set."""

import dataclasses
import json
from collections import defaultdict
from dataclasses import dataclass

from repro.core.records import Reply
from repro.protocol.profile import Profile
from repro.protocol.prompts import labels_for, messages_for
from repro.protocol.study import Study
from repro.protocol.targets import Ask
from repro.protocol.tuning import ALTERED
from repro.protocol.variant import Variant, prompt_fingerprint, variant_fingerprint
from repro.store.database import Store

_COPIED = {
    "texts": "thinking, response",
    "grades": "grading, correct, verdict, reason",
    "draws": "label_mass, redrawn",
}
_FACTS = (
    "seed, rating, thinking_tokens, answer_tokens, prompt_tokens, cached_tokens, cut, finish, served_model"
)


@dataclass(frozen=True)
class Carried:
    """What a variant lacks and can take from its kin."""

    store: Store
    valid: list[int]
    """The ids of the samples that stand as they are."""
    unfinished: dict[tuple[int, int], int]
    """By prompt and trial, the ids of the solutions that a lower cap cut off."""

    def copy_to(self, variant: int) -> None:
        """The originals stay for a return to the old settings. They alone carry the money that was spent."""
        ids = json.dumps(self.valid)
        originals = "json_each(?2) JOIN samples old ON old.id = value"
        with self.store.transaction() as db:
            db.execute(
                f"INSERT INTO samples SELECT NULL, ?1, prompt, trial, {_FACTS}, 0 FROM {originals}",
                (variant, ids),
            )
            for table, columns in _COPIED.items():
                db.execute(
                    f"""INSERT INTO {table} SELECT new.id, {columns} FROM {originals} JOIN {table} ON sample = old.id
                        JOIN samples new ON (new.variant, new.prompt, new.trial) = (?1, old.prompt, old.trial)""",
                    (variant, ids),
                )

    def start(self, prompt: int, trial: int) -> Reply | None:
        if (prompt, trial) not in self.unfinished:
            return None
        [(*facts, cut, redrawn)] = self.store.query(
            """SELECT response, thinking, thinking_tokens, answer_tokens, prompt_tokens, finish, served_model,
                      cut, ifnull(redrawn, 0)
               FROM samples JOIN texts ON texts.sample = id LEFT JOIN draws ON draws.sample = id WHERE id = ?""",
            (self.unfinished[prompt, trial],),
        )
        return dataclasses.replace(Reply(*facts), cut=bool(cut), redrawn=redrawn)


def find_carried(store: Store, variant: Variant, id_: int, profile: Profile) -> Carried | None:
    """`id_` is the variant's row, or -1.

    Keeping the solutions that ended and drawing the others afresh would favour short ones. So a solution that
    was cut off is continued, and where that can't be done, as with an API, none of its kin's solutions is kept.
    """
    kin = _kin(store, variant, id_, profile.seed)
    if not kin:
        return None
    taken = set(store.query("SELECT prompt, trial FROM samples WHERE variant = ?", (id_,)))
    valid, unfinished = [], {}
    for other, cap in kin:
        rows = store.query(
            """SELECT s.id, prompt, trial, probe, dataset, problem_id, cue, finish IS 'length',
                      ifnull(thinking_tokens + answer_tokens, 0)
               FROM samples s JOIN prompts p ON p.id = prompt WHERE variant = ?""",
            (other,),
        )
        stale = {
            sample: (dataset, problem, trial, cue)
            for sample, _, trial, probe, dataset, problem, cue, cut_off, tokens in rows
            if probe == "solve" and cap != variant.max_tokens and (cut_off or tokens >= variant.max_tokens)
        }
        keeps_solutions = not stale or (variant.open_weights and cap < variant.max_tokens)
        changed = set(stale.values())
        for sample, prompt, trial, probe, dataset, problem, _, cut_off, tokens in rows:
            if (prompt, trial) in taken:
                continue
            if probe == "solve":
                stands = keeps_solutions
            else:  # only an API counts a rating's tokens against the cap
                stands = variant.open_weights or not (cut_off or tokens >= variant.max_tokens)
            if probe == "difficulty_after":
                stands &= keeps_solutions and (dataset, problem, trial % profile.trials, 0) not in changed
                stands &= id_ < 0  # a variant that has begun may hold another solution than this one rated
            if stands:
                taken.add((prompt, trial))
                if sample in stale:
                    unfinished[prompt, trial] = sample
                else:
                    valid.append(sample)
    return Carried(store, valid, unfinished)


def _kin(store: Store, variant: Variant, id_: int, seed: int) -> list[tuple[int, int]]:
    """The ids and caps of the variants that differ from it in nothing else, the highest cap first."""
    kin = []
    sql = """SELECT id, model, effort, settings ->> 'max_tokens' AS cap, fingerprint FROM variants
             WHERE id != ? AND cap IS NOT NULL ORDER BY cap DESC, id"""
    for other, model, effort, cap, fingerprint in store.query(sql, (id_,)):
        if model.removesuffix(ALTERED) == variant.model.removesuffix(ALTERED):
            renamed = dataclasses.replace(variant, model=model, effort=effort, max_tokens=cap)
            if variant_fingerprint(renamed, seed) == fingerprint:
                kin.append((other, cap))
    return kin


def follow_renames(store: Store, study: Study) -> None:
    """Give a data set that is new to the run the prompts of one that the study has dropped, where they are the same."""
    known = {dataset for (dataset,) in store.query("SELECT DISTINCT dataset FROM prompts")}
    new = defaultdict(list)
    for problem in study.problems:
        if problem.dataset not in known:
            new[problem.id].append(problem)
    dropped = known - {dataset.key for dataset in study.datasets}
    sql = "SELECT id, dataset, problem_id, probe, scale, cue, fingerprint FROM prompts"
    for id_, dataset, name, probe, scale, cue, stored in store.query(sql) if new and dropped else ():
        for problem in new[name] if dataset in dropped else ():
            ask = Ask(probe, scale, cue)
            asked = (
                ask,
                messages_for(problem, ask, study.wording),
                study.profile.trials,
                labels_for(ask, study.wording),
            )
            if prompt_fingerprint(dataclasses.replace(problem, dataset=dataset), *asked) == stored:
                values = (problem.dataset, prompt_fingerprint(problem, *asked), id_)
                store.query("UPDATE OR IGNORE prompts SET dataset = ?, fingerprint = ? WHERE id = ?", values)
                # Under the new name its body differs, so its solutions are graded again.
                store.query(
                    """INSERT OR REPLACE INTO problems SELECT ?, problem_id, position, rating, body FROM problems
                       WHERE dataset = ? AND problem_id = ?""",
                    (problem.dataset, dataset, name),
                )
                break
