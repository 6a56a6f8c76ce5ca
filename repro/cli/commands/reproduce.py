import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from repro.cli.study_options import with_profile

app = typer.Typer()


@app.command()
@with_profile
def reproduce(
    targets: Annotated[list[str], typer.Argument(help="table1, table2, figure3, ... or all.")],
    profile: Any,
    run: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run's folder. [default: runs/PROFILE]")
    ] = None,
    server: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="A vLLM server of yours, or unix:PATH. Repeats.")
    ] = None,
    launcher: Annotated[Literal["docker", "local"] | None, typer.Option(help="How to start vLLM.")] = None,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Spread over a Ray cluster.")] = None,
    concurrency: Annotated[int | None, typer.Option(min=1, metavar="N", help="Samples in flight.")] = None,
    batch: Annotated[bool | None, typer.Option(help="Use the Batch APIs. [default: for large runs]")] = None,
    max_dollars: Annotated[
        float | None, typer.Option(min=0, metavar="D", help="Cap on the run's spending.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Spend without a cap or a question.")] = False,
    literal: Annotated[bool, typer.Option("--literal", help="Draw every sample separately.")] = False,
    until_decided: Annotated[
        bool, typer.Option("--until-decided", help="Stop once the targets' claims are settled.")
    ] = False,
    sandbox: Annotated[Literal["docker", "local"] | None, typer.Option(help="Where programs run.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, metavar="N", help="Programs judged at once.")] = None,
) -> None:
    """Plan, generate, grade and report. Resumes where it stopped. Exits 1 on a mismatch."""
    from repro.engines.options import EngineOptions
    from repro.report.build import build_report
    from repro.report.terminal import print_report
    from repro.run.options import RunOptions
    from repro.run.pipeline import run_study
    from repro.run.planning import default_folder, plan_study

    def confirm(cost: str) -> bool:
        return yes or (sys.stdin.isatty() and typer.confirm(f"{cost} Go on?", err=True))

    engines = EngineOptions(tuple(server or ()), launcher, ray, batch, max_dollars, concurrency)
    study, folder = plan_study(targets, profile, engines), run or default_folder(profile)
    run_study(study, folder, RunOptions(engines, literal, until_decided, sandbox, jobs, confirm))
    report = build_report(folder, study.targets)
    print_report(report)
    raise typer.Exit(report.outcome == "mismatch")
