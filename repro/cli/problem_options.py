"""The options that name a user's problems, for every command that takes them."""

from typing import Annotated, Any

import typer

from repro.cli.options import option


def problem_settings(
    problems: Annotated[
        list[str] | None,
        option("--problems", "FILE", "Your own problems, or a published benchmark's file. Repeats."),
    ] = None,
    layout: Annotated[
        list[str] | None, option("--layout", "NAME", "Such as gsm8k or mmlu. [default: told by the columns]")
    ] = None,
    columns: Annotated[
        list[str] | None,
        option("--columns", "FIELD=COLUMN,...", "Such as question=Q,choices=A+B+C,answer=Key."),
    ] = None,
    answer_format: Annotated[
        list[str] | None,
        option(
            "--answer-format",
            "F",
            "plain, latex, boxed or after-hashes; label, index0, index1, text or first.",
        ),
    ] = None,
    shuffle: Annotated[
        bool | None, typer.Option(help="Shuffle the options. [default: if the right one is always first]")
    ] = None,
    problems_name: Annotated[
        list[str] | None, option("--problems-name", "NAME", "The data set's name. [default: the file's]")
    ] = None,
) -> dict[str, Any]:
    """The options that were given, under the names that a profile has for them."""
    return {name: value for name, value in locals().items() if value not in (None, [])}
