"""The commands that take a study, `reproduce` and `plan`, and the options that they share."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from repro.cli.asking_options import asking_settings
from repro.cli.options import option, with_options
from repro.cli.problem_options import problem_settings
from repro.core.errors import ReproError

if TYPE_CHECKING:
    from repro.protocol.profile import Profile

app = typer.Typer()


@with_options("problems", problem_settings)
@with_options("asking", asking_settings)
def chosen_profile(
    profile: Annotated[
        str | None,
        option(
            "--profile",
            "P",
            "smoke (default), authors, reviewer, open, paper, own, rehearsal, or a TOML file.",
        ),
    ] = None,
    data: Annotated[
        str | None,
        option("--data", "DIR", "Folder of the data sets, `mini` or `upstream`. For `authors`, a clone."),
    ] = None,
    model: Annotated[
        list[str] | None,
        option(
            "--model", "M", "A model key, Hugging Face name, folder, openai:NAME or gemini:NAME. Repeats."
        ),
    ] = None,
    problems: Any = None,
    per_dataset: Annotated[int | None, option("--per-dataset", "N", "Most problems a data set.")] = None,
    datasets: Annotated[
        str | None, option("--datasets", "KEY,KEY", "Which of the paper's data sets. [default: all four]")
    ] = None,
    trials: Annotated[int | None, option("--trials", "N", "Solutions a problem. [default: 4]")] = None,
    ratings: Annotated[int | None, option("--ratings", "N", "Ratings in a vote. [default: 8]")] = None,
    budgets: Annotated[str | None, option("--budgets", "N,N", "Thinking budgets; 0 is no thinking.")] = None,
    max_tokens: Annotated[int | None, option("--max-tokens", "N", "Cap on thinking and answer.")] = None,
    asking: Any = None,
    seed: Annotated[int | None, option("--seed", "N", "Every sample's seed derives from it.")] = None,
    engine: Annotated[str | None, option("--engine", "E", "embedded or vllm, for open weights.")] = None,
    endpoint: Annotated[
        list[str] | None, option("--endpoint", "[MODEL=]URL", "An API's base URL. Repeats.")
    ] = None,
    revision: Annotated[
        list[str] | None,
        option("--revision", "[MODEL=]REV", "A commit, branch or tag, or an API's snapshot. Repeats."),
    ] = None,
    substitute: Annotated[
        list[str] | None, option("--substitute", "MODEL=OTHER", "Run OTHER for a retired model. Repeats.")
    ] = None,
) -> Profile:
    from repro.protocol.profile import load_profile

    only_model = model[0] if model and len(model) == 1 else None
    return load_profile(
        profile,
        data=data,
        models=model or None,
        **problems,
        per_dataset=per_dataset,
        datasets=datasets,
        trials=trials,
        ratings=ratings,
        budgets=budgets,
        max_tokens=max_tokens,
        **asking,
        seed=seed,
        engine=engine,
        endpoints=_pairs("--endpoint", endpoint, only_model),
        revisions=_pairs("--revision", revision, only_model),
        substitutes=_pairs("--substitute", substitute, only_model),
    )


with_profile = with_options("profile", chosen_profile)


def _pairs(flag: str, given: list[str] | None, only_model: str | None) -> dict[str, str] | None:
    pairs = {}
    for item in given or []:
        name, equals, value = item.partition("=")
        if equals and "://" not in name:
            pairs[name] = value
        elif only_model:
            pairs[only_model] = item
        else:
            raise ReproError(f"Say which model {flag} is for: {flag} MODEL=VALUE.")
    return pairs or None


@app.command()
@with_profile
def reproduce(
    targets: Annotated[
        list[str], typer.Argument(help="model_report, table1, figure3, ..., takeaways or all.")
    ],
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
    from repro.backends.opening import EngineOptions
    from repro.report.build import build_report
    from repro.report.terminal import print_report
    from repro.run.pipeline import RunOptions, run_profile

    def confirm(cost: str) -> bool:
        return yes or (sys.stdin.isatty() and typer.confirm(f"{cost} Go on?", err=True))

    engines = EngineOptions(tuple(server or ()), launcher, ray, batch, max_dollars, concurrency)
    options = RunOptions(engines, literal, until_decided, sandbox, jobs, confirm)
    folder = run or profile.default_folder
    wanted, _ = run_profile(targets, profile, folder, options)
    report = build_report(folder, wanted)
    print_report(report)
    raise typer.Exit(report.failed)


@app.command()
@with_profile
def plan(
    targets: Annotated[
        list[str], typer.Argument(help="model_report, table1, figure3, ..., takeaways or all.")
    ],
    profile: Any,
    run: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Leave out what this run holds. [default: runs/PROFILE]"),
    ] = None,
    server: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="Plan for vLLM. Not contacted.")
    ] = None,
    batch: Annotated[bool | None, typer.Option(help="Use the Batch APIs. [default: for large runs]")] = None,
    literal: Annotated[bool, typer.Option("--literal", help="Draw every sample separately.")] = False,
    gpu: Annotated[
        str | None,
        option("--gpu", "CARD", "Plan for these cards, such as 4090 or 2xH100. [default: this machine's]"),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the table.")] = False,
) -> None:
    """Samples, tokens, GPU hours, dollars and disk, before anything is spent or downloaded."""
    from repro.cost.plan import print_plan
    from repro.run.planning import plan_run

    made = plan_run(targets, profile, run or profile.default_folder, tuple(server or ()), batch, literal, gpu)
    if as_json:
        print(json.dumps(made, indent=2))
    else:
        print_plan(made)
