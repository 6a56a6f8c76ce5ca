"""A few short problems in the style of each data set, so that the pipeline runs with no download."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

from repro.core.files import digest
from repro.core.records import Case, Dataset, Problem
from repro.problems import codeforces, coordination
from repro.problems.rows import options, with_options

FILE = Path(__file__).with_name("mini.toml")


def load_mini(key: str) -> Dataset:
    entries = tomllib.loads(FILE.read_text(encoding="utf-8"))[key]
    problems = tuple(_problem(key, f"mini-{name}", entry) for name, entry in entries.items())
    return Dataset(key, "mini", problems, {FILE.name: digest(FILE)})


def _problem(key: str, id_: str, entry: dict[str, Any]) -> Problem:
    text, answers = entry["question"], tuple(entry.get("answers", ()))
    solutions = tuple(entry["solutions"])
    problem = Problem(
        key, id_, "math", text, answers=answers, rating=entry.get("rating"), solutions=solutions
    )
    if "tests" in entry:
        tests = tuple(Case(f"{given}\n", f"{wanted}\n") for given, wanted in entry["tests"])
        given, wanted = entry["tests"][0]
        text = codeforces.statement(
            entry["name"], text, entry["input"], entry["output"], [given], [wanted], ""
        )
        return replace(problem, kind="code", question=text, tests=tests)
    if "rules" in entry:
        turns = coordination.preamble(entry["rules"], entry["directive"])
        return replace(problem, kind="choice", preamble=turns, choices=coordination.listed_options(text))
    if "choices" in entry:
        choices = options(entry["choices"])
        return replace(problem, kind="choice", question=with_options(text, choices), choices=choices)
    return problem
