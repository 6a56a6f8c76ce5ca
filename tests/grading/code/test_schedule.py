from hypothesis import given
from hypothesis import strategies as st

from repro.grading.code.schedule import GLANCE_SECONDS, MOST_PUT_OFF, History, executions
from repro.sandbox.runner.wire import Execution

LIMIT = 10
counts = st.integers(0, 9)
histories = st.builds(History, counts, st.integers(-2, 2), counts, st.floats(0, 99))


def runner(needs, log, longest_reply=40):
    def run(tests, limit):
        outcomes = []
        for test in tests[:longest_reply]:
            ending = "finished" if needs[test] <= limit else "time_limit"
            outcomes.append(Execution(ending, cpu_seconds=min(needs[test], limit)))
            log.append((test, limit, outcomes[-1]))
            if ending != "finished":
                break
        return outcomes

    return run


def cost(needs, past):
    """The CPU seconds up to the first failure, which is counted as the judge counts it."""
    log = []
    for test, outcome in executions(runner(needs, log), range(len(needs)), LIMIT, past):
        if outcome.ending != "finished":
            past[test].failures += 1
            break
    return round(sum(outcome.cpu_seconds for *_, outcome in log), 6)


@given(st.lists(st.tuples(st.sampled_from([0.001, 0.5, 9, 11]), histories), max_size=40), st.integers(1, 40))
def test_each_test_gets_its_outcome_under_the_full_limit_whatever_was_learned(tests, longest_reply):
    needs, past, log = [need for need, _ in tests], [history for _, history in tests], []
    found = executions(runner(needs, log, longest_reply), range(len(needs)), LIMIT, past)
    endings = sorted((test, outcome.ending) for test, outcome in found)
    assert endings == [
        (test, "finished" if need <= LIMIT else "time_limit") for test, need in enumerate(needs)
    ]
    assert sum(limit < LIMIT and outcome.ending != "finished" for _, limit, outcome in log) <= MOST_PUT_OFF


def test_later_programs_go_straight_to_the_test_that_timed_out():
    needs = [0, 0, 0, 3, 3, 3, 3, 11]
    past = [History() for _ in needs]
    assert [cost(needs, past), cost(needs, past)] == [22.5, LIMIT + GLANCE_SECONDS]


def test_a_time_out_among_the_authors_tests_is_preferred_to_any_other():
    needs, past = [0, 11, 0, 11], [History(), History(), History(), History(failures=99, long_lead=1)]
    cost(needs, past)
    assert [history.failures for history in past] == [0, 1, 0, 99]
