"""The order in which a program meets its tests. It decides what a failure costs, and never whether a program passes.

A quick program meets them in the problem's order, so its first failure is the one that is reported. Nearly all the
time goes to the few slow programs, and for those the order is learned from the problem's earlier programs.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from repro.grading.code import authors
from repro.sandbox.runner.wire import Execution

GLANCE_SECONDS = 0.1
"""The CPU time that a test gets at first. One that needs more is put off, in case a cheap one fails."""

MOST_PUT_OFF = 5
"""After this many, glancing stops, which bounds what a slow but right program loses by it."""

LARGEST_BATCH = 32
"""Most wrong programs fail early, so batches start at one test and double, which saves round trips."""

type Run = Callable[[Sequence[int], float], list[Execution]]
"""Runs a non-empty prefix of the given tests, each with the given CPU seconds, and stops at one that doesn't finish."""


@dataclass(slots=True)
class History:
    """What one test has done to the problem's programs. Threads share it, since a lost count does no harm."""

    failures: int = 0
    long_lead: int = 0
    """How many more slow programs needed over a glance for it than did not."""
    runs: int = 0
    seconds: float = 0.0
    """Of slow programs too, and only where they ran to an outcome."""

    @property
    def failures_a_second(self) -> float:
        """A test starts as if it had taken a second, and had failed a tenth of a program."""
        return (self.failures + 0.1) * (self.runs + 1) / (self.seconds + 1)


def executions(
    run: Run, tests: Sequence[int], cpu_seconds: float, histories: Sequence[History]
) -> Iterator[tuple[int, Execution]]:
    """Each test with its outcome under the full limit. The caller stops at the first failure, and counts it."""
    left = dict.fromkeys(tests)
    glance = min(GLANCE_SECONDS, cpu_seconds)

    def is_put_off(execution: Execution) -> bool:
        return execution.ending == "time_limit" and glance < cpu_seconds

    def by_promise(test: int) -> tuple[bool, float]:
        # The authors' grading needs its tests in any case, and a time-out there serves both gradings.
        return (False, test) if test < authors.TESTS else (True, -histories[test].failures_a_second)

    for slow, execution in _batched(run, tests, glance):
        if is_put_off(execution):
            histories[slow].long_lead += 1
            break
        del left[slow]
        yield slow, execution
    else:
        return

    put_off = 1
    short = [test for test in left if test != slow and histories[test].long_lead <= 0]
    for test, execution in _batched(run, sorted(short, key=by_promise), glance):
        if not is_put_off(execution):
            del left[test]
            yield test, _timed(histories[test], execution)
            continue
        histories[test].long_lead += 1
        if (put_off := put_off + 1) == MOST_PUT_OFF:
            break

    for test, execution in _batched(run, sorted(left, key=by_promise), cpu_seconds):
        yield test, _timed(histories[test], execution)


def _timed(history: History, execution: Execution) -> Execution:
    history.long_lead += 1 if execution.cpu_seconds > GLANCE_SECONDS else -1
    history.runs += 1
    history.seconds += execution.cpu_seconds
    return execution


def _batched(run: Run, tests: Sequence[int], cpu_seconds: float) -> Iterator[tuple[int, Execution]]:
    batch = 1
    while tests:
        results = run(tests[:batch], cpu_seconds)
        yield from zip(tests, results, strict=False)
        tests, batch = tests[len(results) :], min(2 * batch, LARGEST_BATCH)
