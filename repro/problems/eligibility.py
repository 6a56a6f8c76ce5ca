"""Which Codeforces problems can be judged by comparing outputs, with no checker or interactor of their own."""

import re
from collections.abc import Sequence

from repro.grading.code.compare import comparison_for
from repro.problems.problem import Problem

_NEEDS_MORE = re.compile(
    r"""\b(?:print|output|find)\s+(?:out\s+)?(?:any|an\s+arbitrary|either|whichever)\b
        (?!\s+(?:letter|extra|leading|spaces)\b)
      | \bif\s+there\s+(?:\w+\s+){1,2}(?:several|multiple|many|more\s+than\s+one)\b[^.]{0,120}\b(?:any|arbitrary)\b
      | \bin\s+(?:any|(?:an\s+)?arbitrary)\s+order
      | \bany\s+(?:one\s+)?(?:of\s+(?:them|those|these)|(?:\w+\s+)?(?:answer|solution)s?)\s+
        (?:will|would|is|are|can|may)\s+(?:be\s+)?(?:do|accepted|allowed|printed|considered)
      | \border\s+(?:\w+\s+){0,4}(?:does\s*n[o']t\s+matter|is\s+not\s+important)
      | \b(?:do\s*n[o']t|not)\s+(?:have|need|required)\s+to\s+(?:minimi|maximi)
      | \binteracti(?:ve|on|or)\b | \bf?flush\b
      | \bвыв[ео]\w+\s+(?:\w+\s+)?люб | \bв\s+(?:любом|произвольном)\s+порядке | \bинтерактивн""",
    re.IGNORECASE | re.VERBOSE,
)


def judgeable(problem: Problem, human_outputs: Sequence[Sequence[str]]) -> bool:
    """Both signs are needed: three people can agree by chance, and a statement can be silent."""
    if not problem.tests or not human_outputs or _NEEDS_MORE.search(problem.question):
        return False
    if any("input.txt" in solution for solution in problem.solutions):  # judged on files, not on stdin
        return False
    # The judge's own comparison, so that a problem is drawn only if the judge accepts what people got accepted.
    fault = comparison_for(problem)
    return all(
        len(outputs) == len(problem.tests) and not any(map(fault, problem.tests, outputs, strict=True))
        for outputs in human_outputs
    )
