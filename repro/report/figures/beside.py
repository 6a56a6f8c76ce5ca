"""Tables 2 and A1 as lines: a user's model, as measured, beside the values that the paper prints for its six."""

import pandas as pd
from matplotlib.figure import Figure

from repro.analysis.results import TargetResult
from repro.protocol.variant import PAPER_MODELS
from repro.report.figures.parts import distinct, gap_axis, legend, lines_by_model
from repro.report.figures.style import panels


def draw(result: TargetResult) -> Figure:
    rows = []
    for value in result.tables[0].values:
        model, effort, gap = value.key.rsplit(".", 2)
        numbers = (
            (value.expected, None, None) if model in PAPER_MODELS else (value.value, value.low, value.high)
        )
        rows.append((model, effort, int(gap), *numbers))
    frame = pd.DataFrame(rows, columns=["model", "effort", "gap", "value", "low", "high"])
    efforts = distinct(frame.effort)
    figure, axes = panels(1, len(efforts), height=3.1, sharey=True)
    lines_by_model(axes[0], frame.astype({"low": float, "high": float}), "gap", efforts)
    for panel in axes[0]:
        gap_axis(panel)
    axes[0, 0].set_ylabel("Change in pass@1 (points)")
    figure.supxlabel("Solid lines are the paper's printed values. Dashed lines are measured in this run.")
    legend(figure)
    return figure
