"""The model report's figure: calibration, AUROC beside its baselines, and the effects of cues."""

from collections.abc import Callable, Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from repro.analysis.arrays import in_order
from repro.analysis.own.auroc import CHANCE
from repro.analysis.results import TargetResult
from repro.analysis.targets.model_report import PREDICTORS
from repro.protocol.targets import LEVELS
from repro.protocol.variant import EFFORTS
from repro.report.figures.style import (
    GREY,
    TOO_FEW,
    blank,
    distinct,
    effort_style,
    legend,
    level_names,
    name,
    panels,
    whiskers,
)

MOST_ROWS = 8
_LEVEL_NAMES = [
    words.replace(" ", "\n").replace("moderate", "moder-\nate") for words in level_names("difficulty", "word")
]


def overview(result: TargetResult) -> Figure:
    """A row for each model and data set. One alone gets two."""
    drawings: dict[str, Callable[[Axes, pd.DataFrame, Sequence[str]], None]] = {
        "calibration": _calibration,
        "auroc": _auroc,
        "cue_tokens": _cue_effect("Typical tokens (%)"),
        "cue_accuracy": _cue_effect("Accuracy (points)"),
    }
    every = result.frames["counts"]
    frames = {key: result.frames[key] for key in drawings if key in result.frames}
    if not frames:
        figure, axes = panels(1, 1, height=1)
        blank(axes[0, 0], "This figure needs difficulty ratings with solutions, or cued solutions.")
        axes[0, 0].set_axis_off()
        return figure
    subjects = list(dict.fromkeys(zip(every.model, every.dataset, strict=True)))
    efforts, shown = in_order(every.effort, EFFORTS), subjects[:MOST_ROWS]
    if len(shown) == 1 and len(frames) == len(drawings):
        figure, axes = panels(2, 2, height=4.8)
    else:
        figure, axes = panels(len(shown), len(frames), height=0.6 + 1.9 * len(shown))
    for row, (model, dataset) in zip(axes.reshape(len(shown), -1), shown, strict=True):
        for panel, (key, frame) in zip(row, frames.items(), strict=True):
            own = frame[(frame.model == model) & (frame.dataset == dataset)]
            drawings[key](panel, own, efforts)
            if own.empty:
                blank(panel, "not measured")
        row[0].set_title(f"{name(model)}\n{name(dataset)}", loc="left", size=7)
    more = f" Only the first {MOST_ROWS} of {len(subjects)} rows are drawn." * (len(subjects) > MOST_ROWS)
    figure.supxlabel(f"Lines through the points are 95% intervals.{more}", size=6, color=GREY)
    legend(figure)
    return figure


def _by_level(panel: Axes, frame: pd.DataFrame, column: str, efforts: Sequence[str]) -> None:
    """A line for each effort."""
    places = frame[column] + 0.5 * (
        (frame.effort.map(efforts.index).astype(float) + 0.5) / len(efforts) - 0.5
    )
    for effort in distinct(frame.effort):
        own, style = frame.effort == effort, effort_style(effort, efforts)
        whiskers(panel, places[own], frame[own], style["color"])
        panel.plot(places[own], frame.value[own], label=f"effort {name(effort)}", **style)
        if (few := own & frame.low.isna()).any():
            panel.plot(places[few], frame.value[few], linestyle="none", mfc="white", **style)
            panel.plot([], [], "o", color=GREY, mfc="white", label=TOO_FEW)
    panel.set_xticks(LEVELS, _LEVEL_NAMES, size=5.5)
    panel.set_xlim(0.5, 5.5)
    panel.grid(axis="y")


def _calibration(panel: Axes, frame: pd.DataFrame, efforts: Sequence[str]) -> None:
    _by_level(panel, frame, "level", efforts)
    for level, effort, count in zip(frame.level, frame.effort, frame.problems, strict=True):
        height, colour = -6 - 9 * efforts.index(effort), effort_style(effort, efforts)["color"]
        panel.text(level, height, f"{count:,}", size=5, color=colour, ha="center", va="top")
    panel.set(xlabel="Its rating (problems above)", ylabel="Failed solutions (%)")
    panel.set(ylim=(-8 - 9 * len(efforts), 104), yticks=range(0, 101, 25))


def _auroc(panel: Axes, frame: pd.DataFrame, efforts: Sequence[str]) -> None:
    frame = frame[~frame.predictor.isin(["chance", "lead"])]
    keys = [key for key in PREDICTORS if key in set(frame.predictor)]
    for effort in distinct(frame.effort):
        own, style = frame[frame.effort == effort], effort_style(effort, efforts)
        places = own.predictor.map(keys.index) + 0.6 * ((efforts.index(effort) + 0.5) / len(efforts) - 0.5)
        whiskers(panel, places, own, style["color"])
        panel.plot(places, own.value, linestyle="none", **style)
    panel.axhline(CHANCE, color=GREY, linewidth=0.6, linestyle="--", label="chance")
    panel.set_xticks(range(len(keys)), [PREDICTORS[key].replace(" ", "\n") for key in keys], size=5.5)
    panel.set(
        xlabel="Predictor",
        ylabel="AUROC for failure",
        xlim=(-0.6, max(len(keys), 1) - 0.4),
        ylim=(-0.03, 1.03),
    )


def _cue_effect(words: str) -> Callable[[Axes, pd.DataFrame, Sequence[str]], None]:
    def draw(panel: Axes, frame: pd.DataFrame, efforts: Sequence[str]) -> None:
        _by_level(panel, frame, "cue", efforts)
        panel.axhline(0, color=GREY, linewidth=0.6, zorder=1)
        panel.set(xlabel="Cue, against none", ylabel=words)

    return draw
