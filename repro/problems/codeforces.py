"""Codeforces problems, with Easy2Hard-Bench's ratings."""

from collections.abc import Mapping
from itertools import chain, islice
from pathlib import Path

from repro.files import cells
from repro.files.table import Row, read_rows
from repro.problems.eligibility import judgeable
from repro.problems.problem import DATASETS, Case, Problem
from repro.problems.rows import distinct, problem_shape
from repro.problems.selection import deciles, round_robin

KEY = "e2h-codeforces"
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


def load(files: Mapping[str, Path]) -> list[Problem]:
    """The authors' problems, then a draw from those that need no checker of their own."""
    found = [(row, _problem(row)) for row in read_rows(files["e2h_codeforces"], SHAPE)]
    pool = {problem.id: problem for problem in distinct(found)}
    rows = {problem.id: row for row, problem in found}

    def eligible(problem: Problem) -> bool:
        outputs = [rows[problem.id].get(f"outputs_{human}", _strings) for human in HUMANS]
        return problem.id not in AUTHORS and judgeable(problem, [each for each in outputs if each])

    # Deciles are cut before the filter, so that the draw keeps the whole benchmark's spread of difficulty.
    drawn = round_robin(filter(eligible, decile) for decile in deciles(pool.values()))
    return list(islice(chain((pool[id_] for id_ in AUTHORS if id_ in pool), drawn), DATASETS[KEY]))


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


def _problem(row: Row) -> Problem:
    def part(column: str) -> str:
        return row.get(column, cells.text) or ""

    inputs, answers = row.need("inputs", _strings), row.need("answers", _strings)
    if len(inputs) != len(answers):
        raise row.refusal(f"it has {len(inputs)} inputs and {len(answers)} answers. Give one for each test")
    return Problem(
        dataset=KEY,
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
