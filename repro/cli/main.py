"""Gathers the commands, and turns errors into messages and exit codes."""

import importlib
import io
import pkgutil
import signal
import sys

import typer

from repro.cli import commands
from repro.console import say
from repro.errors import ReproError

app = typer.Typer(
    help="Rerun 'Difficulty Perception in the Reasoning of LLMs' and check its numbers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # a pretty traceback can print local variables, and those can be keys
    rich_markup_mode=None,
)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)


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
