"""Which solutions lack a verdict. All of a run's programs are kept judged on one Python.

Verdicts move between versions. If uncued solutions were judged on one and cued ones on another, that would look
like an effect of the cues.
"""

from collections.abc import Sequence

from repro.core.console import say
from repro.grading.grade import Grading
from repro.sandbox.runner.versions import NUMPY, PYTHON
from repro.store.database import Store

_LACKS = "NOT EXISTS (SELECT 1 FROM grades WHERE sample = s.id AND grading = '{}' AND correct IS NOT NULL)"

INTERPRETER = f"Python {PYTHON} with numpy {NUMPY}"

_PROGRAMS = """
    SELECT s.id FROM {samples} s
    WHERE s.prompt IN (
        SELECT id FROM prompts WHERE probe = 'solve' AND (dataset, problem_id) IN (
            SELECT dataset, problem_id FROM problems WHERE json_extract(body, '$.kind') = 'code'))
    AND EXISTS (SELECT 1 FROM texts WHERE sample = s.id AND response IS NOT NULL)
"""


def ungraded(gradings: Sequence[Grading]) -> str:
    """An SQL condition: the sample `s` lacks a verdict under one of these."""
    return " OR ".join(map(_LACKS.format, gradings))


def lacks_verdicts(store: Store, gradings: Sequence[Grading]) -> bool:
    """Whether any stored program is still to be judged."""
    programs = _PROGRAMS.format(samples="current_samples")
    return bool(store.query(f"{programs} AND ({ungraded(gradings)}) LIMIT 1"))


def drop_other_verdicts(store: Store) -> set[Grading]:
    """Call before judging any program, so that those from another Python are judged too. Returns their gradings."""
    if store.get("run", "interpreter") == INTERPRETER:
        return set()
    with store.transaction():
        dropped = store.query(
            f"""DELETE FROM grades WHERE verdict != 'imported' AND sample IN ({_PROGRAMS.format(samples="samples")})
                RETURNING sample, grading"""
        )
        store.put("run", "interpreter", INTERPRETER)
    if programs := len({sample for sample, _ in dropped}):
        say(f"{programs:,} programs were judged on another Python, and are judged again on {INTERPRETER}.")
    return {grading for _, grading in dropped}
