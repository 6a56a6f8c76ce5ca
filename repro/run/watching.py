"""Says what a run is waiting for when no sample finishes, and what becomes of its work when it is stopped."""

import asyncio
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from types import FrameType
from typing import Any

from repro.core.console import as_duration, say, waited_for
from repro.core.errors import ReproError
from repro.run.dispatcher import InFlight, RunProgress
from repro.store.database import Store
from repro.store.status import note_waiting

TICK_SECONDS = 5.0
QUIET_SECONDS = 30.0
LONGEST_PAUSE_SECONDS = 1800.0
STOPPING = "Stopping: saving what has arrived, and closing the engines. Press Ctrl-C again to hurry."


def run_watched(work: Coroutine[Any, Any, None], progress: RunProgress, store: Store) -> None:
    """Runs `work` in an event loop. The watch has its own thread, since loading a model can block that loop."""
    messages: SimpleQueue[str | None] = SimpleQueue()
    watch = threading.Thread(target=_watch, args=(progress, store, messages), name="watch", daemon=True)

    async def main() -> None:
        with _announcing_interrupts(messages):
            await work

    watch.start()
    try:
        asyncio.run(main())
    except KeyboardInterrupt:
        progress.recorder.flush()
        messages.put(_what_was_kept(progress))
        raise
    finally:
        messages.put(None)
        watch.join()


@contextmanager
def _announcing_interrupts(messages: SimpleQueue[str | None]) -> Iterator[None]:
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield
        return

    def announce(number: int, frame: FrameType | None) -> None:
        messages.put(STOPPING)  # unlike printing, this is safe in a signal handler
        usual(number, frame)

    signal.signal(signal.SIGINT, announce)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


def _what_was_kept(progress: RunProgress) -> str:
    counts = {
        "In flight, and kept to be continued": progress.kept,
        "In flight and lost, which will count as redrawn": progress.abandoned,
    }
    caught = "".join(f" {words}: {count:,}." for words, count in counts.items() if count)
    return f"Samples drawn and stored before the stop: {progress.drawn:,}.{caught}"


def _watch(progress: RunProgress, store: Store, messages: SimpleQueue[str | None]) -> None:
    """`status` always has the latest note. The terminal gets it at growing intervals."""
    started = time.monotonic()
    note, due, pause = "", 0.0, QUIET_SECONDS
    while True:
        with suppress(Empty):
            if (message := messages.get(timeout=TICK_SECONDS)) is None:
                break
            say(message)
        before, note = note, _waiting(progress, started)
        if note or before:
            with suppress(ReproError):  # a full disk is the recorder's to report
                note_waiting(store, note)
        if not note:
            due, pause = 0.0, QUIET_SECONDS
        elif time.monotonic() >= due:
            say(note)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
            due = time.monotonic() + pause
    if note:
        with suppress(ReproError):
            note_waiting(store, "")


def _waiting(progress: RunProgress, started: float) -> str:
    """Empty while every model that has samples in flight keeps finishing some."""
    now, settled = time.monotonic(), progress.settled.copy()
    flights: dict[str, list[InFlight]] = defaultdict(list)
    for flight in progress.in_flight.copy().values():
        flights[flight.request.variant.model].append(flight)
    sentences = [
        f"No sample of {model} has finished for {as_duration(quiet)}. In flight: {len(own):,}, the oldest on "
        f"{own[0].request.group} for {as_duration(now - own[0].sent)}."
        for model, own in flights.items()
        if (quiet := now - max(settled.get(model, started), own[0].sent)) >= QUIET_SECONDS
    ]
    if not flights and (quiet := now - max(settled.values(), default=started)) >= QUIET_SECONDS:
        sentences = [
            f"No sample has been in flight for {as_duration(quiet)}: an engine is starting or stopping, or the "
            "claims are being tested."
        ]
    if sentences and (reasons := waited_for()):
        sentences.append(f"Waiting for {'; '.join(reasons)}.")
    return " ".join(sentences)
