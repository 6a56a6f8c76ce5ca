"""Progress and notices, which go to stderr so that stdout holds only results."""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from repro.core.redaction import redact

stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

LOG_LINE_SECONDS = 20
BAR_SECONDS = 0.1

_waits: Counter[Hashable] = Counter()


def say(message: str) -> None:
    stderr.print(redact(message))


def as_duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


@contextmanager
def waiting_for(reason: Hashable) -> Iterator[None]:
    """Gives a cause, should the run make no progress meanwhile. Its text, unless empty, completes "Waiting for"."""
    _waits[reason] += 1
    try:
        yield
    finally:
        _waits[reason] -= 1
        if not _waits[reason]:
            del _waits[reason]


def waited_for() -> list[str]:
    """From any thread."""
    return [redact(text) for text in map(str, list(_waits)) if text]


class Meter:
    """Counts finished work and shows the time left: a bar on a terminal, a line now and then in a log."""

    def __init__(self, bar: Progress, title: str, total: int) -> None:
        self._bar, self._title = bar, title
        self.done, self.left, self._dropped = 0, total, 0
        self.seconds_left: Callable[[], float] | None = None
        """A better estimate than the pace so far."""
        self._task = bar.add_task(title, total=total, remaining="")
        self._started = self._shown = time.monotonic()

    def advance(self, steps: int = 1) -> None:
        now = time.monotonic()
        if not self.done:  # loading a model says nothing of the pace
            self._started = self._shown = now
        self.done += steps
        self.left -= steps
        if not self.done or now - self._shown < (LOG_LINE_SECONDS if self._bar.disable else BAR_SECONDS):
            return
        self._shown = now
        at_this_pace = (now - self._started) * self.left / (self.done + self._dropped)
        remaining = as_duration(self.seconds_left() if self.seconds_left else at_this_pace)
        if self._bar.disable:
            say(f"{self._title}: {self.done:,} done, up to {self.left:,} left, about {remaining} to go")
        else:
            self._bar.update(
                self._task, completed=self.done, total=self.done + self.left, remaining=remaining
            )

    def drop(self, steps: int) -> None:
        """For work that turned out not to be needed. It is neither done nor left."""
        self._dropped += steps
        self.left -= steps


@contextmanager
def progress(title: str, total: int) -> Iterator[Meter]:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    with Progress(
        *columns,
        TextColumn("{task.fields[remaining]}", style="progress.remaining"),
        console=stderr,
        disable=not stderr.is_terminal,
        transient=True,
        redirect_stdout=False,
    ) as bar:
        yield Meter(bar, title, total)
