"""`repro report` and `repro check`: judge a stored run, with no model."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

EXIT_CODES = {"reproduced": 0, "mismatch": 1, "undecided": 3}

Run = Annotated[Path, typer.Argument(metavar="DIR", help="The run's folder.", show_default=False)]
Targets = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[TARGET]...",
        help="Such as table1, or `all`. By default, those that the run was made for.",
        show_default=False,
    ),
]


@app.command()
def report(folder: Run, targets: Targets = None) -> None:
    """Write a run's page, tables and figures into DIR/report, and print the results."""
    from repro.protocol.targets import find_targets
    from repro.report.build import build_report
    from repro.report.terminal import print_report

    print_report(build_report(folder, find_targets(targets or [])))


@app.command()
def check(folder: Run, targets: Targets = None) -> None:
    """Exit 0 if a run reproduces the paper, 1 on a mismatch, 3 if undecided. Writes nothing."""
    from repro.protocol.targets import find_targets
    from repro.report.record import judge_run
    from repro.report.terminal import print_outcome

    judged = judge_run(folder, find_targets(targets or []))
    print_outcome(judged)
    raise typer.Exit(EXIT_CODES[judged.outcome])
