"""Adds one run's rows to another's. Rows are matched by their fingerprints, and samples by their identity."""

import json
import sqlite3
from typing import NamedTuple

from repro.store.database import Store

_PLACE = ["variant", "prompt", "trial"]
_TWINS = """
    SELECT count(*), total(
        (new.rating, new.thinking_tokens, new.answer_tokens, new.finish)
        IS NOT (old.rating, old.thinking_tokens, old.answer_tokens, old.finish)
        OR EXISTS (SELECT 1 FROM grades WHERE sample = old.id AND grading = 'default' AND correct != new.given)
    ) FROM incoming new JOIN samples old USING (variant, prompt, trial)
"""
_WITH_GIVEN_GRADE = """
    SELECT s.*, correct FROM samples s
    LEFT JOIN grades ON sample = s.id AND grading = 'default' AND verdict = 'imported'
"""
_BROKEN_OFF = (
    "SELECT id, draws FROM unfinished JOIN samples USING (variant, prompt, trial) WHERE draft IS NULL"
)
_REDRAWN = (
    "INSERT INTO draws VALUES (?, NULL, ?) ON CONFLICT DO UPDATE SET redrawn = redrawn + excluded.redrawn"
)


class Added(NamedTuple):
    new: int
    repeated: int
    """Samples that the target already had. Its own stay."""
    unlike: int
    """Those of the repeated ones whose rating, length or imported grade is not the target's."""


def add_rows(target: Store, source: Store, *, apart: bool) -> Added:
    """Everything but the journal. Replaced samples come too, and stay unread.

    `apart` says that the source is no copy of what the target holds. A sample of its then counts as redrawn where it
    takes the place of a draw that broke off.
    """
    with target.transaction() as db:
        db.executemany(
            "INSERT OR IGNORE INTO problems VALUES (?, ?, ?, ?, ?)",
            source.db.execute("SELECT * FROM problems"),
        )
        prompts = _add_prompts(db, source)
        variants = _add_variants(db, source, prompts)
        [(offset,)] = db.execute("SELECT ifnull(max(id), 0) + 1 FROM samples")
        added = _add_samples(db, source, offset, variants, prompts)
        broken = db.execute(_BROKEN_OFF).fetchall() if apart else []
        for table, columns in _tables(db).items():
            rows, marks = source.db.execute(f"SELECT {', '.join(columns)} FROM {table}"), _marks(len(columns))
            if columns[0] == "sample":
                db.executemany(
                    f"INSERT INTO {table} SELECT {marks} WHERE EXISTS (SELECT 1 FROM samples WHERE id = ?1)",
                    ((offset + sample, *rest) for sample, *rest in rows),
                )
            elif columns[:3] == _PLACE:
                moved = ((variants[variant], prompts[prompt], *rest) for variant, prompt, *rest in rows)
                db.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", moved)
                db.execute(
                    f"""DELETE FROM {table} AS t WHERE EXISTS (SELECT 1 FROM samples
                        WHERE (variant, prompt, trial) = (t.variant, t.prompt, t.trial))"""
                )
        db.executemany(_REDRAWN, broken)
    return added


def _tables(db: sqlite3.Connection) -> dict[str, list[str]]:
    """Those that begin with `sample` describe a stored sample, and those that begin with its place a lacking one."""
    names = [name for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
    return {
        name: [c for (c,) in db.execute("SELECT name FROM pragma_table_info(?)", (name,))] for name in names
    }


def _marks(count: int) -> str:
    return ", ".join(f"?{number}" for number in range(1, count + 1))


def _add_prompts(db: sqlite3.Connection, source: Store) -> dict[int, int]:
    """Gives the target's id for each of the source's."""
    sql = f"""INSERT INTO prompts VALUES (NULL, {_marks(8)})
              ON CONFLICT (fingerprint) DO UPDATE SET current = current OR excluded.current RETURNING id"""
    return {
        id_: db.execute(sql, row).fetchone()[0] for id_, *row in source.db.execute("SELECT * FROM prompts")
    }


def _add_variants(db: sqlite3.Connection, source: Store, prompts: dict[int, int]) -> dict[int, int]:
    ids = {}
    for id_, model, effort, fingerprint, settings, asked, current in source.query("SELECT * FROM variants"):
        before = db.execute("SELECT asked FROM variants WHERE fingerprint = ?", (fingerprint,)).fetchone()
        every = sorted(
            {*(prompts[prompt] for prompt in json.loads(asked)), *(json.loads(before[0]) if before else ())}
        )
        [(ids[id_],)] = db.execute(
            f"""INSERT INTO variants VALUES (NULL, {_marks(6)}) ON CONFLICT (fingerprint)
                DO UPDATE SET asked = excluded.asked, current = current OR excluded.current RETURNING id""",
            (model, effort, fingerprint, settings, json.dumps(every), current),
        )
    return ids


def _add_samples(
    db: sqlite3.Connection, source: Store, offset: int, variants: dict[int, int], prompts: dict[int, int]
) -> Added:
    columns = _tables(db)["samples"]
    db.execute("CREATE TEMP TABLE IF NOT EXISTS incoming AS SELECT *, NULL AS given FROM samples LIMIT 0")
    rows = source.db.execute(_WITH_GIVEN_GRADE)
    db.executemany(
        f"INSERT INTO incoming VALUES ({_marks(len(columns) + 1)})",
        ((offset + id_, variants[variant], prompts[prompt], *rest) for id_, variant, prompt, *rest in rows),
    )
    [(repeated, unlike)] = db.execute(_TWINS)
    new = db.execute(f"INSERT OR IGNORE INTO samples SELECT {', '.join(columns)} FROM incoming").rowcount
    db.execute("DELETE FROM incoming")
    return Added(new, repeated, int(unlike))
