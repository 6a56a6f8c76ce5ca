import io
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.sandbox.runner import wire

outcomes = st.builds(
    wire.Execution, st.sampled_from(get_args(wire.Ending)), st.binary(), st.text(), st.floats(0, 100)
)


@given(st.lists(outcomes, min_size=1))
def test_outcomes_survive_the_trip(sent):
    assert wire.decode(wire.receive(io.BytesIO(wire.pack(wire.encode(sent))).read)) == sent


@given(st.lists(st.binary()), st.data())
def test_a_cut_message_is_never_taken_for_a_whole_one(parts, data):
    message = wire.pack(parts)
    with pytest.raises(EOFError):
        wire.receive(io.BytesIO(message[: data.draw(st.integers(0, len(message) - 1))]).read)


@pytest.mark.parametrize(
    "parts", [[], [b"accepted", b"", b"", b"0"], [b"finished", b"", b""], [b"finished", b"", b"", b"x"]]
)
def test_a_runner_cannot_claim_a_verdict(parts):
    with pytest.raises(ValueError):
        wire.decode(parts)
