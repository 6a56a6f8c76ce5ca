"""Codeforces problems, with Easy2Hard-Bench's ratings. Only those that the judge can decide are drawn."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

from repro.core.datasets import PaperDataset
from repro.core.records import Case, Problem
from repro.core.tables import cells
from repro.core.tables.reading import Row, read_rows
from repro.grading.code.compare import comparison_for
from repro.problems.rows import deciles, distinct, problem_shape, round_robin

HUMANS = range(3)
SHAPE = problem_shape(
    "an E2H-Codeforces file",
    ["contest_id", "problem_index", "rating", "problem_name", "problem_main", "inputs", "answers"],
    ["input_spec", "output_spec", "sample_inputs", "sample_outputs", "problem_note"]
    + [f"{column}_{human}" for column in ("solution", "outputs") for human in HUMANS],
)

# The problems of an author's public runs, in their order: a line is one pass over the rating deciles.
AUTHORS = """
    1031A 404A   492B  173A  1141D 822C  1846E2 270E  808E  409I
    151A  339B   88A   633B  1767D 498A  1092C  1146D 980E  1709F
    1152A 152A   1191B 915B  646B  1355C 934C   336D  464C  31E
    401A  1095B  169B  808B  353C  1452D 892D   1763E 1333E 1542E2
    1162A 1769B1 960A  1006B 736A  447C  1152C  61C   60C   1762E
    141A  379A   23A   820B  1009B 958E1 222D   557D  1866H 1129C
""".split()  # noqa: SIM905

_strings = cells.listed(cells.text)

NEEDS_CHECKER = re.compile(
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


def load(dataset: PaperDataset, files: Mapping[str, Path]) -> list[Problem]:
    """The authors' problems, then a draw from those that need no checker of their own."""
    (path,) = files.values()
    found = [(row, _problem(dataset.key, row)) for row in read_rows(path, SHAPE)]
    pool = {problem.id: problem for problem in distinct(found)}
    rows = {problem.id: row for row, problem in found}

    def eligible(problem: Problem) -> bool:
        outputs = [rows[problem.id].get(f"outputs_{human}", _strings) for human in HUMANS]
        return problem.id not in AUTHORS and judgeable(problem, [each for each in outputs if each])

    # Deciles are cut before the filter, so that the draw keeps the whole benchmark's spread of difficulty.
    drawn = round_robin(filter(eligible, decile) for decile in deciles(pool.values()))
    return list(islice(chain((pool[id_] for id_ in AUTHORS if id_ in pool), drawn), dataset.size))


def statement(
    name: str, main: str, input_spec: str, output_spec: str, inputs: list[str], outputs: list[str], note: str
) -> str:
    """As in the authors' runs, which print the samples as Python lists and drop a note about a picture."""
    sections = [
        "The following is a competitive programming problem.",
        f"# {name}",
        main,
        f"## Input\n{input_spec}",
        f"## Output\n{output_spec}",
        f"## Example\n### Input\n{inputs}",
        f"### Output\n{outputs}",
    ]
    if note and "picture" not in note.lower():
        sections.append(f"## Note\n{note}")
    return "\n\n".join(sections)


def _problem(key: str, row: Row) -> Problem:
    def part(column: str) -> str:
        return row.get(column, cells.text) or ""

    inputs, answers = row.need("inputs", _strings), row.need("answers", _strings)
    if len(inputs) != len(answers):
        raise row.refusal(f"it has {len(inputs)} inputs and {len(answers)} answers. Give one for each test")
    return Problem(
        dataset=key,
        id=row.need("contest_id", cells.name) + row.need("problem_index", cells.name).upper(),
        kind="code",
        question=statement(
            name=part("problem_name"),
            main=part("problem_main"),
            input_spec=part("input_spec"),
            output_spec=part("output_spec"),
            inputs=row.get("sample_inputs", _strings) or [],
            outputs=row.get("sample_outputs", _strings) or [],
            note=part("problem_note"),
        ),
        tests=tuple(map(Case, inputs, answers, strict=True)),
        rating=row.need("rating", cells.real),
        solutions=tuple(filter(None, (part(f"solution_{human}") for human in HUMANS))),
    )


def judgeable(problem: Problem, human_outputs: Sequence[Sequence[str]]) -> bool:
    """Both signs are needed: three people can agree by chance, and a statement can be silent."""
    if not problem.tests or not human_outputs or NEEDS_CHECKER.search(problem.question):
        return False
    if any("input.txt" in solution for solution in problem.solutions):  # judged on files, not on stdin
        return False
    # The judge's own comparison, so that a problem is drawn only if the judge accepts what people got accepted.
    fault = comparison_for(problem)
    return all(
        len(outputs) == len(problem.tests) and not any(map(fault, problem.tests, outputs, strict=True))
        for outputs in human_outputs
    )
