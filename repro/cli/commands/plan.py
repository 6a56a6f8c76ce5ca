import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from repro.cli.study_options import with_profile

app = typer.Typer()


@app.command()
@with_profile
def plan(
    targets: Annotated[list[str], typer.Argument(help="table1, table2, figure3, ... or all.")],
    profile: Any,
    run: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Leave out what this run holds. [default: runs/PROFILE]"),
    ] = None,
    server: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="Plan for vLLM. Not contacted.")
    ] = None,
    batch: Annotated[bool | None, typer.Option(help="Use the Batch APIs. [default: for large runs]")] = None,
    literal: Annotated[bool, typer.Option("--literal", help="Draw every sample separately.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the table.")] = False,
) -> None:
    """Samples, tokens, GPU hours, dollars and disk, before anything is spent or downloaded."""
    from repro.cost.outline import outline_study
    from repro.cost.plan import make_plan, print_plan
    from repro.engines.options import EngineOptions
    from repro.run.planning import default_folder
    from repro.run.store import holds_run, read_run

    options, folder = EngineOptions(tuple(server or ()), batch=batch), run or default_folder(profile)
    with read_run(folder) if holds_run(folder) else nullcontext() as store:
        made = make_plan(outline_study(targets, profile, options, store), store, options, literal)
    if as_json:
        print(json.dumps(made, indent=2))
    else:
        print_plan(made)
