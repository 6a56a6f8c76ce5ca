"""Gathers the commands, and turns errors into messages and exit codes."""

import errno
import io
import os
import signal
import sys
import traceback
from contextlib import suppress
from typing import Annotated

import typer

from repro.cli import runs, studies, tools
from repro.core.errors import ReproError
from repro.core.redaction import RedactedStream

FAILED = 2
"""For every failure. Python, typer and rich would each exit with 1, which is the code of a mismatch."""

INTERRUPTED = 130
RESUMING = " What was stored is kept, and the same command goes on from there."

EXPLAINED = {
    errno.EPIPE: "A pipe was closed before the command had finished",
    errno.ENOSPC: "The disk is full. Free some space, and run the same command again",
    errno.EDQUOT: "Your disk quota is used up. Free some space, and run the same command again",
}

app = typer.Typer(
    help="Rerun 'Difficulty Perception in the Reasoning of LLMs' and check its numbers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # a pretty traceback can print local variables, and those can be keys
    rich_markup_mode=None,
)
for module in (studies, runs, tools):
    app.add_typer(module.app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"repro {version('difficulty-repro')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the kit's version and exit.", callback=_print_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    if sys.stderr:
        sys.stderr = RedactedStream(sys.stderr)
    # A scheduler's SIGTERM unwinds like Ctrl-C, so that containers and servers are stopped.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a model's name must not crash a report in an ASCII locale
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run()
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            _last_words(f"Interrupted.{RESUMING if sys.argv[1:2] == ['reproduce'] else ''}\n")
        if stop.code == FAILED or isinstance(stop.__context__, typer.Exit):
            raise
        _report(stop.__context__ or stop)
    except BaseException as error:
        _report(error)
    sys.exit(FAILED)


def _run() -> None:
    try:
        app(prog_name="repro")
    finally:
        if sys.stdout:
            sys.stdout.flush()  # a verdict that could not be written has not been given


def _report(error: BaseException) -> None:
    if isinstance(error, ReproError):
        message = f"error: {error}\n"
    elif isinstance(error, OSError) and error.errno in EXPLAINED:
        message = f"error: {EXPLAINED[error.errno]}.\n"
    else:
        message = "".join(traceback.format_exception(error))
    _last_words(message)


def _last_words(message: str) -> None:
    with suppress(OSError, AttributeError):  # stderr may be full, or missing
        sys.stderr.write(message)
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
        try:
            stream.flush()
        except OSError:  # Python would try once more as it exits, and then change the exit code
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
