"""CoordinationQA: 66 game situations, each with three questions."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from repro.core.datasets import PaperDataset
from repro.core.records import Choice, Message, Problem
from repro.core.tables import cells
from repro.core.tables.reading import Row, read_rows
from repro.problems.rows import in_proportion, problem_shape, prose

SKILLS = ("ec", "tom", "jp")
"""Environment comprehension, theory of mind and joint planning."""
SHAPE = problem_shape(
    "CoordinationQA's file",
    ["game_description"]
    + [
        f"{skill}_{part}"
        for skill in SKILLS
        for part in ("question", "answer", "answer_ordinal", "directive")
    ],
    ["game"],
)
ERRATA = tomllib.loads(Path(__file__).with_name("errata.toml").read_text(encoding="utf-8"))

_OPTION = re.compile(r"^[ \t]*([A-Z])\.(.*)", re.MULTILINE)


def load(dataset: PaperDataset, files: Mapping[str, Path]) -> list[Problem]:
    """All questions, stratified by game and skill."""
    (path,) = files.values()
    problems, strata = [], {}
    for index, row in enumerate(read_rows(path, SHAPE)):
        for skill in SKILLS:
            problems.append(problem := _problem(dataset.key, row, index, skill))
            strata[problem.id] = row.get("game", cells.name), skill
    return in_proportion(problems, lambda problem: strata[problem.id])


def preamble(rules: str, directive: str) -> tuple[Message, ...]:
    """The turns of Appendix D.3 that come before the question."""
    return (
        Message("user", rules),
        Message("assistant", "I understand the game. Please tell me how I can help."),
        Message("user", directive),
        Message("assistant", "I understand. Please provide the scenario."),
    )


def listed_options(question: str) -> tuple[Choice, ...]:
    listing = re.split(r"Available (?:Answers|Actions):", question, flags=re.IGNORECASE)[-1]
    return tuple(Choice(label, text.strip()) for label, text in _OPTION.findall(listing))


def _problem(key: str, row: Row, index: int, skill: str) -> Problem:
    question = row.need(f"{skill}_question", prose)
    problem = Problem(
        dataset=key,
        id=f"{index}-{skill.upper()}",
        kind="choice",
        question=question,
        preamble=preamble(row.need("game_description", prose), row.need(f"{skill}_directive", prose)),
        answers=tuple(re.findall(r"\w+", row.need(f"{skill}_answer_ordinal", cells.name).upper())),
        choices=listed_options(question),
    )
    problem = _corrected(problem, row.need(f"{skill}_answer", prose).strip())
    if not problem.answers or not set(problem.answers) <= {choice.label for choice in problem.choices}:
        raise row.refusal(
            f"{skill}_answer_ordinal is not the label of an option in {skill}_question. Mend it"
        )
    return problem


def _corrected(problem: Problem, gold_text: str) -> Problem:
    for erratum in ERRATA.values():
        right = Choice(*erratum["right"])
        if (problem.answers, gold_text) == (
            (erratum["letter"],),
            erratum["text"],
        ) and right in problem.choices:
            return replace(
                problem,
                answers=(right.label,),
                upstream_answers=problem.answers if problem.answers != (right.label,) else (),
                decoys=tuple(each for each in problem.choices if each.label == right.label and each != right),
            )
    return problem
