"""`repro grade`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from repro.grading.grade import Grading

app = typer.Typer()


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

    from repro.console import progress, say
    from repro.grading.grader import Grader
    from repro.grading.rows import grade_in_order, read_tasks
    from repro.problems.lookup import Lookup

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
