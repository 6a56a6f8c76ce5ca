"""Runs in the sandbox: calls a program's function once, and prints the outcome. It is told no expected value."""

import os
import sys
from types import ModuleType
from typing import Any

from repro.grading.code.functions.values import RAISED, RETURNED, containers, restored, written


def _function(setup: str, program: str, name: str) -> Any:
    module = sys.modules["solution"] = ModuleType("solution")  # so that a block for `__main__` is not run
    for source in (setup, program):
        exec(compile(source, "solution.py", "exec", dont_inherit=True), vars(module))
    if hasattr(getattr(module, "Solution", None), name):
        return getattr(module.Solution(), name)
    if not hasattr(module, name):
        raise NameError(f"the program does not define {name}")
    return getattr(module, name)


def _changes(passed: dict[int | str, Any], before: dict[int | str, str]) -> str:
    try:
        changed = {place: passed[place] for place, text in before.items() if written(passed[place]) != text}
        return f"\n{written(changed)}" if changed else ""
    except RecursionError:  # an argument now holds itself
        return ""


def main(setup: str, program: str, name: str, checked: bool) -> None:
    """Only checks can look at an argument again."""
    arguments, keywords = restored(sys.stdin.read())
    passed = containers(arguments, keywords) if checked else {}
    before = {place: written(value) for place, value in passed.items()}
    with os.fdopen(os.dup(1), "w", errors="replace") as result:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # what the program prints is no part of its answer
        function = _function(setup, program, name)
        try:
            result.write(RETURNED + written(function(*arguments, **keywords)) + _changes(passed, before))
        except MemoryError:
            raise
        except Exception as error:
            result.write(f"{RAISED}{type(error).__name__}: {error}")
    os._exit(0)
