from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

SHOWN = [
    "model",
    "effort",
    "stored",
    "missing",
    "ungraded",
    "truncated",
    "cut",
    "thinking_tokens",
    "answer_tokens",
]


@app.command()
def status(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="The run's folder.")],
    as_json: Annotated[bool, typer.Option("--json", help="One object for each model and effort.")] = False,
) -> None:
    """Show what a run holds and what it lacks. Works while the run goes on."""
    from repro.cost.wallet import spent
    from repro.run.provenance import Setup, read_setup
    from repro.run.status import failure_reasons, run_status
    from repro.run.store import read_run

    with read_run(run) as store:
        setup, table = read_setup(store) or Setup(profile="none"), run_status(store)
        failures, dollars = failure_reasons(store), spent(store)
    if as_json:
        print(table.to_json(orient="records"))
        return
    print(f"Profile: {setup.profile}" + (f". Targets: {', '.join(setup.targets)}" if setup.targets else ""))
    if len(table):
        print(table[SHOWN].to_string(index=False, formatters=dict.fromkeys(SHOWN[2:], "{:,}".format)))
    print(f"{table['stored'].sum():,} samples stored, {table['missing'].sum():,} missing.")
    for reason, count in failures.items():
        print(f"{count:,} failed: {reason}")
    if dollars:
        print(f"Spent: ${dollars:,.2f}")
