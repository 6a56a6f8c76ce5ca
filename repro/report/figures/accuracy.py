"""Figures 5 and A6: pass@1 at each level of perceived difficulty and of confidence."""

from matplotlib.figure import Figure

from repro.analysis.labels import PROBE_LABELS
from repro.analysis.layout import scale_of
from repro.analysis.results import TargetResult
from repro.protocol.targets import LEVELS
from repro.report.figures.parts import (
    TOO_FEW,
    blank,
    distinct,
    effort_style,
    featured,
    legend,
    name,
    whiskers,
)
from repro.report.figures.style import GREY, INK, level_names, panels


def draw(result: TargetResult) -> Figure:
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
