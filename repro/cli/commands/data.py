"""`repro data fetch`."""

from typing import Annotated

import typer

app = typer.Typer()
data = typer.Typer(help="The paper's data sets.", no_args_is_help=True)
app.add_typer(data, name="data")


@data.command()
def fetch(
    datasets: Annotated[
        list[str] | None,
        typer.Argument(help="aime, e2h-codeforces, e2h-arc or coordination. All four if none is named."),
    ] = None,
) -> None:
    """Download the pinned data sets, and print their folder, which --data takes on any machine."""
    from repro.console import say
    from repro.problems.fetch import data_folder
    from repro.problems.load import load_datasets
    from repro.problems.problem import DATASETS

    for dataset in load_datasets("upstream", [key.lower() for key in datasets or DATASETS]):
        say(f"{dataset.key}: {len(dataset.problems)} of the paper's {DATASETS[dataset.key]} problems")
    print(data_folder())
