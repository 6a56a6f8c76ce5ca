import asyncio
import json
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from repro.engines.api.chat_reply import ChatReply
from repro.engines.api.client import Fault, well_formed
from repro.engines.api.events import DONE, events
from tests.engines.api.drawing import requests, variants

VALUES = st.lists(
    st.dictionaries(st.sampled_from(["a", "data:"]), st.text(), min_size=1), min_size=1, max_size=4
)
CUTS = st.lists(st.integers(0, 200), max_size=8)


def read(body, cuts):
    async def chunks():
        for start, stop in pairwise([0, *sorted(cuts), None]):
            yield body[start:stop]

    async def gather():
        return [event async for event in events(chunks())]

    return asyncio.run(gather())


@given(VALUES, CUTS, st.sampled_from(["\n\n", "\r\n\r\n", "\n", "\n\n: ping\n\nevent: x\n"]), st.booleans())
def test_a_stream_reads_the_same_however_it_is_framed_and_cut(values, cuts, end, done):
    lines = [f"data: {json.dumps(value, ensure_ascii=False)}" for value in values] + ["data:[DONE]"] * done
    assert read(end.join(lines).encode(), cuts) == values + [DONE] * done


@given(VALUES, CUTS, st.sampled_from([None, 2]))
def test_a_whole_reply_is_one_event(values, cuts, indent):
    assert read(f"\n\n{json.dumps(values[0], indent=indent)}".encode(), cuts) == [values[0], DONE]


NAMES = (
    "choices message delta content usage prompt_tokens completion_tokens finish_reason model error type text"
)
ANY_JSON = st.recursive(
    st.sampled_from([None, 0, 5, -1, 1e400, True, "", "stop"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES.split()), inner, max_size=3)
    ),
    max_leaves=6,
)
[REQUEST] = requests(variants("mine", endpoints={"mine": "https://a.invalid"})[1])


@given(st.integers(0, 6), ANY_JSON)
def test_an_odd_value_anywhere_in_a_reply_gives_a_fault_or_a_sound_reply(place, odd):
    values = ["mine", "4", "hmm", "stop", 9, 5, 3]
    values[place] = odd
    model, content, thinking, ending, prompt, output, counted = values
    choice = {"message": {"content": content, "reasoning": thinking}, "finish_reason": ending}
    usage = {"prompt_tokens": prompt, "completion_tokens": output, "reasoning_tokens": counted}
    reply = ChatReply()
    try:
        with well_formed():
            reply.add({"model": model, "choices": [choice], "usage": usage}, {})
            made = reply.finished(REQUEST, True, "stop", apart=False)
    except Fault:
        return
    assert isinstance(made.text, str) and isinstance(made.served, str)
    assert min(made.prompt_tokens, made.thinking_tokens, made.answer_tokens) >= 0
