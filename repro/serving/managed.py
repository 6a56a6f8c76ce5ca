"""A vLLM server that the kit starts, watches and restarts."""

import asyncio
import dataclasses
import time
from collections.abc import Callable

from repro.console import say
from repro.errors import ReproError
from repro.serving.failure import explain_failure
from repro.serving.job import Job, Task
from repro.serving.probe import Pulse, Served, find_served, healthy, model_cards, pulse

START_SECONDS = 1800.0
"""Reading 66 GB from a network disk and compiling the model can take this long."""
HUNG_SECONDS = 300.0
POLL_SECONDS = 0.25
RESTARTS, RESTART_WINDOW_SECONDS = 5, 3600


class ManagedServer:
    served: Served

    def __init__(self, source: str, task: Task, launch: Callable[[Task], Job]) -> None:
        self._source, self._launch = source, launch
        self._socket = task.folder / "vllm.sock"
        self._task = _extended(task, "--uds", str(self._socket))
        self._job: Job | None = None
        self._ready = False
        self._restarts: list[float] = []
        self.address = f"unix:{self._socket}"

    async def start(self) -> None:
        self._socket.unlink(missing_ok=True)
        job = self._job = self._launch(self._task)
        deadline = time.monotonic() + START_SECONDS
        while not await healthy(self.address):
            if not job.running():
                raise self._failure("stopped while starting")
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready after {START_SECONDS / 60:.0f} minutes")
            await asyncio.sleep(POLL_SECONDS)
        served = find_served(await model_cards(self.address), self._source)
        if not served:
            raise self._failure("lists another model; remove --served-model-name from REPRO_VLLM_ARGS")
        self.served, self._ready = served, True

    async def stop(self) -> None:
        self._ready = False
        if self._job:
            await asyncio.to_thread(self._job.stop)

    async def revive(self) -> None:
        if self._ready and await healthy(self.address):
            return
        await self.stop()
        now = time.monotonic()
        self._restarts = [then for then in self._restarts if now - then < RESTART_WINDOW_SECONDS] + [now]
        if len(self._restarts) > RESTARTS:
            raise self._failure(f"died again after {RESTARTS} restarts in an hour")
        say(f"Restarting. {self._failure('died')}")
        if len(self._restarts) == 1:
            # Requests already count on this context, which vLLM might otherwise fit anew.
            self._task = _extended(self._task, "--max-model-len", str(self.served.context))
        await self.start()

    async def watch(self) -> None:
        """Stop the server when it is hung. Its requests then fail, and their senders revive it.

        A stuck engine still answers /health, and a busy one can keep a request waiting for an hour, so the
        sign is that requests are there and no token moves.
        """
        before: Pulse | None = None
        moved = time.monotonic()
        while True:
            await asyncio.sleep(HUNG_SECONDS / 10)
            now = await pulse(self.address)
            if not self._ready or (now and (not now.requests or not before or now.tokens != before.tokens)):
                before, moved = now, time.monotonic()
            elif time.monotonic() - moved > HUNG_SECONDS:
                say(f"vLLM has moved no token of {self._source} for {HUNG_SECONDS:.0f} seconds. Stopping it.")
                await self.stop()

    def _failure(self, what: str) -> ReproError:
        assert self._job
        return ReproError(explain_failure(f"vLLM, serving {self._source}, {what}", self._job))


def _extended(task: Task, *words: str) -> Task:
    return dataclasses.replace(task, command=[*task.command, *words])
