"""`repro bundle` and `repro unbundle`: hand a run to another person."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

MOST_LISTED = 20


@app.command()
def bundle(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The run's folder.", show_default=False)],
    archive: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="By default DIR.zip.", show_default=False)
    ] = None,
) -> None:
    """Pack a run and its values into one checksummed archive, and print its SHA-256."""
    from repro.console import say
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
    from repro.report.words import one_line

    receipt = open_bundle(archive, run, sha256)
    print_report(receipt.report)
    if not receipt.differing:
        print(f"\nAll {receipt.compared:,} values and claims are identical to the sender's.")
        return
    print(f"\n{len(receipt.differing):,} of {receipt.compared:,} values and claims differ from the sender's:")
    for line in (*receipt.differing[:MOST_LISTED], *receipt.versions):
        print(f"- {one_line(line)}")
    raise typer.Exit(1)
