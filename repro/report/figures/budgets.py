"""Accuracy against tokens, for each way of choosing the thinking budget."""

import math

from matplotlib.figure import Figure

from repro.analysis.results import TargetResult
from repro.analysis.routing import POLICIES
from repro.report.figures.parts import distinct, legend, name
from repro.report.figures.style import COLOURS, GREY, INK, panels

ACROSS = 3
STYLES = {
    "difficulty": (COLOURS[0], "o", "-"),
    "confidence": (COLOURS[1], "^", "--"),
    "best": (GREY, "*", ":"),
}


def draw(result: TargetResult) -> Figure:
    frame = result.frames["curves"]
    models = distinct(frame.model)
    rows = math.ceil(len(models) / ACROSS)
    figure, axes = panels(rows, min(ACROSS, len(models)), height=0.9 + 2.0 * rows)
    for panel, model in zip(axes.flat, models, strict=False):
        own = frame[frame.model == model]
        fixed = own[~own.policy.isin(POLICIES)]
        panel.plot(fixed.tokens, fixed.accuracy, "s-", color=INK, linewidth=0.7, label="Fixed budgets")
        for policy, x, y in zip(fixed.policy, fixed.tokens, fixed.accuracy, strict=True):
            effort = name(policy.removeprefix("fixed."))
            panel.annotate(effort, (x, y), (3, -10), textcoords="offset points", size=6, ha="center")
        for policy in distinct(own.policy[own.policy.isin(POLICIES)]):
            colour, marker, dashes = STYLES[policy]
            curve, mark = (own[(own.policy == policy) & (own.headline == flag)] for flag in (False, True))
            panel.plot(curve.tokens, curve.accuracy, color=colour, linestyle=dashes)
            panel.plot(
                mark.tokens,
                mark.accuracy,
                color=colour,
                linestyle=dashes,
                marker=marker,
                ms=5,
                label=POLICIES[policy],
            )
        panel.set_title(name(model))
        panel.margins(0.12)
        panel.grid()
    for panel in axes.flat[len(models) :]:
        panel.set_axis_off()
    figure.supxlabel("Tokens a problem, with the rating's own. A marker on a curve is the rule in the table.")
    figure.supylabel("pass@1 (%)")
    legend(figure)
    return figure
