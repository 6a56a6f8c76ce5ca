"""Figures 6 and A8: tokens by perceived difficulty, and what a cue does to them."""

from matplotlib.figure import Figure

from repro.analysis.layout import scale_of
from repro.analysis.results import TargetResult
from repro.protocol.targets import LEVELS
from repro.report.figures.parts import distinct, featured, gap_axis, legend, lines_by_model
from repro.report.figures.style import level_names, panels


def draw(result: TargetResult) -> Figure:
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
