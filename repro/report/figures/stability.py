"""Figures 4 and A5: perceived difficulty against confidence, and against itself after solving."""

import math

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from repro.analysis.results import TargetResult
from repro.report.figures.parts import blank, distinct, dots_by_model, effort_style, legend, name
from repro.report.figures.style import WIDTH

TITLES = {"confidence": "Difficulty and confidence", "after": "Difficulty before and after solving"}
ACROSS = 3


def draw(result: TargetResult) -> Figure:
    changes = result.frames.get("changes")
    models = [] if changes is None else distinct(changes.model)
    most = max(frame.model.nunique() for frame in result.frames.values())
    heights = [0.5 + 0.27 * most, *[0.9] * math.ceil(len(models) / ACROSS)]
    figure = Figure(figsize=(WIDTH, sum(heights) + 0.3 * len(heights) + 0.7), layout="constrained")
    halves = figure.add_gridspec(2, 1, height_ratios=[heights[0] + 0.5, 1.3 * sum(heights[1:]) + 0.2])
    top, bottom = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    for axes, (key, title) in zip(top.subplots(1, 2), TITLES.items(), strict=True):
        if key in result.frames:
            dots_by_model(axes, result.frames[key])
        else:
            blank(axes)
        axes.set(title=title, xlabel="Spearman's ρ over problems")
    if changes is not None and models:
        efforts = distinct(changes.effort)
        width = 0.84 / len(efforts)
        for place, model in enumerate(models, start=1):
            axes = bottom.add_subplot(len(heights) - 1, min(ACROSS, len(models)), place)
            for at, effort in enumerate(efforts):
                rows = changes[(changes.model == model) & (changes.effort == effort)]
                x = rows.change - 0.42 + width * (at + 0.5)
                axes.bar(x, rows.share, width, color=effort_style(effort, efforts)["color"], linewidth=0)
            axes.set(
                title=name(model), xlim=(-4.6, 4.6), xticks=range(-4, 5), ylim=(0, 1), yticks=[0, 0.5, 1]
            )
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        bottom.supxlabel("Level after solving minus level before")
        bottom.supylabel("Problems")
    legend(figure)
    return figure
