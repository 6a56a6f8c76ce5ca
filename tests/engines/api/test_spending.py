import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.core.errors import ReproError
from repro.engines.api.spending import DIRECT, SpendingCap, spent, unconfirmed
from tests.engines.api.providers import Notes

CALLS = st.tuples(st.floats(0.01, 3), st.none() | st.floats(0, 1), st.integers(0, 5))


@given(st.floats(0, 10), st.lists(st.lists(CALLS, max_size=12), max_size=3))
def test_no_order_of_requests_or_restarts_passes_the_cap(cap, invocations):
    """A call is its worst case, the share of that which it costs (None: its reply is lost), and its duration."""
    journal, billed, known = Notes(), [], []

    async def call(spending, worst, share, steps):
        await spending.room(worst)
        spending.hold(DIRECT, worst)
        billed.append(worst * (1 if share is None else share))
        assert sum(billed) - 1e-9 <= spent(journal) + unconfirmed(journal) <= cap + 1e-9
        for _ in range(steps):
            await asyncio.sleep(0)
        known.append(worst * (share or 0))
        spending.settle(DIRECT, worst, None if share is None else worst * share)

    async def invocation(calls):
        spending = SpendingCap(journal, cap)
        ends = await asyncio.gather(*(call(spending, *each) for each in calls), return_exceptions=True)
        assert all(end is None or isinstance(end, ReproError) for end in ends)

    for calls in invocations:
        asyncio.run(asyncio.wait_for(invocation(calls), 10))
    assert spent(journal) == pytest.approx(sum(known))


def test_a_job_held_again_after_a_restart_counts_once(monkeypatch):
    monkeypatch.setattr("repro.engines.api.spending.PICK_UP_SECONDS", 0.01)
    journal = Notes()
    SpendingCap(journal, 10).hold("job", 8)
    spending = SpendingCap(journal, 10)
    with pytest.raises(ReproError, match=r"up to \$8.00"):
        asyncio.run(spending.room(3))

    async def pick_up_late(spending):
        room = asyncio.create_task(spending.room(3))
        await asyncio.sleep(0)
        spending.hold("job", 8)
        spending.settle("job", 8, 1.5)
        return await room

    assert asyncio.run(pick_up_late(SpendingCap(journal, 10))) == 8.5
    assert (spent(journal), unconfirmed(journal)) == (1.5, 0)


def test_a_cap_that_is_no_number_is_refused():
    with pytest.raises(ReproError, match="--max-dollars"):
        SpendingCap(Notes(), float("nan"))
