"""What a sample was asked and how it was judged: the columns of an export that follow from the run's problems."""

import json
from collections.abc import Sequence

from repro.core.records import Problem
from repro.grading.extraction import extracted_answer
from repro.store.database import Store
from repro.store.provenance import stored_problems


class SampleDetails:
    """Samples are known here by the id of their prompt."""

    def __init__(self, store: Store, trials: int | None) -> None:
        self._store, self._trials = store, trials
        problems = stored_problems(store)
        solves = store.query("SELECT id, dataset, problem_id FROM prompts WHERE probe = 'solve'")
        self._solved: dict[int, Problem] = {
            id_: problems[dataset, name] for id_, dataset, name in solves if (dataset, name) in problems
        }
        self._rates: dict[int, int] = dict(
            store.query(
                """SELECT after.id, solve.id FROM prompts after JOIN prompts solve USING (dataset, problem_id, current)
                   WHERE after.probe = 'difficulty_after' AND solve.probe = 'solve' AND NOT solve.cue AND current"""
            )
        )
        """For each after-solving rating, the prompt whose solutions it is shown."""

    def gold(self, prompt: int) -> str | None:
        """A program has tests in its place."""
        problem = self._solved.get(prompt)
        return (problem and ", ".join(problem.answers)) or None

    def extracted(self, prompt: int, response: str | None) -> str | None:
        problem = self._solved.get(prompt)
        return extracted_answer(problem, response) if problem and response else None

    def prompts(
        self, variants: Sequence[int], prompts: Sequence[int], trials: Sequence[int]
    ) -> list[str | None]:
        """A lone turn is given as it is. Several are each given after their role."""
        sql = "SELECT id, probe, messages FROM prompts WHERE id IN (SELECT value FROM json_each(?))"
        rows = self._store.query(sql, (json.dumps(list(set(prompts))),))
        turns = {id_: json.loads(messages) for id_, _, messages in rows if messages}
        fixed = {
            id_: _as_text(turns[id_])
            for id_, probe, _ in rows
            if id_ in turns and probe != "difficulty_after"
        }
        return [
            fixed.get(prompt)
            or (self._with_solution(turns[prompt], variant, prompt, trial) if prompt in turns else None)
            for variant, prompt, trial in zip(variants, prompts, trials, strict=True)
        ]

    def _with_solution(self, turns: list[list[str]], variant: int, prompt: int, trial: int) -> str:
        """An after-solving rating is stored with an empty turn in place of the solution that it was shown."""
        shown = self._store.query(
            """SELECT response FROM samples JOIN texts ON sample = id WHERE variant = ? AND prompt = ? AND trial = ?""",
            (variant, self._rates.get(prompt), trial % (self._trials or 1)),
        )
        return _as_text([*turns[:-2], ["assistant", shown[0][0].strip() if shown else ""], turns[-1]])


def _as_text(turns: list[list[str]]) -> str:
    return turns[0][1] if len(turns) == 1 else "\n\n".join(f"[{role}]\n{content}" for role, content in turns)
