"""The commands that work on a stored run, with no model."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from repro.cli.options import with_options
from repro.cli.problem_options import problem_settings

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

Inputs = Annotated[
    list[Path], typer.Argument(metavar="RUN...", help="Run folders or bundles.", show_default=False)
]

FORMATS = ".csv, .tsv or .jsonl, any of them with .gz, or .parquet"

MOST_LISTED = 20


@app.command()
def status(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="The run's folder.")],
    as_json: Annotated[bool, typer.Option("--json", help="One object for each model and effort.")] = False,
) -> None:
    """Show what a run holds and what it lacks. Works while the run goes on."""
    from repro.report.status import status_lines
    from repro.store.database import read_run
    from repro.store.status import run_status

    with read_run(run) as store:
        print(run_status(store).to_json(orient="records") if as_json else "\n".join(status_lines(store)))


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
    for sentence in judged.gaps:
        print(sentence)
    print_outcome(judged)
    raise typer.Exit(EXIT_CODES["mismatch" if judged.description.differing else judged.outcome])


@app.command()
@with_options("problems", problem_settings)
def regrade(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="The run's folder.")],
    data: Annotated[
        str | None, typer.Option(metavar="DIR", help="The data sets, for an imported table.")
    ] = None,
    problems: Any = None,
    grading: Annotated[Literal["default", "authors"] | None, typer.Option(help="[default: both]")] = None,
    missing: Annotated[bool, typer.Option("--missing", help="Only solutions without a grade.")] = False,
    sandbox: Annotated[Literal["docker", "local"] | None, typer.Option(help="Where programs run.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, metavar="N", help="Programs judged at once.")] = None,
) -> None:
    """Grade a stored run's solutions again. Needs no model."""
    from repro.grading.grade import GRADINGS
    from repro.grading.grader import Grader
    from repro.problems.load import load_problems
    from repro.protocol.profile import load_profile
    from repro.run.grading import regrade_run

    datasets = load_problems(data, load_profile(None, **problems).problems)
    with Grader(sandbox, jobs) as grader:
        regrade_run(run, datasets, [grading] if grading else GRADINGS, grader, again=not missing)


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help=f"A sample table: {FORMATS}.")],
    run: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or a run that was imported.")],
) -> None:
    """Read a sample table into a run: all of its rows, or none."""
    import shlex

    from repro.core.console import say
    from repro.store.importing import count_ungraded, import_table

    say(f"Imported {import_table(file, run):,} samples into {run}.")
    folder = shlex.quote(str(run))
    if count := count_ungraded(run):
        say(f"{count:,} replies have no grade. Grade them with: repro regrade {folder} --missing --data DIR")
    say(f"Write the report with: repro report {folder}")


@app.command()
def export(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="The run's folder.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help=f"The table to write: {FORMATS}.")],
) -> None:
    """Write a run's samples as a sample table."""
    from repro.core.console import say
    from repro.store.exporting import export_table

    say(f"Exported {export_table(run, file):,} samples to {file}.")


@app.command()
def bundle(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The run's folder.", show_default=False)],
    archive: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="By default DIR.zip.", show_default=False)
    ] = None,
) -> None:
    """Pack a run and its values into one checksummed archive, and print its SHA-256."""
    from repro.core.console import say
    from repro.report.sharing import make_bundle

    archive = archive or Path(f"{folder.resolve()}.zip")
    digest = make_bundle(folder, archive)
    print(f"{digest}  {archive}")
    say(
        f"It holds the run's problems and transcripts. To open it:\nrepro unbundle FILE --run DIR --sha256 {digest}"
    )


@app.command()
def unbundle(
    archive: Annotated[Path, typer.Argument(metavar="FILE", help="A bundle.", show_default=False)],
    run: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the run.", show_default=False)],
    sha256: Annotated[
        str | None, typer.Option(metavar="HEX", help="The checksum that its sender gave.")
    ] = None,
) -> None:
    """Verify and open a bundle, and compute its values again. Exit 1 if any is not the sender's."""
    from repro.report.sharing import open_bundle
    from repro.report.terminal import print_report
    from repro.report.text_tables import one_line

    checked = open_bundle(archive, run, sha256)
    print_report(checked.report)
    what = "measured values" if checked.other_release else "values and claims"
    if checked.other_release:
        print(
            f"\nRelease {one_line(checked.other_release)} of the kit made this bundle. Its claims, intervals and "
            "verdicts follow that release's rules, so they can't be checked here, and only its measured values are. "
            f"The report above follows this release's rules, which differ in {len(checked.rejudged):,} rows:"
        )
        for line in checked.rejudged[:MOST_LISTED]:
            print(f"- {one_line(line)}")
        if not checked.compared:
            print(
                "\nThe two releases measure no value in common. To check this bundle, use the sender's release."
            )
            raise typer.Exit(1)
    if not checked.differing:
        print(f"\nAll {checked.compared:,} {what} are identical to the sender's.")
        return
    print(f"\n{len(checked.differing):,} of {checked.compared:,} {what} differ from the sender's:")
    for line in (*checked.differing[:MOST_LISTED], *checked.versions):
        print(f"- {one_line(line)}")
    raise typer.Exit(1)


@app.command()
def compare(
    runs: Inputs,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help=f"Also write a table: {FORMATS}.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the tables.")] = False,
) -> None:
    """Paired differences between models or checkpoints. The first run is the baseline."""
    from repro.report.comparing import compare_runs
    from repro.report.comparison_output import comparison_json, comparison_tables, write_comparison
    from repro.report.terminal import print_tables

    comparison = compare_runs(runs)
    if out:
        write_comparison(comparison, out)
    if as_json:
        print(comparison_json(comparison))
    else:
        print_tables(comparison.warnings, comparison_tables(comparison))


@app.command()
def merge(
    runs: Inputs,
    run: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the run.", show_default=False)],
    sandbox: Annotated[
        Literal["docker", "local"] | None,
        typer.Option(help="Where programs run, if any must be judged again."),
    ] = None,
) -> None:
    """Join runs that were drawn apart into one new run. The inputs stay as they are."""
    import shlex

    from repro.core.console import say
    from repro.run.merging import merge_runs

    merged = merge_runs(runs, run, sandbox)
    say(f"Merged {merged.samples:,} samples into {run}.")
    if merged.repeated:
        say(
            f"{merged.repeated:,} repeats were counted once. {merged.unlike:,} of them had come out differently, "
            "and the run named first was taken."
        )
    say(f"Write the report with: repro report {shlex.quote(str(run))}")
