"""Builds the programs that the sandbox runs for a function's tests, and reads what they print."""

import re
import sys
from functools import cache
from pathlib import Path

from repro.core.records import Function
from repro.grading.code.functions import values
from repro.grading.code.functions.values import RAISED, RETURNED
from repro.sandbox.runner.wire import Execution


def calling(function: Function, program: str) -> str:
    """Its input is what `arguments` gives."""
    return _program("caller.py", function.setup, program, function.name, checked=bool(function.checks))


def checking(function: Function) -> str:
    return _program("checker.py", function.setup, function.checks, function.name)


def arguments(listed: str) -> str:
    """A call with a list of arguments, as `values.written` gives it, and no keywords."""
    return f"[{listed},{values.written({})}]"


def returned(execution: Execution) -> Execution:
    """A call has finished only if the function returned. Its output is then the value."""
    if execution.ending != "finished":
        return execution
    mark, text = execution.stdout[:1].decode(errors="replace"), execution.stdout[1:]
    if mark == RETURNED:
        return Execution("finished", text)
    raised = " ".join(text[:200].decode(errors="replace").split()).removesuffix(":")
    return Execution(
        "runtime_error", detail=raised if mark == RAISED else "it exited before the function returned"
    )


def _program(script: str, *texts: str, **flags: bool) -> str:
    # The sandbox imports the modules that a program names once for all its tests, but can't see into a string.
    imports = " ".join(re.findall(r"^.*\b(?:import|random)\b.*", "\n".join(texts), re.MULTILINE))
    named = sorted({"numpy", *sys.stdlib_module_names}.intersection(re.findall(r"\w+", imports)))
    return f"{_source(script)}\nlambda: [{', '.join(named)}]\nmain(*{texts!a}, **{flags})\n"


@cache
def _source(script: str) -> str:
    """The sandbox holds nothing of the kit, so the text of `values` takes the place of its import."""
    text, shared = (
        Path(__file__).with_name(name).read_text(encoding="utf-8") for name in (script, "values.py")
    )
    return re.sub(rf"from {values.__name__} import .*", lambda _: shared, text)
