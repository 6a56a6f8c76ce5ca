"""Figures 2 and A3: how each model spreads a data set's problems over the five levels."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from repro.analysis.layout import scale_of
from repro.analysis.results import TargetResult
from repro.report.figures.parts import distinct, legend, name
from repro.report.figures.style import LEVEL_COLOURS, level_names, panels


def draw(result: TargetResult) -> Figure:
    frame = result.frames["levels"]
    models, datasets = distinct(frame.model), distinct(frame.dataset)
    variants = list(dict.fromkeys(zip(frame.model, frame.effort, strict=True)))
    y = np.array([at + 0.5 * models.index(model) for at, (model, _) in enumerate(variants)])
    shares = frame.set_index(["model", "effort", "dataset", "level"]).share.fillna(0).to_dict()
    figure, axes = panels(1, len(datasets), height=1.3 + 0.15 * y[-1], sharey=True)
    for panel, dataset in zip(axes[0], datasets, strict=True):
        left = np.zeros(len(variants))
        for level, words in enumerate(level_names("difficulty", scale_of(result.target)), start=1):
            widths = np.array([shares.get((*variant, dataset, level), 0) for variant in variants])
            panel.barh(y, widths, 0.85, left, color=LEVEL_COLOURS[level], label=words, linewidth=0)
            left = left + widths
        panel.set(title=name(dataset), xlim=(0, 1), xticks=[0, 0.5, 1], xlabel="Problems")
        panel.xaxis.set_major_formatter(PercentFormatter(1))
        panel.tick_params(left=False)
    axes[0, 0].set_yticks(y, [f"{name(model)}, {name(effort)}" for model, effort in variants])
    axes[0, 0].set_ylim(y[-1] + 0.7, -0.7)
    legend(figure)
    return figure
