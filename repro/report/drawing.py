"""Which module draws each target. matplotlib is imported only when there is something to draw."""

from repro.analysis.results import TargetResult
from repro.protocol.variant import PAPER_MODELS
from repro.report.record import Report

FIGURES = {
    "figure2": "levels",
    "figure3": "pairs",
    "figure4": "stability",
    "figure5": "accuracy",
    "figure6": "tokens",
    "figure_a1": "agreement",
    "figure_a2": "finetuning",
    "figure_a3": "levels",
    "figure_a4": "pairs",
    "figure_a5": "stability",
    "figure_a6": "accuracy",
    "figure_a7": "finetuning",
    "figure_a8": "tokens",
    "cues": "cues",
    "budget_choice": "budgets",
    "table2": "beside",
    "table_a1": "beside",
}
"""For each target, the module in `repro.report.figures` whose `draw(result)` gives its figure."""


def figure_files(report: Report) -> dict[str, bytes]:
    """Each figure as PDF and PNG, by its place in the report's folder."""
    own_models = any(model not in PAPER_MODELS for model in report.facts.efforts)
    wanted = [result for result in report.results if _drawable(result, own_models)]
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
    if FIGURES[result.target.name] == "beside":
        return own_models
    return any(not frame.empty for frame in result.frames.values())
