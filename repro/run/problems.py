"""The problems that a run keeps, so that it can be regraded and reported without its data folder."""

from collections.abc import Sequence

from pydantic import TypeAdapter

from repro.problems.problem import Problem
from repro.run.store import Store

_CODEC = TypeAdapter(Problem)


def save_problems(store: Store, problems: Sequence[Problem]) -> None:
    """Keep problems in the given order. Where one has changed, its samples lose the grades they had."""
    with store.transaction() as db:
        before = {(d, i): body for d, i, body in db.execute("SELECT dataset, problem_id, body FROM problems")}
        for position, problem in enumerate(problems):
            place, body = (problem.dataset, problem.id), _CODEC.dump_json(problem).decode()
            if before.get(place, body) != body:
                db.execute(
                    """DELETE FROM grades WHERE verdict != 'imported' AND sample IN (
                           SELECT id FROM samples WHERE variant IN (SELECT id FROM variants)
                           AND prompt IN (SELECT id FROM prompts WHERE dataset = ? AND problem_id = ?))""",
                    place,
                )
            db.execute(
                "INSERT OR REPLACE INTO problems VALUES (?, ?, ?, ?, ?)",
                (*place, position, problem.rating, body),
            )


def stored_problems(store: Store) -> dict[tuple[str, str], Problem]:
    """By (dataset, problem id), in the run's order."""
    rows = store.query("SELECT dataset, problem_id, body FROM problems ORDER BY position")
    return {(dataset, id_): _CODEC.validate_json(body) for dataset, id_, body in rows}
