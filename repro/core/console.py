"""Progress and notices, which go to stderr so that stdout holds only results."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

LOG_LINE_SECONDS = 20


def say(message: str) -> None:
    stderr.print(message)


class Meter:
    """Counts finished work and shows the time left: a bar on a terminal, a line now and then in a log."""

    def __init__(self, bar: Progress, title: str, total: int) -> None:
        self._bar, self._title, self._total, self._done = bar, title, total, 0
        self._task = bar.add_task(title, total=total)
        self._started = self._logged = time.monotonic()

    def advance(self, steps: int = 1) -> None:
        now = time.monotonic()
        if not self._done:  # loading a model says nothing of the pace
            self._started = self._logged = now
        self._done += steps
        if stderr.is_terminal:
            self._bar.update(self._task, completed=self._done)
        elif now - self._logged >= LOG_LINE_SECONDS:
            self._logged = now
            left = timedelta(seconds=round((now - self._started) * (self._total - self._done) / self._done))
            say(f"{self._title}: {self._done:,} of {self._total:,}, about {left} left")


@contextmanager
def progress(title: str, total: int) -> Iterator[Meter]:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    with Progress(
        *columns,
        TimeRemainingColumn(),
        console=stderr,
        disable=not stderr.is_terminal,
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=600,
    ) as bar:
        yield Meter(bar, title, total)
