"""The order in which tests are run. It decides what a failure costs, and never whether a program passes."""

from collections.abc import Callable, Iterator, Sequence

from repro.sandbox.runner.wire import Outcome

GLANCE_SECONDS = 0.1
"""The CPU time that a test gets at first. One that needs more is put off, in case a cheap one fails."""

MOST_PUT_OFF = 5
"""After this many, glancing stops, which bounds what a slow but right program loses by it."""

LARGEST_BATCH = 32
"""Most wrong programs fail early, so batches start at one test and double, which saves round trips."""

type Run = Callable[[Sequence[int], float], list[Outcome]]
"""Runs a non-empty prefix of the given tests, each with the given CPU seconds."""


def outcomes(run: Run, tests: Sequence[int], cpu_seconds: float) -> Iterator[tuple[int, Outcome]]:
    """Each test with its outcome under the full limit. The caller stops at the first failure."""
    waiting, batch = list(tests), 1
    put_off: list[int] = []
    limit = min(GLANCE_SECONDS, cpu_seconds)
    while waiting:
        results = run(waiting[:batch], limit)
        for test, outcome in zip(waiting, results, strict=False):
            if outcome.ending == "time_limit" and limit < cpu_seconds:
                put_off.append(test)
            else:
                yield test, outcome
        waiting, batch = waiting[len(results) :], min(2 * batch, LARGEST_BATCH)
        if len(put_off) >= MOST_PUT_OFF or not waiting:
            waiting, put_off, limit = put_off + waiting, [], cpu_seconds
