"""Gathers the commands, and turns errors into messages and exit codes."""

import io
import signal
import sys

import typer

from repro.cli import runs, studies, tools
from repro.core.console import say
from repro.core.errors import ReproError

app = typer.Typer(
    help="Rerun 'Difficulty Perception in the Reasoning of LLMs' and check its numbers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # a pretty traceback can print local variables, and those can be keys
    rich_markup_mode=None,
)
for module in (studies, runs, tools):
    app.add_typer(module.app)


def main() -> None:
    # A scheduler's SIGTERM unwinds like Ctrl-C, so that containers and servers are stopped.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a model's name must not crash a report in an ASCII locale
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="repro")
    except ReproError as error:
        say(f"error: {error}")
        sys.exit(2)
