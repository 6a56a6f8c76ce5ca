"""The shipped stand-ins under a test's or a benchmark's own script, in a thread, with faults on the wire."""

import asyncio
import threading
from contextlib import AsyncExitStack, contextmanager

from aiohttp import web

from repro.engines.api.rehearsal.script import Script, ScriptedReply, StandInState
from repro.engines.api.rehearsal.server import serve
from repro.protocol.providers import PROVIDERS

KEYS = {"openai": "sk-test-0123456789abcdefghij", "gemini": "AIza-test-0123456789abcdefghij"}


class Notes:
    """A Journal in memory."""

    def __init__(self):
        self.topics = {}

    def put(self, topic, key, value):
        self.topics.setdefault(topic, {})[key] = value

    def get(self, topic, key):
        return self.items(topic).get(key)

    def items(self, topic):
        return dict(self.topics.get(topic, {}))


class Provider(Script):
    """Plays `plays` and `endings` first, and then succeeds. Each of `interrupts` sees requests until it answers."""

    def __init__(self, engine):
        self.engine = engine
        self.plays, self.endings, self.interrupts = [], [], []
        self.billed, self.seen = [], []
        self.holding = False
        self.queue_limit = None
        self.stage = StandInState(self, Notes(), engine)
        self.url = None

    @property
    def environment(self):
        home = PROVIDERS[self.engine]
        return {home.url_variable: self.url, **dict.fromkeys(home.key_variables, KEYS[self.engine])}

    def usual(self, call):
        thinking = 0 if call.effort in (None, 0, "none", "minimal") else 300
        return ScriptedReply(call.labels[1] if call.labels else f"On {call.prompt}", thinking, 20, 100)

    def play(self, call):
        play = self.plays.pop(0) if self.plays else self.usual(call)
        if play.status == 200:
            self.billed.append(call)
        return play

    def job_ending(self, number, requests):
        if self.queue_limit is not None and requests > self.queue_limit:
            return "queue_full"
        return self.endings.pop(0) if self.endings else "done"

    def job_ended(self, reads):
        return not self.holding

    def answer(self, status, body, times=1, path="", headers=None):
        async def interrupt(request, handler):
            if path in request.path:
                return web.json_response(body, status=status, headers=headers)
            return None

        self.interrupts += [interrupt] * times

    @web.middleware
    async def wire(self, request, handler):
        body = (
            await request.json()
            if request.content_type == "application/json" and request.body_exists
            else None
        )
        self.seen.append((request.path, request.headers, body))
        if self.interrupts:
            interrupt = self.interrupts.pop(0)
            if (response := await interrupt(request, handler)) is not None:
                return response
            self.interrupts.insert(0, interrupt)
        return await handler(request)


@contextmanager
def in_thread(server):
    """Enter an async context manager on a loop of its own, which outlives the runs made against it."""
    loop, stack = asyncio.new_event_loop(), AsyncExitStack()
    entered = loop.run_until_complete(stack.enter_async_context(server))
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield entered
    finally:
        asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextmanager
def running(provider):
    with in_thread(serve(provider.engine, provider.stage, [provider.wire])) as provider.url:
        yield provider
