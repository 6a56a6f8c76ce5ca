from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from repro.serving.doctor import Finding

app = typer.Typer()


@app.command()
def doctor(
    server: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="Count on this vLLM server of yours. Repeats.")
    ] = None,
    launcher: Annotated[Literal["docker", "local"] | None, typer.Option(help="How to start vLLM.")] = None,
) -> None:
    """Check the sandbox, engines and keys, and say which profiles can run. Exits 1 without a sound sandbox."""
    from repro.engines.options import EngineOptions
    from repro.serving import doctor

    states = {finding.state for finding in _show("Sandbox", doctor.sandboxes())}
    sound = "yes" in states and "FAILED" not in states
    _show("Engines", doctor.engines())
    _show("Keys", doctor.keys())
    _show("Profiles", doctor.profiles(EngineOptions(tuple(server or ()), launcher), sound))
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
