"""Which solutions lack a verdict. All of a run's solutions are kept graded by one set of rules, on one Python.

Verdicts move between versions. If uncued solutions were graded by one and cued ones by another, that would look
like an effect of the cues.
"""

from collections.abc import Sequence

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
            SELECT dataset, problem_id FROM problems WHERE (json_extract(body, '$.kind') = 'code') = {programs:d}))
    AND EXISTS (SELECT 1 FROM texts WHERE sample = s.id AND response IS NOT NULL)
"""


def ungraded(gradings: Sequence[Grading]) -> str:
    """An SQL condition: the sample `s` lacks a verdict under one of these."""
    return " OR ".join(map(_LACKS.format, gradings))


def lacks_verdicts(store: Store, gradings: Sequence[Grading], *, programs: bool = True) -> bool:
    """Whether any stored program, or without `programs` any other solution, is still to be graded."""
    solutions = _SOLUTIONS.format(samples="current_samples", programs=programs)
    return bool(store.query(f"{solutions} AND ({ungraded(gradings)}) LIMIT 1"))


def drop_other_verdicts(store: Store, *, programs: bool = True) -> set[Grading]:
    """Call before judging any program, or without `programs` before grading any other solution.

    Those that another version graded are then graded too. Returns their gradings.
    """
    key, version = ("interpreter", f"{INTERPRETER}, rules {RULES}") if programs else ("rules", str(RULES))
    if store.get("run", key) == version:
        return set()
    solutions = _SOLUTIONS.format(samples="samples", programs=programs)
    with store.transaction():
        dropped = store.query(
            f"DELETE FROM grades WHERE verdict != 'imported' AND sample IN ({solutions}) RETURNING sample, grading"
        )
        store.put("run", key, version)
    if count := len({sample for sample, _ in dropped}):
        say(
            f"{count:,} programs were judged on another Python or by other rules, and are judged again."
            if programs
            else f"{count:,} solutions were graded by another release's rules, and are graded again."
        )
    return {grading for _, grading in dropped}
