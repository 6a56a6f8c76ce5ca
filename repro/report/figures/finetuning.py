"""Figures A2 and A7: how each fine-tuned model spreads the problems over the five levels, epoch by epoch."""

import math

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from repro.analysis.layout import scale_of
from repro.analysis.results import TargetResult
from repro.report.figures.parts import distinct, legend, name
from repro.report.figures.style import INK, LEVEL_COLOURS, level_names, panels

COLUMNS = 3
LEAST_LABELLED = 0.07
MOST_LABELLED_BARS = 8


def draw(result: TargetResult) -> Figure:
    frame = result.frames["levels"]
    models = distinct(frame.model)
    rows = math.ceil(len(models) / COLUMNS)
    figure, axes = panels(rows, min(len(models), COLUMNS), height=0.4 + 2.1 * rows, sharey=True)
    for panel, model in zip(axes.flat, models, strict=False):
        _stack(panel, frame[frame.model == model], level_names("difficulty", scale_of(result.target)))
    for panel in axes.flat[len(models) :]:
        panel.set_visible(False)
    for panel in axes[:, 0]:
        panel.set_ylabel("Problems")
    legend(figure)
    return figure


def _stack(panel: Axes, rows: pd.DataFrame, levels: tuple[str, ...]) -> None:
    shares = rows.pivot(index="epoch", columns="level", values="share")
    bottoms = shares.cumsum(axis=1) - shares
    for level, words in enumerate(levels, start=1):
        bars = panel.bar(
            shares.index,
            shares[level],
            0.75,
            bottoms[level],
            color=LEVEL_COLOURS[level],
            label=words,
            linewidth=0,
        )
        if len(shares) <= MOST_LABELLED_BARS:
            texts = [f"{100 * share:.0f}" if share >= LEAST_LABELLED else "" for share in shares[level]]
            panel.bar_label(
                bars, texts, label_type="center", fontsize=6.5, color=INK if level < 3 else "white"
            )
    ticks = shares.index[:: math.ceil(len(shares) / MOST_LABELLED_BARS)]
    panel.set_xticks(ticks, [str(epoch or "base") for epoch in ticks])
    title = f"{name(rows['name'].iloc[0])}, {rows.problems.iloc[0]:,} problems"
    panel.set(title=title, xlabel="Epoch", ylim=(0, 1))
    panel.yaxis.set_major_formatter(PercentFormatter(1))
