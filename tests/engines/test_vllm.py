"""The vLLM client against a server that does what each test tells it to."""

import asyncio
import dataclasses
import json
import random
import time
from itertools import pairwise

import pytest
from aiohttp import web

from repro.backends.opening import EngineOptions, open_backend
from repro.core.console import waited_for
from repro.engines import silence, vllm
from repro.engines.base import Completion, SampleError
from repro.engines.drafts import CURRENT, Drafts
from tests.engines.scripted import variant
from tests.faulty_server import serving

CALL = Completion([7, 8], 100, variant(0, engine="vllm"), 5, "group", stop_ids=(1,))
BREAK, HANG = "break", "hang"


def tokens(*ids, text="", finish=None):
    return {"choices": [{"token_ids": ids, "text": text, "finish_reason": finish}]}


class Script:
    """Each response is a status, or steps: events, raw bytes, pauses in seconds, `BREAK` or `HANG`."""

    def __init__(self, *responses, holds=0, busy=False):
        self.responses, self.holds, self.busy, self.bodies = list(responses), holds, busy, []

    async def completions(self, request):
        self.bodies.append(await request.json())
        steps = self.responses.pop(0)
        if isinstance(steps, int):
            return web.Response(status=steps, text="no")
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for step in steps:
            if step == BREAK:
                request.transport.close()
            elif step == HANG or isinstance(step, float):
                await asyncio.sleep(600 if step == HANG else step)
            else:
                await response.write(
                    step if isinstance(step, bytes) else f"data: {json.dumps(step)}\n\n".encode()
                )
        return response

    async def models(self, request):
        return web.json_response({"data": [{"id": "tiny", "max_model_len": 9000}]})

    async def metrics(self, request):
        moved = time.monotonic() * self.busy
        return web.Response(
            text=f"vllm:num_requests_waiting{{}} {self.holds}\nvllm:generation_tokens_total{{}} {moved}\n"
        )

    def run(self, work=lambda backend: backend.complete(CALL)):
        async def main():
            async with open_backend([CALL.variant], EngineOptions(servers=(url,))) as backend:
                return await work(backend)

        gets = {"/v1/models": self.models, "/health": self.models, "/metrics": self.metrics}
        with serving(
            [web.post("/v1/completions", self.completions), *map(web.get, gets, gets.values(), strict=True)]
        ) as url:
            return asyncio.run(main())

    def complete(self, **changes):
        return self.run(lambda backend: backend.complete(dataclasses.replace(CALL, **changes)))


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(vllm, "FIRST_PAUSE_SECONDS", 1e-6)
    monkeypatch.setattr(silence, "TICK_SECONDS", 0.05)
    monkeypatch.setattr(silence, "BETWEEN_TOKENS_SECONDS", 0.5)
    monkeypatch.setattr(silence, "FIRST_TOKEN_SECONDS", 0.8)


@pytest.mark.parametrize(
    "ending",
    [
        [BREAK],
        [],
        [HANG],
        [b'data: {"choices": [{"token_ids": [9', BREAK],
        [b"data: <html>\n\n"],
        [{"error": {"message": "engine died", "code": 500}}],
        [tokens(finish="abort")],
        [b": keep-alive\n\n", 0.2] * 900,
    ],
)
def test_a_broken_reply_is_continued_from_its_tokens_with_a_seed_of_its_own(ending):
    script = Script([tokens(3), tokens(4), *ending], 429, [tokens(5), BREAK], [tokens(6, 1, finish="stop")])
    assert script.complete().ids == [3, 4, 5, 6, 1]
    sent = [(body["prompt"], body["max_tokens"], body["priority"]) for body in script.bodies]
    assert sent == [([7, 8], 100, 0), *[([7, 8, 3, 4], 98, -1)] * 2, ([7, 8, 3, 4, 5], 97, -1)]
    assert [body["stream_interval"] for body in script.bodies] == [vllm.STREAM_INTERVAL, 1, 1, 1]
    assert len({body["seed"] for body in script.bodies}) == 3


def test_a_break_after_the_last_token_needs_no_second_request():
    assert Script([tokens(3, 1, finish="stop"), BREAK]).complete().ids == [3, 1]
    assert Script([tokens(3, 4), BREAK]).complete(max_tokens=2).ids == [3, 4]


def test_a_stop_text_is_found_across_a_break():
    script = Script([tokens(3, text="so </th"), BREAK], [tokens(4, text="in"), tokens(5, text="k> A"), HANG])
    assert script.complete(stop_text="</think>").ids == [3, 4, 5]


