"""Which solutions lack a verdict. All of a run's solutions are kept graded by one set of rules, on one Python.

Verdicts move between versions. If uncued solutions were graded by one and cued ones by another, that would look
like an effect of the cues.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from repro.core.console import say
from repro.grading.grade import RULES, Grading
from repro.sandbox.runner.versions import NUMPY, PYTHON
from repro.store.database import Store

_LACKS = "NOT EXISTS (SELECT 1 FROM grades WHERE sample = s.id AND grading = '{}' AND correct IS NOT NULL)"

INTERPRETER = f"Python {PYTHON} with numpy {NUMPY}"

_SOLUTIONS = """
    SELECT s.id FROM {samples} s
    WHERE s.prompt IN (
        SELECT id FROM prompts WHERE probe = 'solve' AND (dataset, problem_id) IN (
            SELECT dataset, problem_id FROM problems WHERE json_extract(body, '$.kind') {kinds}))
    AND EXISTS (SELECT 1 FROM texts WHERE sample = s.id AND response IS NOT NULL)
"""


def ungraded(gradings: Sequence[Grading]) -> str:
    """An SQL condition: the sample `s` lacks a verdict under one of these."""
    return " OR ".join(map(_LACKS.format, gradings))


@dataclass(frozen=True)
class Solutions:
    """Those of a run's solutions whose verdicts depend on the same things."""

    kinds: str
    """An SQL test of their problem's kind."""
    key: str
    """Where the run notes the version that graded them."""
    version: str
    notice: str

    def lack_verdicts(self, store: Store, gradings: Sequence[Grading]) -> bool:
        solutions = _SOLUTIONS.format(samples="current_samples", kinds=self.kinds)
        return bool(store.query(f"{solutions} AND ({ungraded(gradings)}) LIMIT 1"))

    def drop_other_verdicts(self, store: Store) -> set[Grading]:
        """Call before grading any of them, so that those which another version graded are graded too.

        Returns the gradings that lost verdicts.
        """
        if store.get("run", self.key) == self.version:
            return set()
        solutions = _SOLUTIONS.format(samples="samples", kinds=self.kinds)
        with store.transaction():
            dropped = store.query(
                f"DELETE FROM grades WHERE verdict != 'imported' AND sample IN ({solutions}) RETURNING sample, grading"
            )
            store.put("run", self.key, self.version)
        if count := len({sample for sample, _ in dropped}):
            say(f"{count:,} {self.notice}")
        return {grading for _, grading in dropped}


PROGRAMS = Solutions(
    kinds="= 'code'",
    key="interpreter",
    version=f"{INTERPRETER}, rules {RULES}",
    notice="programs were judged on another Python or by other rules, and are judged again.",
)
ANSWERS = Solutions(
    kinds="!= 'code'",
    key="rules",
    version=str(RULES),
    notice="solutions were graded by another release's rules, and are graded again.",
)
