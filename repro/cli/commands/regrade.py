from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer()


@app.command()
def regrade(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="The run's folder.")],
    data: Annotated[
        str | None, typer.Option(metavar="DIR", help="The data sets, for an imported table.")
    ] = None,
    problems: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own problems, likewise.")
    ] = None,
    grading: Annotated[Literal["default", "authors"] | None, typer.Option(help="[default: both]")] = None,
    missing: Annotated[bool, typer.Option("--missing", help="Only solutions without a grade.")] = False,
    sandbox: Annotated[Literal["docker", "local"] | None, typer.Option(help="Where programs run.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, metavar="N", help="Programs judged at once.")] = None,
) -> None:
    """Grade a stored run's solutions again. Needs no model."""
    from repro.grading.grade import GRADINGS
    from repro.run import regrading
    from repro.run.options import RunOptions
    from repro.run.planning import load_problems

    datasets = load_problems(data, problems)
    options = RunOptions(sandbox=sandbox, jobs=jobs)
    regrading.regrade(run, datasets, [grading] if grading else GRADINGS, options, again=not missing)
