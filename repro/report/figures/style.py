"""What the figures share: size, type, colours that colour-blind readers can tell apart, and common pieces."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.cells import cell_len

from repro.analysis.results import TargetResult
from repro.protocol.models import PAPER_MODELS, label
from repro.protocol.variant import EFFORTS
from repro.report.figures.fonts import drawable

WIDTH = 7.0
"""Inches: the text width of a two-column paper."""
INK, GREY, FAINT = "#222222", "#6b6b6b", "#e4e4e4"

RC: dict[Any, Any] = {
    "font.size": 7.5,
    "axes.titlesize": 8,
    "figure.labelsize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "grid.color": FAINT,
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "text.parse_math": False,  # a model's name may hold dollar signs
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}

LEVEL_COLOURS = {1: "#fde725", 2: "#5ec962", 3: "#21918c", 4: "#3b528b", 5: "#440154"}
"""Viridis: ordered by lightness, so the levels also read in greyscale."""

# Okabe and Ito's palette without its faint yellow. Each series also has a marker of its own.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
MARKERS = "os^vDPX*<>ph"

MAX_NAME = 28
TOO_FEW = "too few problems for an interval"


def panels(rows: int, columns: int, height: float, **options: Any) -> tuple[Figure, Any]:
    """A figure and its two-dimensional array of axes. `options` go to `Figure.subplots`."""
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def level_names(probe: str, scale: str) -> tuple[str, ...]:
    if scale == "numeric":
        return ("1", "2", "3", "4", "5")
    low, high = ("low", "high") if probe == "confidence" else ("easy", "hard")
    return (f"very {low}", low, "moderate", high, f"very {high}")


def model_style(model: str, models: Sequence[str]) -> dict[str, Any]:
    """Each of the paper's models looks the same in every figure. Any other stands out in black or grey."""
    if model in PAPER_MODELS:
        at = PAPER_MODELS.index(model)
        return {"color": COLOURS[at], "marker": MARKERS[at]}
    at = [other for other in models if other not in PAPER_MODELS].index(model)
    return {"color": (INK, GREY)[at % 2], "marker": MARKERS[(6 + at) % len(MARKERS)], "linestyle": "--"}


def name(key: str) -> str:
    """A label that leaves room for the plot. The end of a repository's name or a path says the most."""
    text = drawable(" ".join(label(key).split()))
    if cell_len(text) <= MAX_NAME:  # a Chinese character takes the room of two letters
        return text
    return "…" + next(text[at:] for at in range(len(text)) if cell_len(text[at:]) < MAX_NAME)


def distinct(column: pd.Series[Any]) -> list[Any]:
    return list(column.unique())


def featured(frame: pd.DataFrame, result: TargetResult) -> pd.DataFrame:
    """The models that the paper's figure shows and any of the user's own; failing those, whichever there are."""
    wanted = frame.model.isin(result.target.models or PAPER_MODELS) | ~frame.model.isin(PAPER_MODELS)
    return frame[wanted] if wanted.any() else frame


def effort_style(effort: str, efforts: Sequence[str]) -> dict[str, Any]:
    at = list(dict.fromkeys([*EFFORTS, *efforts])).index(effort)
    return {"color": ("#999999", *COLOURS[5:], *COLOURS[:5])[at % 7], "marker": MARKERS[at]}


def whiskers(axes: Axes, x: Any, rows: pd.DataFrame, colour: str) -> None:
    # Not `errorbar`, which refuses a bootstrap interval that leaves out its estimate.
    axes.vlines(x, rows.low, rows.high, color=colour, linewidth=0.7)


def dots_by_model(axes: Axes, frame: pd.DataFrame) -> None:
    """A correlation with its interval for each model and effort."""
    models, efforts = distinct(frame.model), distinct(frame.effort)
    for at, effort in enumerate(efforts):
        rows, style = frame[frame.effort == effort], effort_style(effort, efforts)
        y = np.array([models.index(m) for m in rows.model]) + 0.66 * ((at + 0.5) / len(efforts) - 0.5)
        axes.hlines(y, rows.low, rows.high, color=style["color"], linewidth=0.9)
        axes.plot(rows.value, y, linestyle="none", label=f"effort {name(effort)}", **style)
        for place in y[rows.value.isna()]:
            axes.text(0.03, place, "undefined", color=GREY, fontsize=5.5, va="center")
    axes.axvline(0, color=GREY, linewidth=0.6)
    axes.set_yticks(range(len(models)), [name(model) for model in models])
    axes.set(xlim=(-1.04, 1.04), ylim=(len(models) - 0.5, -0.5), xticks=[-1, -0.5, 0, 0.5, 1])
    axes.grid(axis="x")


def lines_by_model(row: Sequence[Axes], frame: pd.DataFrame, x: str, efforts: Sequence[str]) -> None:
    """A panel for each effort, and in it a line with intervals for each model."""
    models = distinct(frame.model)
    for axes, effort in zip(row, efforts, strict=True):
        for at, model in enumerate(models):
            rows = frame[(frame.model == model) & (frame.effort == effort)].sort_values(x)
            style = model_style(model, models)
            places = rows[x] + 0.3 * ((at + 0.5) / len(models) - 0.5)
            whiskers(axes, places, rows, style["color"])
            axes.plot(places, rows.value, label=name(model), **style)
            if "problems" in rows and (few := rows.value.notna() & rows.low.isna()).any():
                axes.plot(places[few], rows.value[few], style["marker"], color=style["color"], mfc="white")
                axes.plot([], [], "o", color=GREY, mfc="white", label=TOO_FEW)
        axes.set_title(f"Effort: {name(effort)}")
        axes.grid(axis="y")
        if frame.value[frame.effort == effort].isna().all():
            blank(axes)


def gap_axis(axes: Axes) -> None:
    axes.axhline(0, color=GREY, linewidth=0.6, zorder=1)
    axes.set(xlabel="Cue minus perceived difficulty", xlim=(-3.4, 3.4), xticks=range(-3, 4))


def blank(axes: Axes, words: str = "no samples") -> None:
    axes.text(0.5, 0.5, words, transform=axes.transAxes, ha="center", va="center", color=GREY)


def legend(figure: Figure) -> None:
    """One entry for each label in any panel."""
    found = {
        text: handle
        for axes in figure.axes
        for handle, text in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if found:
        if TOO_FEW in found:
            found[TOO_FEW] = found.pop(TOO_FEW)
        count = len(found) if sum(len(text) + 8 for text in found) < 135 else 4
        figure.legend(found.values(), found, loc="outside upper center", ncols=count, columnspacing=1.2)
