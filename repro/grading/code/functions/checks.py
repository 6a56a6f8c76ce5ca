"""Judges a function by checks that are written in Python, which take turns with it in the sandbox."""

import json
from collections.abc import Iterable

from repro.core.records import Function
from repro.grading.code.functions.programs import calling, checking, returned
from repro.grading.code.functions.values import FAILED
from repro.grading.grade import Grade
from repro.sandbox.runner.wire import Execution
from repro.sandbox.session import Session

FIRST_CALLS, GROWTH = 16, 8
"""The checks look at a few outcomes before the rest are computed, since most wrong programs fail early."""

MOST_PASSES = 200
"""A call whose arguments depend on an earlier outcome takes a pass of its own."""

MOST_RETURNED_MIB = 128
"""Of all calls together, since every pass is sent them all."""


def run_checks(session: Session, function: Function, program: str, cpu_seconds: float) -> Grade:
    checker, caller = checking(function), calling(function, program)
    calls: dict[str, Execution] = {}
    for _ in range(MOST_PASSES):
        outcomes = {
            call: execution.stdout.decode(errors="replace") or FAILED for call, execution in calls.items()
        }
        [checked] = session.run(checker, [json.dumps(outcomes).encode()], cpu_seconds)
        if checked.ending != "finished":  # what a program returns must not buy it a missing verdict
            verdict = checked.ending if calls else "judge_failure"
            return Grade(verdict, reason=f"The checks did not finish: {checked.detail}")
        match json.loads(checked.stdout or "null"):
            case ["wanted", wanted]:
                calls |= _called(
                    session, caller, wanted[: max(FIRST_CALLS, GROWTH * len(calls))], cpu_seconds
                )
                if _too_much(calls.values()):
                    return Grade("output_limit", reason=f"Its calls returned over {MOST_RETURNED_MIB} MiB")
            case ["passed", _]:
                return Grade("accepted", reason=f"Passed the checks, which made {len(calls)} different calls")
            case ["failed", line]:
                return Grade("wrong_answer", reason=f"This check failed: {line[:200]}")
            case ["call_failed", call]:
                failure = returned(calls[call])
                verdict = "runtime_error" if failure.ending == "finished" else failure.ending
                return Grade(verdict, reason=f"Call {list(calls).index(call) + 1}: {failure.detail}")
            case ["broken", cause]:
                return Grade("judge_failure", reason=f"The checks can't be run: {cause[:200]}")
            case _:
                return Grade("judge_failure", reason="The checks ended their own process")
    return Grade("judge_failure", reason=f"The checks still made new calls after {MOST_PASSES} passes")


def _too_much(calls: Iterable[Execution]) -> bool:
    return sum(len(call.stdout) for call in calls) > MOST_RETURNED_MIB << 20


def _called(session: Session, caller: str, wanted: list[str], cpu_seconds: float) -> dict[str, Execution]:
    """Up to the first call that doesn't finish, which most likely settles the verdict."""
    done: list[Execution] = []
    while len(done) < len(wanted) and (not done or done[-1].ending == "finished") and not _too_much(done):
        done += session.run(caller, [call.encode() for call in wanted[len(done) :]], cpu_seconds)
    return dict(zip(wanted, done, strict=False))
