"""`repro import` and `repro export`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

FORMATS = ".csv, .tsv or .jsonl, any of them with .gz, or .parquet"


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help=f"A sample table: {FORMATS}.")],
    run: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or a run that was imported.")],
) -> None:
    """Read a sample table into a run: all of its rows, or none."""
    import shlex

    from repro.console import say
    from repro.run.importing import import_table, ungraded

    say(f"Imported {import_table(file, run):,} samples into {run}.")
    folder = shlex.quote(str(run))
    if count := ungraded(run):
        say(
            f"{count:,} solutions have no grade. Grade them with: repro regrade {folder} --missing --data DIR"
        )
    say(f"Write the report with: repro report {folder}")


@app.command()
def export(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="The run's folder.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help=f"The table to write: {FORMATS}.")],
) -> None:
    """Write a run's samples as a sample table."""
    from repro.console import say
    from repro.run.exporting import export_table

    say(f"Exported {export_table(run, file):,} samples to {file}.")
