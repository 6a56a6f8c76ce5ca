"""Figures of solutions: pass@1 and tokens by level, by cue, by gap and by the choice of budget."""

import math

import pandas as pd
from matplotlib.figure import Figure

from repro.analysis.registry import scale_of
from repro.analysis.results import TargetResult
from repro.analysis.targets.routing import POLICIES
from repro.protocol.models import PAPER_MODELS
from repro.protocol.targets import LEVELS, PROBE_LABELS
from repro.report.figures.style import (
    COLOURS,
    GREY,
    INK,
    TOO_FEW,
    blank,
    distinct,
    effort_style,
    featured,
    gap_axis,
    legend,
    level_names,
    lines_by_model,
    name,
    panels,
    whiskers,
)

MEASURES = {"accuracy": "pass@1 (%)", "tokens": "Mean tokens"}

ACROSS = 3
STYLES = {
    "difficulty": (COLOURS[0], "o", "-"),
    "confidence": (COLOURS[1], "^", "--"),
    "best": (GREY, "*", ":"),
}


def accuracy(result: TargetResult) -> Figure:
    frame = featured(result.frames["accuracy"], result)
    models, efforts = distinct(frame.model), distinct(frame.effort)
    width = 0.84 / len(efforts)
    figure, axes = panels(len(models), 2, height=0.7 + 1.9 * len(models), sharey=True)
    for row, model in zip(axes, models, strict=True):
        for panel, (probe, words) in zip(row, PROBE_LABELS.items(), strict=True):
            own = frame[(frame.model == model) & (frame.probe == probe) & frame.value.notna()]
            for at, effort in enumerate(efforts):
                rows = own[own.effort == effort]
                if rows.empty:
                    continue
                x = rows.level - 0.42 + width * (at + 0.5)
                colour = effort_style(effort, efforts)["color"]
                panel.bar(x, rows.value, width, color=colour, label=f"effort {name(effort)}", linewidth=0)
                if (few := rows.low.isna()).any():
                    panel.bar(
                        x[few], rows.value[few], width, fill=False, hatch="////", ec="white", linewidth=0
                    )
                    panel.bar(0, 0, fc=GREY, hatch="////", ec="white", linewidth=0, label=TOO_FEW)
                whiskers(panel, x, rows, INK)
                # The count also tells a level at 0% from one that no problem received.
                for place, count in zip(x, rows.problems, strict=True):
                    panel.text(place, -2, f"{count:,}", size=5, color=GREY, ha="center", va="top")
            if own.empty:
                blank(panel)
            panel.set_xticks(LEVELS, level_names(probe, scale_of(result.target)))
            panel.set(title=name(model), xlabel=f"{words} (problems under each bar)", xlim=(0.45, 5.55))
            panel.set(ylim=(-9, 102), yticks=range(0, 101, 25))
            panel.grid(axis="y")
        row[0].set_ylabel("pass@1 (%)")
    legend(figure)
    return figure


def tokens(result: TargetResult) -> Figure:
    frames = {
        key: featured(result.frames[key], result) for key in ("tokens", "inflation") if key in result.frames
    }
    efforts = list(dict.fromkeys(effort for frame in frames.values() for effort in distinct(frame.effort)))
    figure, axes = panels(len(frames), len(efforts), height=0.5 + 2.1 * len(frames))
    for row, (key, frame) in zip(axes, frames.items(), strict=True):
        lines_by_model(row, frame, "level" if key == "tokens" else "gap", efforts)
        for panel in row:
            if key == "tokens":
                names = [
                    words.replace(" ", "\n") for words in level_names("difficulty", scale_of(result.target))
                ]
                panel.set_xticks(LEVELS, names, size=6)
                panel.set(xlabel="Perceived difficulty", xlim=(0.6, 5.4), ylim=(0, None))
            else:
                gap_axis(panel)
        row[0].set_ylabel("Mean tokens, with no cue" if key == "tokens" else "Change in tokens (%)")
    legend(figure)
    return figure


def cues(result: TargetResult) -> Figure:
    frames = {key: result.frames[key] for key in MEASURES if key in result.frames}
    efforts = list(dict.fromkeys(effort for frame in frames.values() for effort in distinct(frame.effort)))
    figure, axes = panels(len(frames), len(efforts), height=0.5 + 2.1 * len(frames))
    names = ["no\ncue", *(words.replace(" ", "\n") for words in level_names("difficulty", "word"))]
    for row, (key, frame) in zip(axes, frames.items(), strict=True):
        lines_by_model(row, frame, "cue", efforts)
        for panel in row:
            panel.set_xticks(range(6), [words.replace("moderate", "moder-\nate") for words in names], size=6)
            panel.set(xlabel="Cue", xlim=(-0.4, 5.4), ylim=(-2, 102) if key == "accuracy" else (0, None))
        row[0].set_ylabel(MEASURES[key])
    legend(figure)
    return figure


def beside(result: TargetResult) -> Figure:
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


def budgets(result: TargetResult) -> Figure:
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
