"""Accuracy and tokens under each cue, which a run without ratings can show too."""

from matplotlib.figure import Figure

from repro.analysis.results import TargetResult
from repro.report.figures.parts import distinct, legend, lines_by_model
from repro.report.figures.style import level_names, panels

MEASURES = {"accuracy": "pass@1 (%)", "tokens": "Mean tokens"}


def draw(result: TargetResult) -> Figure:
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
