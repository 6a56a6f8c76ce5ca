"""The options that name a user's problems, for every command that takes them."""

from typing import Annotated, Any

import typer

from repro.cli.options import option


def problem_settings(
    problems: Annotated[
        list[str] | None,
        option("--problems", "SOURCE", "A file of problems, or OWNER/NAME on the Hugging Face hub. Repeats."),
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
    config: Annotated[
        list[str] | None, option("--config", "NAME", "The config of a data set on the hub.")
    ] = None,
    split: Annotated[
        list[str] | None, option("--split", "NAME", "Its split. [default: test, or the only one]")
    ] = None,
    problems_revision: Annotated[
        list[str] | None, option("--problems-revision", "REV", "Its commit, branch or tag.")
    ] = None,
) -> dict[str, Any]:
    """The options that were given, under the names that a profile has for them."""
    return {name: value for name, value in locals().items() if value not in (None, [])}
