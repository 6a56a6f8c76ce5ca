"""Figures of ratings: how they are spread over the levels, what they agree with, and how fine-tuning moves them."""

import math

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from repro.analysis.registry import scale_of
from repro.analysis.results import TargetResult
from repro.protocol.targets import LEVELS
from repro.protocol.variant import EFFORTS
from repro.report.figures.style import (
    COLOURS,
    FAINT,
    GREY,
    INK,
    LEVEL_COLOURS,
    WIDTH,
    blank,
    distinct,
    dots_by_model,
    effort_style,
    legend,
    level_names,
    name,
    panels,
)

MOST_NUMBERED = 24
"""Past this many rows the cells are too small for their numbers."""

TITLES = {"confidence": "Difficulty and confidence", "after": "Difficulty before and after solving"}
ACROSS = 3

COLUMNS = 3
LEAST_LABELLED = 0.07
MOST_LABELLED_BARS = 8


def levels(result: TargetResult) -> Figure:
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


def pairs(result: TargetResult) -> Figure:
    frame = result.frames["pairs"]
    variants = list(dict.fromkeys(zip(frame.model, frame.effort, strict=True)))
    found = frame.set_index(["model", "effort", "other_model", "other_effort"]).value.to_dict()
    rho = np.array([[found.get((*one, *other), np.nan) for other in variants] for one in variants])
    side = min(1.6 + 0.2 * len(variants), 5.2)
    figure, axes = panels(2, 1, height=side + 1.2, height_ratios=[side, 0.9])
    square = axes[0, 0]
    # Without its darkest ends, so that one ink is legible on every cell.
    colours = ListedColormap(colormaps["RdBu"](np.linspace(0.16, 0.84, 255))).with_extremes(bad=FAINT)
    mesh = square.pcolormesh(rho, cmap=colours, vmin=-1, vmax=1, edgecolor="white", linewidth=0.3)
    figure.colorbar(
        mesh, label="Spearman's ρ between ratings", ticks=[-1, -0.5, 0, 0.5, 1], aspect=30, pad=0.02
    )
    if len(variants) <= MOST_NUMBERED:
        for (row, column), value in np.ndenumerate(rho):
            text = "n/a" if np.isnan(value) else f"{value:.2f}".replace("0.", ".").replace("-", "−")
            square.text(
                column + 0.5,
                row + 0.5,
                text,
                color="black",
                size=5.5 if len(variants) > 9 else 7,
                ha="center",
                va="center",
                in_layout=False,
            )
    for model in distinct(frame.model):
        own = [at for at, variant in enumerate(variants) if variant[0] == model]
        box = Rectangle((own[0], own[0]), len(own), len(own), fill=False, color=COLOURS[1], clip_on=False)
        square.add_patch(box)
    centres = np.arange(len(variants)) + 0.5
    short = [effort[0] if effort in EFFORTS else name(effort) for _, effort in variants]
    square.set_xticks(centres, short, rotation=0 if max(map(len, short)) == 1 else 90)
    square.set_yticks(centres, [f"{name(model)}, {name(effort)}" for model, effort in variants])
    square.set(xlabel="The same models and efforts, in the same order", ylim=(len(variants), 0))
    square.tick_params(length=0)
    square.spines[:].set_visible(False)
    _histogram(axes[1, 0], rho[np.triu_indices(len(variants), 1)])
    return figure


def _histogram(axes: Axes, values: NDArray[np.float64]) -> None:
    values = values[~np.isnan(values)]
    axes.set(xlim=(-1, 1), xlabel="Spearman's ρ, off the diagonal", ylabel="Pairs")
    axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))
    if not values.size:
        blank(axes, "no pair has a defined correlation")
        return
    axes.hist(values, bins=80, range=(-1, 1), color=COLOURS[0])
    axes.axvline(np.median(values), color=INK, linestyle="--", label=f"median {np.median(values):.3f}")
    axes.legend(loc="upper left")


def stability(result: TargetResult) -> Figure:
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


def agreement(result: TargetResult) -> Figure:
    frame, ratings = result.frames["agreement"], result.frames["ratings"]
    datasets = distinct(frame.dataset)
    heights = [0.5 + 0.27 * frame.model.nunique(), 1.4]
    figure, axes = panels(2, len(datasets), height=sum(heights) + 1.3, height_ratios=heights)
    for (top, bottom), dataset in zip(axes.T, datasets, strict=True):
        dots_by_model(top, frame[frame.dataset == dataset])
        top.set(title=name(dataset), xlabel="Spearman's ρ with the benchmark's rating")
        own = ratings[ratings.dataset == dataset]
        bottom.boxplot(
            [own.rating[own.level == level].dropna() for level in LEVELS],
            tick_labels=[words.replace(" ", "\n") for words in level_names("difficulty", "word")],
            whis=(0, 100),
            patch_artist=True,
            boxprops={"facecolor": FAINT, "edgecolor": GREY, "linewidth": 0.6},
            whiskerprops={"color": GREY, "linewidth": 0.6},
            capprops={"color": GREY, "linewidth": 0.6},
            medianprops={"color": INK},
        )
        bottom.set(xlabel="Perceived difficulty, all models and efforts", ylabel="Benchmark's rating")
    legend(figure)
    return figure


def finetuning(result: TargetResult) -> Figure:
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
