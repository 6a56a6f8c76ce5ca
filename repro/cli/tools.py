"""The commands that need no run: `grade`, `data fetch` and `doctor`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from repro.cli.options import option
from repro.core.datasets import DATASETS
from repro.core.errors import ReproError
from repro.grading.grade import Grading

if TYPE_CHECKING:
    from repro.run.doctor import Finding

app = typer.Typer()
data = typer.Typer(help="The paper's data sets.", no_args_is_help=True)


@app.command()
def grade(
    file: Annotated[Path, typer.Argument(help="Rows as JSONL, CSV or Parquet, or - for JSONL on stdin.")],
    data: Annotated[
        Path | None, typer.Option(help="The data folder, for rows that name a problem_id.")
    ] = None,
    sandbox: Annotated[
        Literal["docker", "local"] | None,
        typer.Option(help="Where programs run. By default Docker if it answers.", case_sensitive=False),
    ] = None,
    grading: Annotated[
        Grading, typer.Option(help="'authors' imitates the public graders.", case_sensitive=False)
    ] = "default",
    jobs: Annotated[int | None, typer.Option(min=1, max=1024, help="By default, one for each core.")] = None,
) -> None:
    """Grade replies, and print one JSON line for each row, in order."""
    from collections import Counter
    from contextlib import nullcontext

    import orjson

    from repro.core.console import progress, say
    from repro.grading.grader import Grader
    from repro.problems.load import Lookup
    from repro.run.grade_rows import grade_in_order, read_tasks

    path, lookup = Path("/dev/stdin") if str(file) == "-" else file, Lookup(data)
    # A file is read through first, so that a bad row is refused before any result is printed.
    kinds = Counter(task.problem.kind for task in read_tasks(path, lookup)) if path.is_file() else Counter()
    counts = {True: 0, False: 0, None: 0}
    shown = progress("Grading", kinds.total()) if kinds and not sys.stdout.isatty() else nullcontext()
    with Grader(sandbox, jobs) as grader, shown as meter:
        for task, result in grade_in_order(read_tasks(path, lookup), grader, grading):
            line = {"id": task.id, "correct": result.correct, "verdict": result.verdict}
            line |= {"extracted": result.extracted, "reason": result.reason}
            sys.stdout.buffer.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))
            sys.stdout.buffer.flush()
            counts[result.correct] += 1
            if meter:
                meter.advance()
    say(f"{counts[True]:,} right, {counts[False]:,} wrong, {counts[None]:,} could not be judged.")


app.add_typer(data, name="data")


@data.command()
def fetch(
    datasets: Annotated[
        list[str] | None,
        typer.Argument(help=f"Any of {', '.join(DATASETS)}. All of them if none is named."),
    ] = None,
) -> None:
    """Download the pinned data sets, and print their folder, which --data takes on any machine."""
    from repro.core.console import say
    from repro.problems.fetch import data_folder
    from repro.problems.load import load_datasets

    for dataset in load_datasets("upstream", [key.lower() for key in datasets or DATASETS]):
        say(f"{dataset.key}: {len(dataset.problems)} of the paper's {DATASETS[dataset.key].size} problems")
    print(data_folder())


@app.command()
def doctor(
    server: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="Count on this vLLM server of yours. Repeats.")
    ] = None,
    launcher: Annotated[Literal["docker", "local"] | None, typer.Option(help="How to start vLLM.")] = None,
    speculation: Annotated[
        bool, typer.Option("--speculation", help="Instead, time the GPUs with and without speculation.")
    ] = False,
    profile: Annotated[
        str | None, option("--profile", "P", "Whose models to time. [default: reviewer]")
    ] = None,
    model: Annotated[list[str] | None, option("--model", "M", "Time this model instead. Repeats.")] = None,
    data: Annotated[str | None, option("--data", "DIR", "The data sets to time them on.")] = None,
    seconds: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How long to time each. [default: 120]")
    ] = None,
) -> None:
    """Check the sandbox, engines and keys, and say which profiles can run. Exits 1 without a sound sandbox."""
    from repro.backends.opening import EngineOptions
    from repro.protocol.profile import load_profile
    from repro.run import doctor

    options = EngineOptions(tuple(server or ()), launcher)
    if speculation:
        timed = load_profile(profile or "reviewer", models=model or None, data=data)
        _show("Speculation", doctor.speculation(timed, options, seconds or 120))
        return
    if profile or model or data or seconds:
        raise ReproError("--profile, --model, --data and --seconds go with --speculation.")
    states = {finding.state for finding in _show("Sandbox", doctor.sandboxes())}
    sound = "yes" in states and "FAILED" not in states
    _show("Engines", doctor.engines())
    _show("Keys", doctor.keys())
    _show("Profiles", doctor.profiles(options, sound))
    raise typer.Exit(not sound)


def _show(title: str, findings: Iterable[Finding]) -> list[Finding]:
    import shutil
    import textwrap

    print(title, flush=True)
    shown = []
    for finding in findings:
        start = f"  {finding.name:<20}{finding.state:<8}"
        room = max(shutil.get_terminal_size((120, 0)).columns, 80) - len(start)
        wrapper = textwrap.TextWrapper(room, break_long_words=False, break_on_hyphens=False)
        lines = [line for paragraph in finding.detail.splitlines() for line in wrapper.wrap(paragraph)]
        print(start + f"\n{' ' * len(start)}".join(lines), flush=True)
        shown.append(finding)
    return shown
