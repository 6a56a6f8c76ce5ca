"""Which function draws each target. matplotlib is imported only when there is something to draw."""

from repro.analysis.results import TargetResult
from repro.protocol.models import PAPER_MODELS
from repro.report.record import Report

FIGURES = {
    "figure2": "ratings.levels",
    "figure3": "ratings.pairs",
    "figure4": "ratings.stability",
    "figure5": "solutions.accuracy",
    "figure6": "solutions.tokens",
    "figure_a1": "ratings.agreement",
    "figure_a2": "ratings.finetuning",
    "figure_a3": "ratings.levels",
    "figure_a4": "ratings.pairs",
    "figure_a5": "ratings.stability",
    "figure_a6": "solutions.accuracy",
    "figure_a7": "ratings.finetuning",
    "figure_a8": "solutions.tokens",
    "model_report": "own.overview",
    "cues": "solutions.cues",
    "budget_choice": "solutions.budgets",
    "table2": "solutions.beside",
    "table_a1": "solutions.beside",
}
"""For each target, the function in this package that takes its result and gives its figure."""


def figure_files(report: Report) -> dict[str, bytes]:
    """Each figure as PDF and PNG, by its place in the report's folder."""
    own_models = any(model not in PAPER_MODELS for model in report.description.efforts)
    wanted = [result for result in report.sections if _drawable(result, own_models)]
    if not wanted:
        return {}
    from repro.report.figures.saving import render

    return {
        f"figures/{result.target.name}.{kind}": content
        for result in wanted
        for kind, content in render(FIGURES[result.target.name], result, report.marks).items()
    }


def _drawable(result: TargetResult, own_models: bool) -> bool:
    if result.reason or result.target.name not in FIGURES:
        return False
    if FIGURES[result.target.name] == "solutions.beside":
        return own_models
    return any(not frame.empty for frame in result.frames.values())