def test_a_stream_gives_the_same_tokens_however_its_bytes_are_split():
    usage = {"choices": [], "usage": {"prompt_tokens_details": {"cached_tokens": 2}}}
    events = [tokens(3, text="é\u2028"), tokens(4, 5), tokens(1, finish="stop"), usage]
    lines = "".join(f": hello\r\ndata:{json.dumps(each, ensure_ascii=False)}\r\n\r\n" for each in events)
    whole, dice = f"{lines}data: [DONE]\n\n".encode(), random.Random(0)
    for _ in range(10):
        cuts = [0, *sorted(dice.sample(range(1, len(whole)), 6)), None]
        found = Script([step for a, b in pairwise(cuts) for step in (whole[a:b], 0.001)]).complete()
        assert (found.ids, found.cached) == ([3, 4, 5, 1], 2)


@pytest.mark.parametrize("response", [500, 503, 504, 408, [BREAK], [HANG], []])
def test_a_reply_that_is_lost_whole_is_left_to_the_dispatcher_and_later_ones_come_in_pieces(response):
    async def work(backend):
        with pytest.raises(SampleError) as caught:
            await backend.complete(dataclasses.replace(CALL, max_tokens=5000))
        assert (caught.value.begun, caught.value.retry, len(script.bodies)) == (True, True, 1)
        return await backend.complete(dataclasses.replace(CALL, max_tokens=5000))

    ends_at_the_limit = [tokens(*[4] * 1023, 1, finish="length")]
    script = Script(response, [tokens(*[3] * 1024, finish="length")], ends_at_the_limit)
    assert script.run(work).ids == [3] * 1024 + [4] * 1023 + [1]
    assert [body["max_tokens"] for body in script.bodies] == [5000, 1024, 1024]


def test_half_a_label_is_not_continued():
    with pytest.raises(SampleError) as caught:
        Script([tokens(3), BREAK]).complete(labels=("very easy", "very hard"))
    assert caught.value.begun


@pytest.mark.parametrize(("responses", "retry"), [([400], False), ([429] * vllm.REFUSALS, True)])
def test_a_refusal_has_not_begun(responses, retry):
    with pytest.raises(SampleError) as caught:
        Script(*responses).complete()
    assert (caught.value.begun, caught.value.retry) == (False, retry)


@pytest.mark.parametrize(("busy", "hung_seconds"), [(True, 0.8), (False, 60)])
def test_a_request_in_the_queue_of_a_busy_or_slow_server_is_left_alone(monkeypatch, busy, hung_seconds):
    monkeypatch.setattr(silence, "HUNG_SECONDS", hung_seconds)

    async def work(backend):
        waiting = asyncio.ensure_future(backend.complete(CALL))
        await asyncio.sleep(1)
        assert "has sent no token for 1 s" in waited_for()[0]
        return await waiting

    assert Script([2.0, tokens(1, finish="stop")], holds=1, busy=busy).run(work).ids == [1]


def test_without_metrics_the_tokens_of_other_requests_show_that_a_server_is_busy():
    async def work(backend):
        first = asyncio.ensure_future(backend.complete(CALL))
        await asyncio.sleep(0.2)
        return [len(each.ids) for each in await asyncio.gather(first, backend.complete(CALL))]

    script = Script([2.0, tokens(1, finish="stop")], [tokens(3), 0.1] * 20 + [tokens(1, finish="stop")])
    assert script.run(work) == [1, 21]


@pytest.mark.parametrize(("steps", "intact"), [([tokens(3), HANG], True), ([HANG], False)])
def test_a_stop_keeps_a_reply_only_if_its_tokens_were_seen(steps, intact):
    async def work(backend):
        CURRENT.set(drafts := Drafts())
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(backend.complete(CALL), 0.4)
        assert drafts.intact == intact
        CURRENT.set(Drafts(filter(None, [drafts.saved()])))
        return await backend.complete(CALL)

    assert Script(steps, [tokens(1, finish="stop")]).run(work).ids == [3, 1][not intact :]


@pytest.mark.parametrize("overtaken", [False, True])
def test_a_stop_loses_nothing_of_a_request_that_is_plainly_in_the_queue(monkeypatch, overtaken):
    async def work(backend):
        async def start(delay, drafts):
            await asyncio.sleep(delay)
            CURRENT.set(drafts)
            await backend.complete(CALL)

        both = asyncio.gather(start(0.2 * overtaken, None), start(0.2 * (not overtaken), silent := Drafts()))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(both, 0.7)
        return silent.intact

    monkeypatch.setattr(silence, "TICK_SECONDS", 5)
    monkeypatch.setattr(silence, "STREAMING_SECONDS", 0.05)
    responses = [[tokens(3), 0.1, tokens(3), HANG], [HANG]]
    assert Script(*responses[:: -1 if overtaken else 1]).run(work) != overtaken


def test_a_stream_that_lost_an_event_is_no_sample():
    def script(counted):
        return Script(
            [tokens(5, 6), tokens(1, finish="stop"), {"choices": [], "usage": {"completion_tokens": counted}}]
        )

    assert script(3).complete().ids == [5, 6, 1]
    with pytest.raises(SampleError, match="was lost") as caught:
        script(13).complete()
    assert caught.value.begun
