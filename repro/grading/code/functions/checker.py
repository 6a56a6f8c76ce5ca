"""Runs in the sandbox: a problem's checks, with a stand-in for the function. No generated code runs here.

The stand-in answers from the outcomes that it is given. A call that has none yet is noted and its statement is
skipped, so that one pass finds most calls. The checks are then run again, until a pass needs no more.
"""

import ast
import builtins
import json
import os
import random
import sys
from typing import Any, NoReturn

from repro.grading.code.functions.values import RAISED, RETURNED, containers, restored, written

FILE_NAME = "checks.py"
MOST_SKIPS = 20_000
MOST_WANTED_BYTES = 4 << 20
"""A pass ends early at either of these. A loop that waits for an outcome would never end."""

_SKIPPABLE = ast.Assert, ast.Expr, ast.Assign, ast.AugAssign, ast.AnnAssign, ast.If


class Unanswered(BaseException):
    pass


class StandIn:
    """It is called in place of the function, and entered around each statement of the checks."""

    def __init__(self, outcomes: dict[str, str]) -> None:
        self._outcomes = outcomes
        self._wanted: dict[str, None] = {}
        self._wanted_bytes = self._skips = self._calls = 0
        self._raised: tuple[Exception, str] | None = None
        self._report = os.fdopen(os.dup(1), "w")
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        try:
            call = written([list(arguments), keywords], exactly=True)
        except (TypeError, RecursionError) as error:
            self._end("broken", str(error))
        if call not in self._outcomes:
            self._wanted[call] = None
            self._wanted_bytes += len(call)
            raise Unanswered
        self._calls += 1
        mark, text = self._outcomes[call][:1], self._outcomes[call][1:]
        if mark == RETURNED:
            value, _, changes = text.partition("\n")
            for place, now in restored(changes).items() if changes else ():
                _refill(containers(arguments, keywords)[place], now)
            return restored(value)
        if mark != RAISED:
            self._end("call_failed", call)
        self._raised = _exception(text), call
        raise self._raised[0]

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> bool:
        """After the first skip, any error may stem from it."""
        if error is None or not self._wanted:
            return False
        self._skips += 1
        if self._skips > MOST_SKIPS or self._wanted_bytes > MOST_WANTED_BYTES:
            self._end("wanted", "")
        return True

    def finish(self, error: BaseException | None, lines: list[str]) -> NoReturn:
        if error is None:
            self._end(*(("passed", "") if self._calls else ("broken", "they never call the function")))
        if self._raised and error is self._raised[0]:
            self._end("call_failed", self._raised[1])
        if not self._calls or isinstance(error, ImportError | NameError):
            self._end("broken", f"{type(error).__name__}: {error}")
        line, trace = "", error.__traceback__
        while trace:  # importing `traceback` takes longer than most checks
            if trace.tb_frame.f_code.co_filename == FILE_NAME:
                line = lines[trace.tb_lineno - 1]
            trace = trace.tb_next
        self._end("failed", line.strip())

    def _end(self, ending: str, detail: str) -> NoReturn:
        json.dump(["wanted", list(self._wanted)] if self._wanted else [ending, detail], self._report)
        self._report.flush()
        os._exit(0)


def _refill(container: Any, items: Any) -> None:
    container.clear()
    (container.update if isinstance(container, dict | set) else container.extend)(items)


def _exception(last_line: str) -> Exception:
    """Of the same built-in class, for checks that expect one."""
    kind = getattr(builtins, last_line.partition(":")[0], None)
    return kind.__new__(kind) if isinstance(kind, type) and issubclass(kind, Exception) else Exception()


def _make_skippable(node: ast.AST) -> None:
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        block = getattr(node, field, [])
        for at, statement in enumerate(block):
            _make_skippable(statement)
            if isinstance(statement, _SKIPPABLE):
                stand_in = ast.copy_location(ast.Name("__stand_in__"), statement)
                block[at] = ast.copy_location(ast.With([ast.withitem(stand_in)], [statement]), statement)


def main(setup: str, checks: str, name: str) -> None:
    stand_in = StandIn(json.load(sys.stdin))
    random.seed(0)  # checks that draw their cases must draw the same ones in every pass
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(0)
    names: dict[str, Any] = {"__name__": "__main__", "__stand_in__": stand_in}
    fault = None
    try:
        tree = ast.parse(checks)
        _make_skippable(tree)
        exec(compile(setup, "setup.py", "exec", dont_inherit=True), names)
        exec(compile(tree, FILE_NAME, "exec", dont_inherit=True), names | {name: stand_in})
    except BaseException as error:
        fault = error
    stand_in.finish(fault, checks.split("\n"))
